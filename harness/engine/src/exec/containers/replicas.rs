//! What steps, routes and scrapes know of the pods whose containers are processes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use kubegale_model::{history::Period, scenario::ProcessAction};
use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use crate::{
    client::objects::{Dynamic, Meta},
    exec::{
        probes::{port_in, text},
        running::Instance,
    },
    observe::Recorder,
    os::sandbox::{Network, Relay},
};

/// How long after a pause or an outage a process may take to find that its Lease has lapsed.
pub(super) const LAPSE: Duration = Duration::from_secs(30);

/// The sender is dropped once the order has been carried out.
pub(super) type Order = (ProcessAction, oneshot::Sender<()>);

pub(super) struct Replica {
    pub(super) process: String,
    pub(super) pod: Meta,
    /// Its number among the replicas of its process, from 1. A later pod can have it again.
    pub(super) number: usize,
    pub(super) orders: mpsc::UnboundedSender<Order>,
    pub(super) instance: Option<Instance>,
    pub(super) is_ready: bool,
    /// Whether its liveness probe has passed since it started, if it has one.
    pub(super) is_live: bool,
    /// Why it does not start, or is not Ready.
    pub(super) problem: Option<String>,
    /// How long its probes wait before they ask.
    pub(super) delay: Duration,
}

#[derive(Default)]
pub(super) struct Table {
    /// By the UID of each pod.
    pub(super) pods: BTreeMap<String, Replica>,
    /// The processes that a step has ended. Their new pods wait for a `start` too.
    pub(super) ended: BTreeSet<String>,
    /// `Some(None)` during an outage of the API, and its end after it.
    outage: Option<Option<Instant>>,
    connections: usize,
}

impl Table {
    pub(super) fn of<'a>(&'a self, process: &'a str) -> impl Iterator<Item = &'a Replica> {
        self.pods.values().filter(move |it| it.process == process)
    }

    pub(super) fn has_had_an_outage(&self) -> bool {
        self.outage.is_some_and(|end| end.is_none_or(|it| it.elapsed() < LAPSE))
    }
}

#[derive(Clone, Default)]
pub(in crate::exec) struct Replicas(Arc<Mutex<Table>>);

impl Replicas {
    pub(super) fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(in crate::exec) fn note_api(&self, is_served: bool) {
        self.table().outage = Some(is_served.then(Instant::now));
    }

    /// Those that run, and are not on their way out.
    pub(in crate::exec) fn instances(&self, process: &str) -> Vec<Instance> {
        self.table()
            .of(process)
            .filter(|it| !it.pod.is_deleting())
            .filter_map(|it| it.instance.clone())
            .collect()
    }

    /// The relay of each running replica, terminating ones included.
    pub(in crate::exec) fn get_relays(&self) -> Vec<Relay> {
        let get_relay = |replica: &Replica| match &replica.instance.as_ref()?.network {
            Network::Pod(relay) => Some(relay.clone()),
            Network::Machine => None,
        };
        self.table().pods.values().filter_map(get_relay).collect()
    }

    pub(in crate::exec) fn latest_start(&self) -> Option<Instant> {
        self.table().pods.values().filter_map(|it| Some(it.instance.as_ref()?.started)).max()
    }

    pub(in crate::exec) fn has_unproven_liveness(&self) -> bool {
        let runs = |it: &Replica| it.instance.as_ref().is_some_and(|it| !it.is_paused);
        self.table().pods.values().any(|it| runs(it) && !it.is_live)
    }

    pub(in crate::exec) fn record_usage(&self, period: Period, recorder: &Recorder) {
        for replica in self.table().pods.values() {
            replica
                .instance
                .iter()
                .for_each(|it| it.record_usage(&replica.process, period, recorder));
        }
    }

    /// The next in turn of the Ready replicas that `service` selects. The error ends a sentence
    /// about the Service.
    pub(in crate::exec) fn endpoint(
        &self,
        service: &Dynamic,
        port: &Value,
    ) -> Result<(Network, u16), String> {
        let (mut table, spec) = (self.table(), &service.value["spec"]);
        table.connections += 1;
        let selects = |pod: &Meta| {
            let selector = spec["selector"]
                .as_object()
                .filter(|_| pod.namespace == service.metadata.namespace);
            selector.is_some_and(|pairs| {
                pairs.iter().all(|(key, value)| pod.labels.get(key) == Some(text(value)))
            })
        };
        let selected = Vec::from_iter(table.pods.values().filter(|it| selects(&it.pod)));
        let serves = |it: &&&Replica| {
            (it.is_ready && !it.pod.is_deleting()) || spec["publishNotReadyAddresses"] == true
        };
        let ready =
            Vec::from_iter(selected.iter().filter(serves).filter_map(|it| it.instance.as_ref()));
        if selected.is_empty() {
            return Err("selects no pod whose container is a process; see `replaces`".to_owned());
        }
        let chosen = ready.get(table.connections % ready.len().max(1)).ok_or("has no Ready pod")?;
        let number = port_in(port, &chosen.ports)
            .ok_or_else(|| format!("has the target port {port}, which its pod does not name"))?;
        Ok((chosen.network.clone(), number))
    }
}
