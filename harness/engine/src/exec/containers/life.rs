//! Takes the container of one pod through its starts and ends, until the pod goes.

use std::{
    cell::{Cell, RefCell},
    pin::pin,
    time::Duration,
};

use kubegale_model::{base::unknown_name, history::Event, scenario::ProcessAction};
use rustix::process::Signal;
use serde_json::Value;
use tokio::{
    sync::{Notify, mpsc, watch},
    time::{Instant, sleep},
};

use super::{
    Supervisor,
    health::{Prober, delay_of},
    launch::Launch,
    leader,
    replicas::{LAPSE, Order, Replica},
    sources::Sources,
    volumes::Volumes,
};
use crate::{
    client::{
        Api,
        objects::{Dynamic, Hooks},
    },
    error::{Context, Result},
    exec::{
        probes::{items, text},
        running::{Instance, Running},
    },
    os::{
        private_dir,
        process::{Exit, ProcessGroup},
        sandbox::Relay,
    },
    sim::kubelet::Actual,
};

/// A kubelet gives this long between SIGTERM and SIGKILL, whatever is left of the grace period.
const LEAST_GRACE: Duration = Duration::from_secs(2);
const KILLED: i32 = 137;

struct Life<'a> {
    supervisor: &'a Supervisor,
    api: &'a Api,
    pod: watch::Receiver<Dynamic>,
    uid: String,
    container: Value,
    /// Hears when a Secret or a ConfigMap may have changed.
    changed: &'a Notify,
    sources: Sources,
    volumes: RefCell<Volumes>,
    actual: RefCell<Actual>,
}

enum Ending {
    Exited(Exit),
    Ordered(Order),
    Deleted,
    Unhealthy(String),
}

fn is_over(pod: &Dynamic) -> bool {
    pod.metadata.is_deleting()
        || ["Failed", "Succeeded"].contains(&text(&pod.value["status"]["phase"]))
}

fn choose<'p>(pod: &'p Dynamic, wanted: Option<&str>) -> Result<&'p Value, String> {
    let all = || items(&pod.value["spec"]["containers"]);
    let named = |name: &str| all().find(|it| it["name"] == name);
    let usual =
        pod.metadata.annotations.get("kubectl.kubernetes.io/default-container").and_then(named);
    let chosen = wanted.map_or(usual.or(named("manager")).or(all().next()), named);
    chosen.ok_or_else(|| {
        unknown_name("container", wanted.unwrap_or_default(), all().map(|it| text(&it["name"])))
    })
}

pub(super) async fn tend(
    supervisor: &Supervisor,
    api: &Api,
    pod: watch::Receiver<Dynamic>,
) -> Result<()> {
    let (first, name) = (pod.borrow().clone(), &supervisor.name);
    let container = match choose(&first, supervisor.process.container.as_deref()) {
        Ok(container) => container.clone(),
        Err(problem) => {
            supervisor.fail(
                supervisor.log.failure(name, &format!("{} has an {problem}", supervisor.workload)),
                "could not start",
            );
            return Ok(());
        }
    };
    // It has no process, and is there to remove the volumes however kubegale ends.
    let keeper = ProcessGroup::new(private_dir::create()?.0, &[])?;
    let (uid, changed, (sender, mut orders)) =
        (first.metadata.uid.clone(), Notify::new(), mpsc::unbounded_channel());
    let (is_held, number) = {
        let mut table = supervisor.replicas.table();
        let number =
            (1..).find(|number| table.of(name).all(|it| it.number != *number)).unwrap_or_default();
        let replica = Replica {
            process: name.clone(),
            pod: first.metadata.clone(),
            number,
            orders: sender,
            instance: None,
            is_ready: false,
            is_live: false,
            problem: None,
            delay: delay_of(&container),
        };
        table.pods.insert(uid.clone(), replica);
        (table.ended.contains(name), number)
    };
    let sources = Sources::of(&first.value, &container);
    let follow = sources.follow(api, &first.metadata.namespace, &changed);
    let actual =
        Actual { container: Some(text(&container["name"]).to_owned()), ..Actual::default() };
    let volumes = Volumes::in_folder(keeper.dir()).into();
    let life = Life {
        supervisor,
        api,
        pod,
        uid,
        container,
        changed: &changed,
        sources,
        volumes,
        actual: actual.into(),
    };
    life.tell_node(|_| {});
    let outcome = tokio::select! { never = follow => never, outcome = life.live(number, is_held, &mut orders) => outcome };
    supervisor.replicas.table().pods.remove(&life.uid);
    let _ = tokio::task::spawn_blocking(move || drop(keeper)).await;
    outcome
}

impl Life<'_> {
    fn update(&self, change: impl FnOnce(&mut Replica)) {
        if let Some(replica) = self.supervisor.replicas.table().pods.get_mut(&self.uid) {
            change(replica);
        }
    }

    fn tell_node(&self, change: impl FnOnce(&mut Actual)) {
        let mut actual = self.actual.borrow_mut();
        change(&mut actual);
        self.update(|it| it.is_ready = actual.is_ready);
        let _ = self.supervisor.node.send((self.uid.clone(), actual.clone()));
    }

    /// Says why the pod is not Ready, for a report that may have to explain it.
    fn complain(&self, problem: &str) {
        let (message, mut is_new) = (problem.to_owned(), false);
        self.update(|it| is_new = it.problem.replace(message.clone()).as_ref() != Some(&message));
        if is_new {
            self.supervisor.recorder.record(Event::Obstacle {
                workload: self.supervisor.workload.clone(),
                pod: Some(self.uid.clone()),
                message,
            });
        }
    }

    /// Follows the pod until it is deleted or has ended.
    async fn over(&self) {
        let mut pod = self.pod.clone();
        loop {
            let now = pod.borrow_and_update().clone();
            self.update(|it| it.pod = now.metadata.clone());
            self.changed.notify_one();
            if is_over(&now) || pod.changed().await.is_err() {
                return;
            }
        }
    }

    /// `is_held` says that it must wait for a step to start it.
    async fn live(
        &self,
        number: usize,
        mut is_held: bool,
        orders: &mut mpsc::UnboundedReceiver<Order>,
    ) -> Result<()> {
        let mut sources = self.sources.clone();
        loop {
            if is_held {
                self.complain(&format!(
                    "a step has ended {}, and none has started it",
                    self.supervisor.name
                ));
            }
            let launch = tokio::select! { biased;
                () = self.over() => return Ok(()),
                Some((action, _done)) = orders.recv() => {
                    is_held = action.ends_it() || (is_held && action != ProcessAction::Start);
                    continue;
                }
                launch = self.prepare(&mut sources), if !is_held => launch,
            };
            let group = ProcessGroup::new(private_dir::create()?.0, &[])?;
            let (relay, pod, starts) = (
                Relay::in_folder(group.dir()),
                self.pod.borrow().clone(),
                self.actual.borrow().starts + 1,
            );
            let carry = relay.carry_out(self.supervisor.api_port).could_not("listen for a pod")?;
            let run = async {
                let (running, instance) = launch
                    .start(
                        self.supervisor,
                        (&pod, &self.container),
                        (group, relay),
                        (number, starts),
                    )
                    .await?;
                Result::<_>::Ok(self.run(running, instance, &mut sources, orders).await)
            };
            match tokio::select! { ended = run => ended?, Err(error) = carry => return Err(error).could_not("carry a pod's calls") }
            {
                Some(must_wait) => is_held = must_wait,
                None => return Ok(()),
            }
        }
    }

    async fn refresh(&self, sources: &mut Sources) -> Result<(), String> {
        let pod = self.pod.borrow().value.clone();
        sources.fetch(self.api, &pod).await?;
        self.volumes.borrow_mut().update(&pod, &self.container, sources)
    }

    /// Waits for the pod's init containers, and for all that the container is made from.
    async fn prepare(&self, sources: &mut Sources) -> Launch {
        loop {
            let pod = self.pod.borrow().clone();
            let is_done = |it: &Value| it["type"] == "Initialized" && it["status"] == "True";
            if pod.value["spec"]["initContainers"].is_null()
                || items(&pod.value["status"]["conditions"]).any(is_done)
            {
                let refreshed = self.refresh(sources).await;
                match refreshed.and_then(|()| {
                    Launch::of(
                        self.supervisor,
                        &pod,
                        &self.container,
                        sources,
                        &self.volumes.borrow(),
                    )
                }) {
                    Ok(launch) => return launch,
                    Err(problem) => self.complain(&problem),
                }
            }
            let _ = tokio::time::timeout(Duration::from_secs(5), self.changed.notified()).await;
        }
    }

    /// Returns whether the next start must wait for a step, or `None` if there is to be none.
    async fn run(
        &self,
        mut running: Running,
        instance: Instance,
        sources: &mut Sources,
        orders: &mut mpsc::UnboundedReceiver<Order>,
    ) -> Option<bool> {
        let Supervisor { name, log, recorder, identity, .. } = self.supervisor;
        let (at_start, is_paused, mut resumed, mut exit) =
            (sources.objects.clone(), Cell::new(false), None, running.exit.clone());
        self.update(|it| (it.instance, it.is_live) = (Some(instance.clone()), false));
        self.tell_node(|it| it.starts += 1);
        let prober = Prober {
            container: &self.container,
            ports: &instance.ports,
            network: &instance.network,
            identity,
            is_paused: &is_paused,
        };
        let ending = {
            let mut probes = pin!(
                prober.run(|outcome| self.report(outcome), || self.update(|it| it.is_live = true))
            );
            let mut over = pin!(self.over());
            // A volume keeps its files if their source goes.
            let mut mounts = pin!(async {
                loop {
                    self.changed.notified().await;
                    let _ = self.refresh(sources).await;
                }
            });
            loop {
                let order = tokio::select! { biased;
                    Ok(exit) = exit.wait_for(Option::is_some) => break Ending::Exited(exit.clone()?),
                    () = &mut over => break Ending::Deleted,
                    Some(order) = orders.recv() => order,
                    problem = &mut probes => break Ending::Unhealthy(problem),
                    never = &mut mounts => never,
                };
                match order.0 {
                    ProcessAction::Start => {}
                    ProcessAction::Pause | ProcessAction::Resume => {
                        let was_paused = is_paused.replace(order.0 == ProcessAction::Pause);
                        running.group.signal(if is_paused.get() {
                            Signal::STOP
                        } else {
                            Signal::CONT
                        });
                        self.update(|it| {
                            it.instance.iter_mut().for_each(|it| it.is_paused = is_paused.get())
                        });
                        if was_paused {
                            resumed = Some(Instant::now());
                        }
                    }
                    ProcessAction::Stop | ProcessAction::Restart | ProcessAction::Kill => {
                        break Ending::Ordered(order);
                    }
                }
            }
        };
        match &ending {
            Ending::Ordered((ProcessAction::Kill, _)) => running.group.signal(Signal::KILL),
            Ending::Ordered(_) | Ending::Deleted => {
                self.stop(&mut running, matches!(ending, Ending::Deleted)).await
            }
            Ending::Exited(_) | Ending::Unhealthy(_) => {}
        }
        let exit_code = running.exit.borrow().as_ref().map_or(KILLED, Exit::code);
        self.update(|it| it.instance = None);
        self.tell_node(|it| (it.exits, it.exit_code, it.is_ready) = (it.starts, exit_code, false));
        let evidence = self.supervisor.evidence.clone();
        if let Ok(period) = tokio::task::spawn_blocking(move || evidence.period()).await {
            instance.record_usage(name, period, recorder);
        }
        running.kill().await;
        match ending {
            Ending::Ordered(_) => return Some(true),
            Ending::Deleted => {}
            Ending::Unhealthy(problem) => {
                self.supervisor.fail(log.failure(name, &problem), "failed a probe")
            }
            Ending::Exited(exit)
                if exit.is_success()
                    && self.pod.borrow().value["spec"]["restartPolicy"] != "Always" => {}
            Ending::Exited(exit) => {
                let has_lapsed = resumed.is_some_and(|it| it.elapsed() < LAPSE)
                    && self.is_in_an_election().await;
                let was_cut_off =
                    has_lapsed || self.supervisor.replicas.table().has_had_an_outage();
                let cause = if was_cut_off && !exit.is_crash() {
                    &format!("it ended after a pause or an outage ({exit})")
                } else if exit.is_success()
                    && self.refresh(sources).await.is_ok()
                    && sources.objects != at_start
                {
                    "it exited with 0 after a change of its Secrets or ConfigMaps"
                } else {
                    self.supervisor.fail(log.death(name, &exit), "ended by itself");
                    return None;
                };
                recorder.record(Event::ProcessRestarting {
                    name: name.clone(),
                    cause: cause.to_owned(),
                });
                sleep(Duration::from_secs(1)).await;
                return Some(false);
            }
        }
        None
    }

    /// Whether a Lease is held by a replica of this process, or was given up in its namespace.
    async fn is_in_an_election(&self) -> bool {
        let pods = Vec::from_iter(
            self.supervisor
                .replicas
                .table()
                .of(&self.supervisor.name)
                .map(|it| it.pod.name.clone()),
        );
        let namespace = self.pod.borrow().metadata.namespace.clone();
        leader::leases(self.api).await.iter().any(|lease| {
            pods.iter().any(|it| leader::is_held_by(lease, it))
                || (lease.metadata.namespace == namespace
                    && text(&lease.value["spec"]["holderIdentity"]).is_empty())
        })
    }

    fn report(&self, outcome: Result<(), String>) {
        if self.actual.borrow().is_ready != outcome.is_ok() {
            self.tell_node(|it| it.is_ready = outcome.is_ok());
            self.update(|it| it.instance.iter_mut().for_each(|it| it.is_starting = false));
        }
        outcome.err().iter().for_each(|it| self.complain(it));
    }

    async fn stop(&self, running: &mut Running, is_deleted: bool) {
        let pod = self.pod.borrow().clone();
        let seconds =
            |it: Option<i64>| it.map(|it| Duration::from_secs(it.try_into().unwrap_or(0)));
        let usual = seconds(pod.value["spec"]["terminationGracePeriodSeconds"].as_i64())
            .unwrap_or_default();
        let grace = if is_deleted {
            seconds(pod.metadata.deletion_grace_period_seconds).unwrap_or_default()
        } else {
            usual
        };
        self.update(|it| it.is_ready = false);
        running.group.signal(Signal::CONT);
        let hooks = serde_json::from_value::<Hooks>(self.container["lifecycle"].clone())
            .unwrap_or_default();
        let hook = hooks.pre_stop.time().min(grace);
        sleep(hook).await;
        let stopped =
            running.stop(&self.supervisor.name, (grace - hook).max(LEAST_GRACE), || {}).await;
        // One that was denied its usual time is not to blame for being killed.
        if grace >= usual || running.exit.borrow().is_some() {
            self.supervisor.recorder.record(stopped);
        }
    }
}
