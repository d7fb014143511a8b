//! Takes a run through its set-up, its phases and its end.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::Duration,
};

use futures::FutureExt;
use kubegale_model::{
    base::unknown_name,
    history::{ClusterState, Event, Period},
    plan::Plan,
    scenario::{ProcessAction, Scenario, Step},
};
use tokio::{
    sync::OnceCell,
    time::{sleep, timeout},
};
use tracing::Dispatch;

use super::{
    Environment, Evidence, Followers, Processes, Scraper, actions::command::Tools,
    interpreter::interpret, manifests, profiles,
};
use crate::{
    backend::log_of,
    client::manifest::{Bundle, Manifest, Writer},
    error::Result,
    observe::{CensusTaker, Clients, Recorder},
    os::worker::log_to,
    proxy::Proxy,
    sim::certificates::Certificates,
};

/// What has not moved for this long is no longer waited for, outside a step.
pub(super) const STANDSTILL: Duration = Duration::from_secs(20);

/// The controllers' last words on a change come a little after the change.
pub(super) const AFTERMATH: Duration = Duration::from_millis(250);

/// A step's time comes from the history, so the runner need not wake for each event.
pub(super) const GLANCE: Duration = Duration::from_millis(20);

pub(crate) struct Runner<'a> {
    pub(crate) scenario: Scenario,
    pub(crate) environment: &'a Environment,
    pub(crate) recorder: &'a Recorder,
    pub(crate) dir: &'a Path,
    pub(crate) processes: &'a Processes,
    pub(crate) evidence: Evidence,
    /// The run drives these four beside its steps.
    pub(crate) scraper: Arc<Scraper<'a>>,
    pub(crate) followers: Arc<Followers<'a>>,
    /// Present if the scenario has an end state.
    pub(crate) census: Option<Arc<CensusTaker>>,
    /// Present if the API server calls processes through Services.
    pub(crate) certificates: Option<Arc<Certificates<'a>>>,
    pub(super) seed: u64,
    /// The runner's own log, with a span for each operation.
    pub(super) log: Dispatch,
    pub(super) ops_begun: AtomicU32,
    pub(super) tools: OnceCell<Tools>,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(
        scenario: &'a Scenario,
        environment: &'a Environment,
        recorder: &'a Recorder,
        processes: &'a Processes,
        audited: Clients,
        dir: &'a Path,
        seed: u64,
    ) -> Result<Self> {
        Ok(Self {
            evidence: Evidence::new(scenario, audited, environment)?,
            // No process can have a dot in its name.
            log: log_to(&log_of("kubegale.runner", &environment.control_plane.logs))?,
            certificates: scenario.has_routes().then(|| {
                Certificates::new(
                    environment.connection(),
                    processes.wiring.authorities(),
                    Arc::new(recorder.clone()),
                )
                .into()
            }),
            census: scenario
                .end_state
                .as_ref()
                .map(|_| {
                    CensusTaker::new(
                        &environment.control_plane.observer,
                        &environment.options.redactor,
                    )
                    .map(Arc::new)
                })
                .transpose()?,
            scenario: scenario.clone(),
            scraper: Scraper::new(scenario, environment, recorder, processes).into(),
            followers: Followers::new(scenario, environment, recorder, seed).into(),
            environment,
            recorder,
            dir,
            processes,
            seed,
            ops_begun: AtomicU32::new(0),
            tools: OnceCell::new(),
        })
    }

    pub(crate) async fn set_up(&self) -> Result<()> {
        if self.scenario.steps().any(|step| matches!(step, Step::Run(_))) {
            self.tools().await?;
        }
        self.followers.start().await?;
        self.begin(Period::Setup).await?;
        self.environment.options.stage("creating the workloads");
        let early = self.scenario.early_processes();
        for (name, process) in &self.scenario.processes {
            if process.replaces.is_some() {
                self.processes.supervise(name, self)?;
                self.scraper.after_signal(name, ProcessAction::Start).await;
            } else if early.contains(name.as_str()) {
                self.start_process(name).await?;
            }
        }
        let connection = self.environment.connection();
        let mut writer = Writer::new(connection);
        for (name, workload) in &self.scenario.workloads {
            let objects = manifests::workload(name, workload, &connection.discovery).await;
            let (bundle, mut placed) =
                (Bundle::of(objects.into_iter().map(Manifest::ours)).steered(), Vec::new());
            for wave in bundle.waves() {
                writer.prepare(&wave, |_| {}).await?;
                placed.extend(writer.place(&wave, 0)?);
            }
            self.recorder.record(Event::ScaleRequested {
                workload: name.clone(),
                to: workload.replicas,
                due: self.recorder.now(),
            });
            for object in &placed {
                writer.write(object).await?;
            }
            let mut state = self.recorder.state();
            let _ =
                timeout(STANDSTILL, state.wait_for(|state| state.counts(name).wanted.is_some()))
                    .await
                    .map(drop);
        }
        self.wait_for_stragglers(false).await;
        Ok(())
    }

    pub(super) async fn start_process(&self, name: &str) -> Result<()> {
        self.evidence.note_start(name, None);
        self.processes.start(name, self).await?;
        self.scraper.after_signal(name, ProcessAction::Start).await;
        Ok(())
    }

    /// Goes on with `scenario`, which has more phases or expectations.
    pub(crate) fn grow(&mut self, scenario: Scenario) {
        scenario.teach_secrets(&self.environment.options.redactor);
        let Scenario { phases, expect, .. } = scenario.redacted();
        for phase in phases.into_iter().skip(self.scenario.phases.len()) {
            self.recorder.record(Event::PhaseAdded(phase.into()));
        }
        for expectation in expect.into_iter().skip(self.scenario.expect.len()) {
            self.recorder.record(Event::ExpectationAdded(expectation.into()));
        }
        self.scenario = scenario;
    }

    pub(crate) async fn play(&self, phase: usize) -> Result<()> {
        self.begin(Period::Phase(phase)).await?;
        let name = &self.scenario.phases[phase].name;
        if !self.environment.options.pprof.contains(name) {
            return self.take_steps(phase).await;
        }
        let (folder, is_over) = (profiles::folder(self.dir, phase, name), AtomicBool::new(false));
        let profiles = profiles::take(self, &folder, &is_over).map(Ok);
        let steps = self.take_steps(phase).inspect(|_| is_over.store(true, Ordering::Relaxed));
        tokio::try_join!(profiles, Box::pin(steps)).map(drop)
    }

    async fn take_steps(&self, phase: usize) -> Result<()> {
        let plan = Plan::of_phase(&self.scenario.phases[phase], phase, &self.scenario);
        self.recorder.record(Event::PhaseStarted { phase });
        self.with_crashes(Box::pin(interpret(plan, &self.scenario, self))).await?;
        self.recorder.record(Event::PhaseEnded { phase });
        Ok(())
    }

    pub(crate) async fn wind_down(&self) -> Result<()> {
        let last_writes = async {
            if let Some((end, taker)) = self.scenario.end_state.as_ref().zip(self.census.as_ref()) {
                Box::pin(self.wait_for_end_state(end, taker)).await;
            }
            self.environment.control_plane.proxies.values().for_each(Proxy::disarm);
            Ok(())
        };
        self.with_crashes(last_writes).await?;
        self.environment.options.stage("collecting the evidence");
        self.processes.wait_for_late_deaths().await;
        sleep(AFTERMATH).await;
        self.wait_for_stragglers(true).await;
        self.wait_for_objects().await;
        // A container can have started with one of those pods.
        self.processes.wait_for_late_deaths().await;
        sleep(AFTERMATH).await;
        self.followers.explain_silence().await
    }

    async fn begin(&self, next: Period) -> Result<()> {
        self.end_period().await?;
        self.evidence.begin(next);
        self.scraper.begin(next);
        Ok(())
    }

    pub(crate) async fn end_period(&self) -> Result<()> {
        self.evidence.gather(self.environment, &self.scraper, self.recorder).await?;
        self.followers.record_counts();
        for (target, proxy) in &self.environment.control_plane.proxies {
            if let Some(traffic) = proxy.take_traffic() {
                self.recorder.record(Event::Proxied {
                    target: target.clone(),
                    period: self.evidence.period(),
                    traffic: traffic.into(),
                });
            }
        }
        self.processes.record_usage(self.evidence.period(), self.recorder);
        Ok(())
    }

    /// A load or an HPA on a misspelt name would go nowhere, and nothing would show it.
    pub(crate) async fn find(&self, workload: &str) -> Result<()> {
        let mut state = self.recorder.state();
        let is_there = |state: &ClusterState| state.workloads().any(|(name, _)| name == workload);
        if timeout(STANDSTILL / 4, state.wait_for(is_there)).await.map(drop).is_ok() {
            return Ok(());
        }
        let state = state.borrow();
        Err(crate::error::Error::bad_input(unknown_name(
            "workload",
            workload,
            state.workloads().map(|(name, _)| name.as_str()),
        )))
    }
}
