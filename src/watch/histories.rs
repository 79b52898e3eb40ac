//! Reads a release's history when the page asks for it.

use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};

use super::board::ReleaseKey;
use super::options::WatchOptions;
use crate::check::{Policy, Session};
use crate::history;
use crate::live::Cluster;
use crate::model::Progress;
use crate::report::{Collector, Report, Subcommand};

pub struct HistoryRequest {
    pub release: ReleaseKey,
    pub answer: oneshot::Sender<Report>,
}

/// One at a time, so that the page cannot crowd out the checks.
pub async fn answer_all(
    cluster: &Cluster,
    options: &WatchOptions,
    mut requests: mpsc::Receiver<HistoryRequest>,
) {
    while let Some(HistoryRequest {
        release,
        mut answer,
    }) = requests.recv().await
    {
        tokio::select! {
            biased;
            () = answer.closed() => {}
            report = Box::pin(read(cluster, options, &release)) => drop(answer.send(report)),
        }
    }
}

async fn read(cluster: &Cluster, options: &WatchOptions, release: &ReleaseKey) -> Report {
    let cluster = cluster.with_no_objects_read();
    let (policy, progress) = (Policy::default(), Progress::default());
    let session = Session::new(&cluster, options.driver, &policy, &progress);
    let mut collector = Collector::new(options.shows_secrets);
    let (namespace, name) = (&release.namespace, &release.name);
    match session.storage.newest(namespace, name).await {
        Ok(Some(newest)) => {
            collector.add_timeline(&history::timeline(&session, newest, Timestamp::MIN).await);
        }
        Ok(None) => {}
        Err(error) => collector.fail(&error),
    }
    Report::new(Subcommand::History, false, collector)
}
