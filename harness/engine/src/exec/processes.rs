//! The processes under test: their lives, and what they use.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use kubegale_model::{
    history::{Event, Period},
    scenario::{Address, ProcessAction, Scenario},
};
use rustix::process::Signal;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Environment, Runner, autoscaler,
    autoscaler::StandIn,
    containers,
    containers::Replicas,
    probes::Action,
    programs, routes,
    running::{Instance, Log, Running},
    wiring::Wiring,
};
use crate::{
    backend::log_of,
    error::Result,
    observe::{Followed, Meters, Recorder},
    os::{
        health::Health,
        private_dir,
        private_dir::write_secret,
        process::{Exit, GRACE, ProcessGroup},
        sandbox::{Network, Sandbox},
        worker::Worker,
    },
};

/// A run does not end before each process has had this long to fail its start.
const SHORTEST_LIFE: Duration = Duration::from_secs(5);
/// How long a start waits for a process to be ready, beyond a probe's own delays.
pub(super) const READY_WITHIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Processes {
    plain: Mutex<BTreeMap<String, Plain>>,
    pub(super) wiring: Wiring,
    pub(super) replicas: Replicas,
    sandbox: Option<Sandbox>,
    /// The containers' threads, and that of the routes.
    workers: Mutex<Vec<Worker>>,
    meters: OnceLock<Meters>,
    /// Hears of the first that ends by itself.
    pub(crate) deaths: Health,
}

struct Plain {
    // It drops first, so that the end of a stand-in is not taken for a death.
    running: Running,
    stand_in: Option<StandIn>,
    instance: Instance,
}

impl std::fmt::Debug for Processes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.plain().keys()).finish()
    }
}

impl Processes {
    /// Starts no process. The API server can reach Services from now on.
    pub(crate) fn prepare(
        &mut self,
        scenario: &Scenario,
        sandbox: Option<Sandbox>,
        environment: &Environment,
    ) -> Result<()> {
        (self.wiring, self.sandbox) = (Wiring::new(scenario)?, sandbox);
        if scenario.has_routes() {
            self.keep(routes::start(
                &environment.control_plane,
                self.wiring.ports(),
                self.replicas.clone(),
            )?);
        }
        Ok(())
    }

    fn keep(&self, worker: Worker) {
        self.workers.lock().unwrap_or_else(PoisonError::into_inner).push(worker);
    }

    fn plain(&self) -> MutexGuard<'_, BTreeMap<String, Plain>> {
        self.plain.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn meters(&self) -> Result<&Meters> {
        if let Some(meters) = self.meters.get() {
            return Ok(meters);
        }
        let started = Meters::start()?;
        Ok(self.meters.get_or_init(|| started))
    }

    /// From now on, each pod of the workload that `name` replaces gets a process.
    pub(super) fn supervise(&self, name: &str, runner: &Runner<'_>) -> Result<()> {
        self.sandbox.iter().try_for_each(|sandbox| {
            containers::supervise(name, sandbox, runner).map(|it| self.keep(it))
        })
    }

    /// Starts a plain process.
    pub(super) async fn start(&self, name: &str, runner: &Runner<'_>) -> Result<()> {
        let Runner { scenario, environment, recorder, .. } = runner;
        let group = ProcessGroup::new(private_dir::create()?.0, &[])?;
        let (process, control_plane) = (
            self.wiring.process(name, group.dir(), &environment.options.redactor)?,
            &environment.control_plane,
        );
        let kubeconfig = group.dir().join("kubeconfig");
        write_secret(
            &kubeconfig,
            &programs::kubeconfig(
                name,
                process.service_account.as_deref(),
                control_plane,
                recorder,
            )
            .await?
            .0,
        )?;
        let log = Log { path: log_of(name, &control_plane.logs) };
        let meter = Arc::new(self.meters()?.add(group.id()));
        let (is_stopping, (ended, exit)) = (Arc::<AtomicBool>::default(), watch::channel(None));
        let on_exit = {
            let (is_stopping, deaths) = (Arc::clone(&is_stopping), self.deaths.clone());
            let (name, log, recorder) = (name.to_owned(), log.clone(), Recorder::clone(recorder));
            move |exit: Exit| {
                if !is_stopping.load(Ordering::SeqCst) {
                    recorder.record(log.death(&name, &exit));
                    deaths.fail(format!("{name} ended by itself"));
                }
                ended.send_replace(Some(exit));
            }
        };
        recorder.record(Event::ProcessStarted { name: name.to_owned() });
        let stand_in = match process.is_stand_in() {
            true => {
                Some(StandIn::start(&kubeconfig, &log.path, scenario, environment, on_exit).await?)
            }
            false => {
                let mut command =
                    group.command(programs::find(&process.command[0], None, scenario)?);
                if let Some(provider) = process.autoscaler {
                    autoscaler::configure(
                        &mut command,
                        provider,
                        group.dir(),
                        scenario,
                        environment,
                    )
                    .await?;
                }
                programs::set_up(&mut command, &process.command, &process.env, &group, scenario);
                group.start(command, &log.path, on_exit)?;
                None
            }
        };
        environment.gauge.follow(name, Followed::WithChildren(Arc::downgrade(&meter)));
        let ready = process.ready.as_ref().and_then(|it| it.parse::<Address>().ok());
        let instance = Instance {
            group: group.id(),
            title: name.to_owned(),
            replica: None,
            network: Network::Machine,
            process,
            ports: Vec::new(),
            folder: group.dir().to_owned(),
            meter,
            started: Instant::now(),
            is_starting: false,
            is_paused: false,
        };
        let running = Running { is_stopping, exit, log: log.clone(), wrapper: None, group };
        self.plain().insert(name.to_owned(), Plain { running, stand_in, instance });
        if let Some(address) = ready
            && let Err(problem) = until_ready(address.into(), environment).await
        {
            self.give_up(name, &log, &problem, recorder).await;
        }
        Ok(())
    }

    /// Fails the run, which ends the caller too.
    pub(super) async fn give_up(&self, name: &str, log: &Log, problem: &str, recorder: &Recorder) {
        recorder.record(log.failure(
            name,
            &format!("it was not ready {} s after its start: {problem}", READY_WITHIN.as_secs()),
        ));
        self.deaths.fail(format!("{name} did not become ready"));
        std::future::pending().await
    }

    /// Those of the process `name` that run now.
    pub(super) fn instances(&self, name: &str) -> Vec<Instance> {
        let plain = self.plain().get(name).map(|it| it.instance.clone());
        plain.map_or_else(|| self.replicas.instances(name), |it| vec![it])
    }

    pub(super) async fn wait_for_late_deaths(&self) {
        let plain = self
            .plain()
            .values()
            .filter(|it| it.stand_in.is_none())
            .map(|it| it.instance.started)
            .max();
        if let Some(latest) = plain.max(self.replicas.latest_start()) {
            sleep_until(latest + SHORTEST_LIFE).await;
        }
        // Each such probe soon passes, or fails the run.
        while self.replicas.has_unproven_liveness() {
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Does all of `action` but the start, to a plain process.
    pub(super) async fn interrupt(
        &self,
        name: &str,
        action: ProcessAction,
        period: Period,
        recorder: &Recorder,
    ) {
        match (action, self.plain().get(name)) {
            (ProcessAction::Pause, Some(it)) => return it.running.group.signal(Signal::STOP),
            (ProcessAction::Resume, Some(it)) => return it.running.group.signal(Signal::CONT),
            _ => {}
        }
        let Some(mut plain) = self.plain().remove(name) else { return };
        if action != ProcessAction::Kill {
            recorder.record(
                plain
                    .running
                    .stop(name, GRACE, || plain.stand_in.iter_mut().for_each(StandIn::stop))
                    .await,
            );
        }
        plain.instance.record_usage(name, period, recorder);
        // It is killed as it is dropped, which takes a moment that other branches must not wait for.
        let _ = tokio::task::spawn_blocking(move || drop(plain)).await;
    }

    pub(super) fn record_usage(&self, period: Period, recorder: &Recorder) {
        for (name, plain) in self.plain().iter() {
            plain.instance.record_usage(name, period, recorder);
        }
        self.replicas.record_usage(period, recorder);
    }
}

async fn until_ready(probe: Action, environment: &Environment) -> Result<(), String> {
    let deadline = Instant::now() + READY_WITHIN;
    loop {
        match probe
            .try_once(&Network::Machine, &environment.control_plane.admin, Duration::from_secs(5))
            .await
        {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(50)).await,
            outcome => return outcome,
        }
    }
}
