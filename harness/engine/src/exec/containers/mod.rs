//! Runs a process as the container of each pod of a workload, as a kubelet would run its image.

mod health;
mod launch;
mod leader;
mod life;
mod replicas;
mod sources;
mod steps;
mod variables;
mod volumes;

use std::{collections::HashMap, path::PathBuf};

use futures::{StreamExt, stream::FuturesUnordered};
use kubegale_model::{
    base::names::FAKE_NODE,
    history::Event,
    scenario::{Owner, Process},
};
pub(super) use replicas::Replicas;
pub(super) use steps::signal;
use tokio::sync::{mpsc, watch};
use tracing::Dispatch;

use super::{Evidence, Runner, programs, running::Log};
use crate::{
    backend::log_of,
    client::{Api, Change, Identity, names::workload_of, objects::Dynamic, selector},
    error::{Context, Error, Result},
    observe::{Gauge, Meters, Recorder},
    os::{health::Health, sandbox::Sandbox, worker::Worker},
    sim::kubelet::Actual,
};

/// What all the replicas of one process share.
struct Supervisor {
    name: String,
    workload: String,
    process: Process,
    program: PathBuf,
    folder: PathBuf,
    sandbox: Sandbox,
    identity: Identity,
    /// Where its pods find the API server.
    api_port: u16,
    log: Log,
    replicas: Replicas,
    node: mpsc::UnboundedSender<(String, Actual)>,
    meters: Meters,
    gauge: Gauge,
    evidence: Evidence,
    recorder: Recorder,
    deaths: Health,
}

/// The processes end when the worker is dropped.
pub(super) fn supervise(name: &str, sandbox: &Sandbox, runner: &Runner<'_>) -> Result<Worker> {
    let Runner { scenario, environment, processes, .. } = runner;
    let (process, control_plane) = (&scenario.processes[name], &environment.control_plane);
    let nodes = environment
        .simulators
        .nodes
        .as_ref()
        .ok_or_else(|| Error::environment("there is no fake node"))?;
    let supervisor = Supervisor {
        name: name.to_owned(),
        workload: process.workload().unwrap_or_default(),
        process: process.clone(),
        program: programs::find(&process.command[0], None, scenario)?,
        folder: programs::folder(scenario)
            .canonicalize()
            .could_not("find the scenario's folder")?,
        sandbox: sandbox.clone(),
        identity: control_plane.admin.counted_as(FAKE_NODE),
        api_port: control_plane.admin_as_seen_by(name)?.port(),
        log: Log { path: log_of(name, &control_plane.logs) },
        replicas: processes.replicas.clone(),
        node: nodes.containers.clone(),
        meters: processes.meters()?.clone(),
        gauge: environment.gauge.clone(),
        evidence: runner.evidence.clone(),
        recorder: runner.recorder.clone(),
        deaths: processes.deaths.clone(),
    };
    Worker::spawn(
        "container runtime",
        &control_plane.health,
        Dispatch::none(),
        move || async move { supervisor.run(&supervisor.identity.connect()?).await },
    )
}

impl Supervisor {
    async fn run(&self, api: &Api) -> Result<()> {
        let path = format!("/api/v1/namespaces/{}/pods", Owner::of(&self.workload).namespace);
        let path = selector::narrowed(&path, "", "spec.nodeName!=");
        // A pod's life is over once its sender is dropped.
        let (mut pods, (found, mut new)) =
            (HashMap::<String, watch::Sender<Dynamic>>::new(), mpsc::unbounded_channel());
        let follow = api.watch(&path, |_, change: Change<Dynamic>| {
            let seen = match change {
                Change::Listed(all) => {
                    pods.retain(|uid, _| all.iter().any(|it| it.metadata.uid == *uid));
                    all
                }
                Change::Applied(pod) => vec![pod],
                Change::Deleted(gone) => return drop(pods.remove(&gone.uid)),
                Change::Broke(_) | Change::Watching => return,
            };
            for pod in seen.into_iter().filter(|it| workload_of(&it.metadata) == self.workload) {
                match pods.get(&pod.metadata.uid) {
                    Some(known) => drop(known.send_replace(pod)),
                    None => {
                        _ = found.send(
                            pods.entry(pod.metadata.uid.clone())
                                .or_insert(watch::Sender::new(pod))
                                .subscribe(),
                        )
                    }
                }
            }
        });
        let tend = async {
            let mut lives = FuturesUnordered::new();
            loop {
                tokio::select! {
                    Some(pod) = new.recv() => lives.push(life::tend(self, api, pod)),
                    Some(ended) = lives.next() => ended?,
                }
            }
        };
        tokio::select! { never = follow => never, failure = tend => failure }
    }

    /// Fails the run.
    fn fail(&self, event: Event, what: &str) {
        self.recorder.record(event);
        self.deaths.fail(format!("{} {what}", self.name));
    }
}
