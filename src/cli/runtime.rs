//! Starts the threads, connects to the clusters, and runs one command in a session for each.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use super::input::PipedInputs;
use super::{environment, plugin_namespace, signals};
use crate::check::{Policy, Session};
use crate::client::{ApiError, Cancellation, Client, ConnectionSettings, Endpoint, Target};
use crate::helm::{DECODING_THREADS, Driver};
use crate::live::Cluster;
use crate::model::{Code, Error, Progress};
use crate::object::schema::builtin;
use crate::ui::progress;

#[derive(Default)]
pub struct SessionSettings {
    pub connection: ConnectionSettings,
    /// The patterns of `--contexts`.
    pub contexts: Vec<String>,
    pub driver: Driver,
    pub policy: Policy,
    /// Zero for none.
    pub time_limit: Duration,
    pub piped_inputs: PipedInputs,
}

/// What came of the work on one of several clusters, with the name of its context.
pub type Outcomes<T> = Vec<(String, Result<T, Error>)>;

impl SessionSettings {
    pub fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&Self, Vec<Target>, &Cancellation) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.on_runtime(async |settings, cancellation| {
            work(
                settings,
                settings.targets(&settings.contexts, cancellation).await?,
                cancellation,
            )
            .await
        })
    }

    /// One thread drives the connections, and this one compares.
    pub fn on_runtime<T>(
        &mut self,
        work: impl AsyncFnOnce(&Self, &Cancellation) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        // Each thread costs memory. Among many clusters, though, a DNS lookup that hangs holds one,
        // and must not hold up the others.
        if self.contexts.is_empty() {
            builder.max_blocking_threads(DECODING_THREADS);
        }
        let runtime = builder
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(|error| Error::new(Code::Configuration, format!("cannot start: {error}")))?;
        let outcome = runtime.block_on(async {
            let cancellation = Cancellation::default();
            let _signals = signals::watch(&cancellation, self.time_limit);
            // Written only while signals are caught, so that no copy outlives the run.
            let _copies = std::mem::take(&mut self.piped_inputs).write()?;
            tokio::task::spawn_blocking(builtin::prepare);
            work(self, &cancellation).await
        });
        // A DNS lookup may hang, and nothing waits for it any more.
        runtime.shutdown_background();
        outcome
    }

    pub fn in_session<T>(&mut self, work: impl AsyncFnOnce(&Session<'_>) -> T) -> Result<T, Error> {
        self.run(async |settings, mut targets, cancellation| {
            let progress = Progress::default();
            let cluster = settings.connect(targets.remove(0), cancellation).await?;
            let session = Session::new(&cluster, settings.driver, &settings.policy, &progress);
            Ok(progress::show_during(&progress, Box::pin(work(&session))).await)
        })
    }

    /// For one of several sessions on a runtime that is running. It shows no progress.
    pub async fn in_quiet_session<T>(
        &self,
        cancellation: &Cancellation,
        work: impl AsyncFnOnce(&Session<'_>) -> T,
    ) -> Result<T, Error> {
        let (target, progress) = (
            self.targets(&self.contexts, cancellation).await?.remove(0),
            Progress::default(),
        );
        let cluster = self.connect(target, cancellation).await?;
        Ok(Box::pin(work(&Session::new(
            &cluster,
            self.driver,
            &self.policy,
            &progress,
        )))
        .await)
    }

    /// The second session is in the cluster of `other_context`, or without that is the first.
    pub fn in_two_sessions<T>(
        &mut self,
        other_context: Option<&str>,
        work: impl AsyncFnOnce([&Session<'_>; 2]) -> T,
    ) -> Result<T, Error> {
        self.run(async |settings, mut targets, cancellation| {
            if let Some(name) = other_context {
                targets.extend(
                    settings
                        .targets(&[globset::escape(name)], cancellation)
                        .await?,
                );
            }
            let connect = |target| settings.connect(target, cancellation);
            let (clusters, progress) = (
                try_join_all(targets.into_iter().map(connect)).await?,
                Progress::default(),
            );
            let session =
                |cluster| Session::new(cluster, settings.driver, &settings.policy, &progress);
            let sessions: Vec<_> = clusters.iter().map(session).collect();
            let both = [&sessions[0], &sessions[sessions.len() - 1]];
            Ok(progress::show_during(&progress, Box::pin(work(both))).await)
        })
    }

    /// Works on the clusters of `--contexts` side by side.
    pub fn in_each_session<T>(
        &mut self,
        work: impl AsyncFn(&Session<'_>) -> T,
    ) -> Result<Outcomes<T>, Error> {
        self.run(async move |settings, targets, cancellation| {
            let progress = Progress::default();
            let on_one = async |target: Target| {
                let name = target.name.clone().unwrap_or_default();
                let outcome = async {
                    let cluster = settings.connect(target, cancellation).await?;
                    let session =
                        Session::new(&cluster, settings.driver, &settings.policy, &progress);
                    Ok(Box::pin(work(&session)).await)
                };
                (name, outcome.await)
            };
            Ok(progress::show_during(&progress, join_all(targets.into_iter().map(on_one))).await)
        })
    }

    async fn connect(&self, target: Target, cancellation: &Cancellation) -> Result<Cluster, Error> {
        let client =
            Client::connect(target.endpoint?, &self.connection, cancellation.clone()).await?;
        Ok(Cluster::new(client, environment::cache_folder()))
    }

    /// On another thread, since a kubeconfig may be a pipe that never ends.
    async fn targets(
        &self,
        contexts: &[String],
        cancellation: &Cancellation,
    ) -> Result<Vec<Target>, Error> {
        let (connection, contexts) = (self.connection.clone(), contexts.to_vec());
        let resolve = move || {
            if contexts.is_empty() {
                return Endpoint::resolve(&connection, &[]);
            }
            plugin_namespace::targets(&connection, &contexts, plugin_namespace::is_users_choice())
        };
        tokio::select! {
            resolved = tokio::task::spawn_blocking(resolve) => {
                resolved.unwrap_or_else(|_| Err(Error::new(Code::Configuration, "the kubeconfig cannot be read")))
            }
            reason = cancellation.cancelled() => Err(ApiError::Cancelled(reason).into()),
        }
    }
}
