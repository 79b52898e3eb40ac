//! The paths of the Kubernetes API.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::object::schema::builtin::Resource;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b':');

pub fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

pub fn api(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

pub fn collection(resource: &Resource, namespace: Option<&str>) -> String {
    let scope = match namespace {
        Some(name) if resource.namespaced => format!("/namespaces/{}", escape(name)),
        _ => String::new(),
    };
    format!(
        "{}{scope}/{}",
        api(&resource.api_version),
        escape(&resource.plural)
    )
}

pub fn object(resource: &Resource, namespace: Option<&str>, name: &str) -> String {
    format!("{}/{}", collection(resource, namespace), escape(name))
}
