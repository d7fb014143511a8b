//! Finds the replica that leads by its Lease, and times the passing of that Lease to another.

use std::time::Duration;

use kubegale_model::history::{Event, Failover};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{
    client::{
        Api, Call, Change,
        objects::{Dynamic, List},
        selector,
    },
    exec::{Runner, probes::text, processes::READY_WITHIN},
};

const LEASES: &str = "/apis/coordination.k8s.io/v1/leases";

pub(super) struct Lease {
    /// The pod that holds it.
    pub(super) pod: String,
    namespace: String,
    name: String,
    duration: Duration,
}

/// Clients put their host name first in their identity, and that is the name of their pod.
pub(super) fn is_held_by(lease: &Dynamic, pod: &str) -> bool {
    let rest = text(&lease.value["spec"]["holderIdentity"]).strip_prefix(pod);
    rest.is_some_and(|it| !it.starts_with(char::is_alphanumeric))
}

/// The pods in which the process runs.
fn candidates(runner: &Runner<'_>, process: &str) -> Vec<String> {
    let table = runner.processes.replicas.table();
    table
        .of(process)
        .filter(|it| it.instance.is_some() && !it.pod.is_deleting())
        .map(|it| it.pod.name.clone())
        .collect()
}

/// All but those of nodes. There are none while the API server is away.
pub(super) async fn leases(api: &Api) -> Vec<Dynamic> {
    let call = Call::get(selector::narrowed(LEASES, "", "metadata.namespace!=kube-node-lease"));
    api.fetch(&call).await.map_or(Vec::new(), |it: List<Dynamic>| it.items)
}

pub(super) async fn find(runner: &Runner<'_>, process: &str) -> Result<Lease, String> {
    let deadline = Instant::now() + READY_WITHIN;
    while Instant::now() < deadline {
        let leases = leases(runner.environment.api()).await;
        let pods = candidates(runner, process);
        let held = leases
            .iter()
            .filter_map(|lease| Some((lease, pods.iter().find(|it| is_held_by(lease, it))?)));
        // A Lease that is named for its holder is that replica's heartbeat, and elects nobody.
        if let Some((lease, pod)) =
            held.into_iter().find(|(lease, pod)| !lease.metadata.name.contains(*pod))
        {
            let duration = Duration::from_secs(
                lease.value["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(0),
            );
            return Ok(Lease {
                pod: pod.clone(),
                namespace: lease.metadata.namespace.clone(),
                name: lease.metadata.name.clone(),
                duration,
            });
        }
        sleep(Duration::from_millis(250)).await;
    }
    Err(format!(
        "a step was to act on its leader, but for {} s none of its pods held a Lease",
        READY_WITHIN.as_secs()
    ))
}

impl Lease {
    /// Sends `signal` to the holder. If another replica runs, it then waits for that to take over.
    pub(super) async fn time_failover(
        &self,
        runner: &Runner<'_>,
        process: &str,
        signal: impl Future<Output = ()>,
    ) {
        let others =
            || Vec::from_iter(candidates(runner, process).into_iter().filter(|it| *it != self.pod));
        if others().is_empty() {
            return signal.await;
        }
        let (recorder, (taken, mut taker)) = (runner.recorder, watch::channel(None));
        let path = selector::narrowed(
            LEASES,
            "",
            &format!("metadata.namespace={},metadata.name={}", self.namespace, self.name),
        );
        let follow = runner.environment.api().watch(&path, |at, change| {
            let seen = match change {
                Change::Listed(mut all) => all.pop(),
                Change::Applied(lease) => Some(lease),
                _ => None,
            };
            let holder =
                seen.and_then(|lease| others().into_iter().find(|it| is_held_by(&lease, it)));
            if let Some(pod) = holder.filter(|_| taken.borrow().is_none()) {
                taken.send_replace(Some((recorder.moment(at), pod)));
            }
        });
        let since = recorder.now();
        let wait = async {
            signal.await;
            let taken =
                timeout(self.duration * 2 + READY_WITHIN, taker.wait_for(Option::is_some)).await;
            taken.ok()?.ok()?.clone()
        };
        let taken = tokio::select! { biased; taken = wait => taken, never = follow => never };
        let (at, to) = taken.map_or((recorder.now(), None), |(at, pod)| (at, Some(pod)));
        let lease = format!("{}/{}", self.namespace, self.name);
        recorder.record_at(
            at,
            Event::FailedOver(
                Failover { process: process.to_owned(), lease, since, from: self.pod.clone(), to }
                    .into(),
            ),
        );
    }
}
