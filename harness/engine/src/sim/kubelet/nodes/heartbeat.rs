//! Keeps one node's Lease and status up, as its kubelet would.

use std::sync::Arc;

use futures::future::OptionFuture;
use jiff::Timestamp;
use kubegale_model::base::digest;
use serde_json::json;
use tokio::{
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};

use super::{
    Blueprint,
    blueprint::next_report,
    object::{Failure, Node},
};
use crate::{
    client::{Api, ApiError, Call, answer, objects::Meta},
    sim::kubelet::{
        CONCURRENCY, Heartbeat, Settings,
        stats::Stats,
        time::{Backoff, between},
    },
};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

/// What the heartbeats of all nodes share.
pub(super) struct Heartbeats<'a> {
    api: &'a Api,
    lease_api: &'a Api,
    blueprint: &'a Blueprint,
    stats: &'a Stats,
    heartbeat: Heartbeat,
    status_slots: Semaphore,
    lease_slots: Semaphore,
}

fn is_heard(node: &Node) -> bool {
    node.failure() != Some(Failure::Silent)
}

/// A node's own client, once it has one.
fn own_api(node: &Node) -> Option<&Api> {
    Some(&node.kubelet.as_ref()?.clients()?.heartbeat)
}

impl<'a> Heartbeats<'a> {
    pub(super) fn new(
        api: &'a Api,
        lease_api: &'a Api,
        settings: &'a Settings,
        stats: &'a Stats,
    ) -> Self {
        let slots = || Semaphore::new(CONCURRENCY);
        Self {
            api,
            lease_api,
            blueprint: &settings.blueprint,
            stats,
            heartbeat: settings.heartbeat,
            status_slots: slots(),
            lease_slots: slots(),
        }
    }

    /// Ends when the sender of `node` is dropped.
    pub(super) async fn tend(&self, node: watch::Receiver<Arc<Node>>) {
        let mut updates = node.clone();
        tokio::select! {
            biased;
            () = async { while updates.changed().await.is_ok() {} } => {}
            _ = self.keep_status(node.clone()) => {}
            _ = self.keep_lease(node) => {}
        }
    }

    async fn keep_status(&self, mut updates: watch::Receiver<Arc<Node>>) -> Option<()> {
        let (mut backoff, mut in_order) = (Backoff::default(), updates.borrow().clone());
        loop {
            updates.wait_for(|node| is_heard(node)).await.ok()?;
            let slot = self.status_slots.acquire().await;
            let (node, now) = (updates.borrow_and_update().clone(), Timestamp::now());
            let due = next_report(&node, self.heartbeat.report_period);
            let Some(patch) =
                self.blueprint.repair(&node, &in_order, now, due).filter(|_| is_heard(&node))
            else {
                drop(slot);
                backoff = Backoff::default();
                if is_heard(&node) {
                    in_order = node;
                }
                let _ = timeout(between(now, due), updates.changed()).await;
                continue;
            };
            let call = Call::patch(format!("/api/v1/nodes/{}/status", node.metadata.name), &patch)
                .unread();
            let is_gone = |error: &ApiError| {
                error.code() == Some(404) || error.to_string().contains("metadata.uid")
            };
            let written = Box::pin(self.stats.send(
                own_api(&node).unwrap_or(self.api),
                "node_status",
                &call,
                is_gone,
            ))
            .await;
            drop(slot);
            if let Some(version) = written.ok().and_then(|body| answer::version(&body)) {
                updates.wait_for(|node| node.metadata.version() >= version).await.ok()?;
            }
            sleep(backoff.next()).await;
        }
    }

    async fn keep_lease(&self, mut updates: watch::Receiver<Arc<Node>>) -> Option<()> {
        // The first pause spreads the nodes evenly over the period.
        let mut pause = self
            .heartbeat
            .period
            .mul_f64(fastrand::Rng::with_seed(digest(0, &updates.borrow().metadata.name)).f64());
        let (mut version, mut backoff) = (None, Backoff::default());
        loop {
            let node = updates.wait_for(|node| is_heard(node)).await.ok()?.clone();
            let own = own_api(&node);
            let slot = OptionFuture::from(own.is_none().then(|| self.lease_slots.acquire())).await;
            // Boxed, so that a node has no room for a call while it makes none.
            version =
                Box::pin(self.renew(own.unwrap_or(self.lease_api), &node.metadata, version)).await;
            drop((slot, node));
            match version {
                Some(_) => {
                    backoff = Backoff::default();
                    sleep(std::mem::replace(&mut pause, self.heartbeat.period)).await;
                }
                None => sleep(backoff.next()).await,
            }
        }
    }

    /// Returns the Lease's new resource version.
    async fn renew(&self, api: &Api, node: &Meta, version: Option<u64>) -> Option<u64> {
        let path = format!("{LEASES}/{}", node.name);
        // Another holder wrote it, or the garbage collector removed it with an earlier Node.
        let is_stale = |error: &ApiError| matches!(error.code(), Some(404 | 409));
        let write = async |version: Option<u64>| {
            let lease = json!({
                "metadata": {
                    "name": node.name,
                    "resourceVersion": version.map(|version| version.to_string()),
                    "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}],
                },
                "spec": {
                    "holderIdentity": node.name,
                    "leaseDurationSeconds": self.heartbeat.lease.as_secs(),
                    "renewTime": format!("{:.6}", Timestamp::now()),
                },
            });
            let call = if version.is_some() {
                Call::replace(&path, &lease)
            } else {
                Call::create(LEASES, &lease)
            };
            self.stats.send(api, "lease", &call.unread(), is_stale).await
        };
        let written = match write(version).await {
            Err(error) if is_stale(&error) => {
                let current = api.send(&Call::get(&path).unread()).await;
                write(current.ok().and_then(|body| answer::version(&body))).await
            }
            written => written,
        };
        answer::version(&written.ok()?)
    }
}
