//! A server for unit tests, without a network.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Method;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde_json::{Value, json};
use tower::BoxError;

use super::api::Client;
use super::config::endpoint::Endpoint;
use super::config::settings::ConnectionSettings;
use super::transport::{Body, HttpService};
use super::url;
use crate::object::schema::builtin;

/// Answers as its script says. What the script leaves open is answered from the stored objects: a
/// GET or a LIST finds them, whatever its selectors, and any other request is forbidden.
#[derive(Clone, Default)]
pub struct ScriptedServer(Arc<Mutex<State>>);

type Script = Box<dyn FnMut(&Received) -> Option<Answer> + Send>;

#[derive(Default)]
struct State {
    /// By the path of their collection, and then by name.
    objects: BTreeMap<String, BTreeMap<String, Value>>,
    scripts: Vec<Script>,
    received: Vec<Received>,
}

#[derive(Clone, Debug)]
pub struct Received {
    pub method: Method,
    pub path: String,
    pub query: String,
    /// Null if there is none.
    pub body: Value,
}

pub struct Answer(http::Response<Body>);

impl Answer {
    pub fn json(body: &Value) -> Self {
        let body = Full::from(format!("{body}\n")).map_err(BoxError::from);
        Self(http::Response::new(body.boxed_unsync()))
    }

    /// A `Status`, as the API server words an error.
    pub fn refusal(code: u16, message: &str) -> Self {
        Self::json(&json!({"kind": "Status", "code": code, "message": message})).with_code(code)
    }

    /// One line for each of the `events`, and then silence without end.
    pub fn endless(events: &[Value]) -> Self {
        let frame = |event: &Value| Ok(Frame::data(Bytes::from(format!("{event}\n"))));
        let frames: Vec<Result<_, BoxError>> = events.iter().map(frame).collect();
        let body = StreamBody::new(stream::iter(frames).chain(stream::pending()));
        Self(http::Response::new(body.boxed_unsync()))
    }

    pub fn with_code(mut self, code: u16) -> Self {
        *self.0.status_mut() = code.try_into().unwrap();
        self
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().insert(name, value.parse().unwrap());
        self
    }
}

impl ScriptedServer {
    /// Its namespace is `default`.
    pub async fn client(&self) -> Client {
        let server = self.clone();
        let service = tower::service_fn(move |request: http::Request<Full<Bytes>>| {
            let server = server.clone();
            async move {
                let (head, body) = request.into_parts();
                let Ok::<_, Infallible>(body) = body.collect().await;
                Ok(server
                    .answer(Received {
                        method: head.method,
                        path: head.uri.path().to_owned(),
                        query: head.uri.query().unwrap_or_default().to_owned(),
                        body: serde_json::from_slice(&body.to_bytes()).unwrap_or_default(),
                    })
                    .0)
            }
        });
        let settings = ConnectionSettings {
            server: Some("http://127.0.0.1:1".into()),
            ..ConnectionSettings::default()
        };
        let target = Endpoint::resolve(&settings, &[]).unwrap().remove(0);
        Client::over(HttpService::new(service), target.endpoint.unwrap()).await
    }

    /// Adds or replaces an object of a built-in kind.
    pub fn store(&self, object: &Value) {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
        let resource = builtin::resource(text("/apiVersion").unwrap(), text("/kind").unwrap());
        let path = url::collection(&resource.unwrap(), text("/metadata/namespace"));
        let name = text("/metadata/name").unwrap().to_owned();
        let objects = &mut self.0.lock().unwrap().objects;
        objects
            .entry(path)
            .or_default()
            .insert(name, object.clone());
    }

    /// A later script is asked before an earlier one. It must not use the server itself.
    pub fn script(&self, script: impl FnMut(&Received) -> Option<Answer> + Send + 'static) {
        self.0.lock().unwrap().scripts.push(Box::new(script));
    }

    pub fn received(&self) -> Vec<Received> {
        self.0.lock().unwrap().received.clone()
    }

    fn answer(&self, request: Received) -> Answer {
        let mut state = self.0.lock().unwrap();
        let scripted = state
            .scripts
            .iter_mut()
            .rev()
            .find_map(|script| script(&request));
        let answer = scripted.unwrap_or_else(|| state.answer_from_objects(&request));
        state.received.push(request);
        answer
    }
}

impl State {
    fn answer_from_objects(&self, request: &Received) -> Answer {
        if request.method != Method::GET || !request.body.is_null() {
            return Answer::refusal(403, "the user cannot write");
        }
        if request.query.starts_with("limit=") {
            let objects = self.objects.get(&request.path).into_iter();
            let items: Vec<_> = objects.flat_map(BTreeMap::values).collect();
            let list =
                json!({"kind": "List", "metadata": {"resourceVersion": "1"}, "items": items});
            return Answer::json(&list);
        }
        let (collection, name) = request.path.rsplit_once('/').unwrap();
        match self.objects.get(collection).and_then(|all| all.get(name)) {
            Some(object) => Answer::json(object),
            None => Answer::json(&json!({"message": "not found", "details": {"name": name}}))
                .with_code(404),
        }
    }
}
