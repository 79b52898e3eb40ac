//! A whole watch: its clusters, its servers and its notices, until the run is cancelled.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::board::{Board, Phase, SharedBoard};
use super::cluster_watch::ClusterWatch;
use super::histories::{self, HistoryRequest};
use super::options::{Console, CurrentPolicy, WatchOptions};
use super::publisher::Publisher;
use super::server::{self, Page, Site};
use super::{kubernetes_events, notify};
use crate::client::{Cancellation, Client, Target};
use crate::live::Cluster;
use crate::model::Error;
use crate::report::ClusterName;
use crate::report::{Event, Invocation};
use crate::witness::{self, Doubt, Witness};

/// Once one cluster has been read, `ready` waits this long for the others.
const WAIT_FOR_OTHER_CLUSTERS: Duration = Duration::from_secs(5);
const SIGN_IN_RETRY: Duration = Duration::from_secs(30);
/// For the notices that are left when the watch ends.
const LAST_NOTICES_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_WAITING_EVENTS: usize = 200;

/// `invocation` is for the commands that the page suggests.
pub async fn watch(
    targets: Vec<Target>,
    options: &WatchOptions,
    policy: &watch::Receiver<CurrentPolicy>,
    invocation: Invocation,
    console: &dyn Console,
    cancellation: &Cancellation,
) -> Result<(), Error> {
    let clusters = targets.iter().map(|target| ClusterName {
        context: target
            .name
            .clone()
            .or_else(|| target.endpoint.as_ref().ok()?.context.clone()),
        is_one_of_many: target.name.is_some(),
    });
    let board = SharedBoard::new(Board::new(clusters));
    let (witness, mut doubts) = options.witness.as_ref().map(|_| Witness::new()).unzip();
    let (mut recorders, mut histories, mut inboxes) = (Vec::new(), Vec::new(), Vec::new());
    for _ in &targets {
        let (recorder, events) = mpsc::channel(MAX_WAITING_EVENTS);
        let (history, history_requests) = mpsc::channel(1);
        recorders.push(recorder);
        histories.push(history);
        inboxes.push(Inbox {
            events,
            history_requests,
            doubts: doubts.take(),
        });
    }
    let page = Page {
        invocation,
        histories,
    };
    let _servers = start_servers(options, &board, page, witness.as_ref(), console).await?;
    let (notice_sender, notices) = mpsc::unbounded_channel();
    let publisher = Publisher {
        board,
        console,
        has_new_phase: Notify::new(),
        has_become_ready: Notify::new(),
        notices: RefCell::new(options.notifier.is_some().then_some(notice_sender)),
        kubernetes_events: if options.records_events {
            recorders
        } else {
            Vec::new()
        },
        warned: RefCell::default(),
    };
    let shared = Shared {
        options,
        policy,
        publisher: &publisher,
        cancellation,
        witness: witness.as_ref(),
    };
    let clusters = targets.into_iter().zip(inboxes).enumerate();
    let clusters = try_join_all(
        clusters.map(|(index, (target, inbox))| shared.watch_cluster(index, target, inbox)),
    );
    let mut notifying = pin!(notify::send_all(
        options.notifier.as_ref(),
        notices,
        console
    ));
    let beside = async {
        tokio::join!(
            become_ready(&publisher),
            show_rules_errors(policy.clone(), &publisher),
            &mut notifying,
            std::future::pending::<()>(),
        )
    };
    let outcome = tokio::select! {
        outcome = clusters => outcome.map(drop),
        _ = beside => Ok(()),
    };
    if publisher.notices.take().is_some() {
        let _ = tokio::time::timeout(LAST_NOTICES_TIMEOUT, notifying).await;
    }
    outcome
}

/// They serve until the set is dropped.
async fn start_servers(
    options: &WatchOptions,
    board: &SharedBoard,
    page: Page,
    witness: Option<&Arc<Witness>>,
    console: &dyn Console,
) -> Result<JoinSet<()>, Error> {
    let mut servers = JoinSet::new();
    if let Some(address) = options.listen {
        let (listener, address) = server::bind(address).await?;
        console.note(&format!("the metrics are at http://{address}/metrics"));
        servers.spawn(server::serve(listener, Site::Metrics, board.clone()));
    }
    if let Some(address) = options.ui {
        let (listener, address) = server::bind(address).await?;
        console.note(&format!("the report is at http://{address}/"));
        let site = Site::Page(Arc::new(page));
        servers.spawn(server::serve(listener, site, board.clone()));
    }
    if let Some((options, witness)) = options.witness.as_ref().zip(witness) {
        let tls = options.certificate.server_config()?;
        let (listener, address) = server::bind(options.address).await?;
        console.note(&format!("the witness is at https://{address}/witness"));
        servers.spawn(witness::serve(listener, tls, Arc::clone(witness)));
    }
    Ok(servers)
}

async fn become_ready(publisher: &Publisher<'_>) {
    let has = |phase| publisher.board().has_cluster_in(phase);
    while !has(Phase::Watching) {
        publisher.has_new_phase.notified().await;
    }
    let deadline = Instant::now() + WAIT_FOR_OTHER_CLUSTERS;
    while has(Phase::Reading) && Instant::now() < deadline {
        let _ = tokio::time::timeout_at(deadline, publisher.has_new_phase.notified()).await;
    }
    publisher.change(Board::become_ready);
    publisher.has_become_ready.notify_waiters();
}

async fn show_rules_errors(mut policy: watch::Receiver<CurrentPolicy>, publisher: &Publisher<'_>) {
    while policy.changed().await.is_ok() {
        publisher.change(|board| board.rules_error.clone_from(&policy.borrow().error));
    }
}

/// What others want of one cluster.
struct Inbox {
    /// The events to record in the cluster.
    events: mpsc::Receiver<Event>,
    history_requests: mpsc::Receiver<HistoryRequest>,
    /// A watch with a witness has only one cluster.
    doubts: Option<mpsc::Receiver<Doubt>>,
}

#[derive(Clone, Copy)]
struct Shared<'a> {
    options: &'a WatchOptions,
    policy: &'a watch::Receiver<CurrentPolicy>,
    publisher: &'a Publisher<'a>,
    cancellation: &'a Cancellation,
    witness: Option<&'a Arc<Witness>>,
}

impl Shared<'_> {
    async fn watch_cluster(self, index: usize, target: Target, inbox: Inbox) -> Result<(), Error> {
        let Some(client) = self.connect(index, &target).await? else {
            return Ok(());
        };
        let cluster = Cluster::new(client, self.options.cache_folder.clone());
        let watch = ClusterWatch {
            cluster: &cluster,
            index,
            name: target.name.as_deref(),
            options: self.options,
            publisher: self.publisher,
            policy: self.policy.clone(),
            witness: self.witness,
        };
        let (client, driver) = (cluster.client(), self.options.driver);
        let beside = async {
            tokio::join!(
                kubernetes_events::record_all(client, driver, inbox.events, self.publisher),
                histories::answer_all(&cluster, self.options, inbox.history_requests),
            );
            std::future::pending().await
        };
        tokio::select! {
            outcome = Box::pin(watch.run(inbox.doubts)) => outcome,
            never = beside => never,
        }
    }

    /// One of several clusters is tried until the run is cancelled, which gives `None`.
    async fn connect(
        self,
        index: usize,
        Target { name, endpoint }: &Target,
    ) -> Result<Option<Client>, Error> {
        loop {
            let connecting = async {
                Client::connect(
                    endpoint.clone()?,
                    &self.options.connection,
                    self.cancellation.clone(),
                )
                .await
            };
            let error = match (connecting.await, name) {
                (Ok(client), _) => return Ok(Some(client)),
                _ if self.cancellation.reason().is_some() => return Ok(None),
                (Err(error), None) => return Err(error),
                (Err(error), Some(name)) => {
                    self.publisher.warn_once(&format!("{name}: {error}"));
                    error
                }
            };
            self.publisher.set_phase(index, Phase::Down, Some(error));
            let _ = tokio::time::timeout(SIGN_IN_RETRY, self.cancellation.cancelled()).await;
        }
    }
}
