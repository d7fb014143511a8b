//! What happens to one pod and how long it takes, with every random choice drawn.

use std::time::Duration;

use kubegale_model::{
    base::digest,
    scenario::{Behaviour, Delay, Lifecycle},
};

use super::{
    Actual,
    spec::{Container, Pod, RestartPolicy, Role},
};
use crate::{
    client::{names::BEHAVIOUR, objects::Probe},
    sim::behaviours,
};

/// Long enough for a Job's pod to be seen running.
const JOB_RUN: Duration = Duration::from_secs(3);
const CRASH_RUN: Duration = Duration::from_secs(1);
/// A container that runs for no time at all is never shown running.
const INIT_RUN: Duration = Duration::from_millis(1);
/// What a process that does not catch SIGTERM exits with.
const TERMINATED: i32 = 143;

/// The time that faults add.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Lateness {
    pub(super) start: Duration,
    pub(super) stop: Duration,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Script {
    behaviour: Behaviour,
    /// Why the pod's annotation cannot be followed. Such a pod does not start.
    pub(super) problem: Option<String>,
    pub(super) actual: Option<Actual>,
    seed: u64,
    lateness: Lateness,
}

/// The part of a script for one container. Its times count from the container's start.
#[derive(Debug)]
pub(super) struct Part {
    pub(super) pull_fails: bool,
    pub(super) post_start: Duration,
    /// `None` if it has no startup probe to pass.
    pub(super) started: Option<Duration>,
    pub(super) ready: Readiness,
    /// `None` if it runs until it is stopped.
    pub(super) run: Option<Duration>,
    pub(super) exit_code: i32,
    pub(super) pre_stop: Duration,
    /// From SIGTERM until it exits, and with what.
    pub(super) stop: (Duration, i32),
    /// How often its process has started and exited, if it is a real one.
    pub(super) turns: Option<(u32, u32)>,
}

impl Part {
    fn of(actual: &Actual) -> Self {
        let is_running = actual.starts > actual.exits;
        Self {
            pull_fails: false,
            post_start: Duration::ZERO,
            started: None,
            ready: if actual.is_ready { Readiness::OnceStarted } else { Readiness::Never },
            run: None,
            exit_code: actual.exit_code,
            pre_stop: Duration::ZERO,
            stop: (if is_running { Duration::MAX } else { Duration::ZERO }, actual.exit_code),
            turns: Some((actual.starts, actual.exits)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Readiness {
    OnceStarted,
    After(Duration),
    Never,
}

impl Script {
    /// `base` is the behaviour of the pod's node, and `seed` is the pod's own.
    pub(super) fn new(pod: &Pod, base: &Behaviour, seed: u64, lateness: Lateness) -> Self {
        let (own, problem) = match annotation(pod) {
            Ok(own) => (own, None),
            Err(problem) => {
                (Behaviour::default(), Some(format!("annotation {BEHAVIOUR}: {problem}")))
            }
        };
        Self { behaviour: own.over(base), problem, actual: None, seed, lateness }
    }

    pub(super) fn is_instant(&self) -> bool {
        self.behaviour.lifecycle == Some(Lifecycle::Instant)
    }

    pub(super) fn has_events(&self) -> bool {
        self.behaviour.events == Some(true)
    }

    /// Events are a part of a kubelet's traffic, unless the behaviour asks for fewer writes.
    pub(super) fn record_events_by_default(&mut self) {
        self.behaviour.events = self.behaviour.events.or(Some(!self.is_instant()));
    }

    pub(super) fn is_dual_stack(&self) -> bool {
        self.behaviour.dual_stack == Some(true)
    }

    /// Each key has a draw of its own, so that setting one does not move the others.
    fn draw(&self, key: &str, delay: Option<Delay>) -> Option<Duration> {
        Some(delay?.at(fastrand::Rng::with_seed(digest(self.seed, key)).f64()))
    }

    pub(super) fn start(&self) -> Duration {
        let start = self.draw("start", self.behaviour.start).unwrap_or_default();
        start.saturating_add(self.lateness.start)
    }

    pub(super) fn part(&self, pod: &Pod, role: Role, container: &Container) -> Part {
        if let Some(actual) = &self.actual
            && role == Role::Regular
            && actual.container.as_ref().is_none_or(|it| *it == container.name)
        {
            return Part::of(actual);
        }
        let unset = Behaviour::default();
        let own = match &self.behaviour.container {
            Some(name) if *name == container.name => &self.behaviour,
            None if role == Role::Regular => &self.behaviour,
            _ => &unset,
        };
        let unless_instant = |time| if self.is_instant() { Duration::ZERO } else { time };
        let probe = |probe: Option<Probe>| {
            probe.map(|probe| {
                unless_instant(Duration::from_secs(probe.initial_delay_seconds.into()))
            })
        };
        let crashes = own.crash_loop == Some(true);
        let is_job = pod.metadata.owner_references.iter().any(|owner| owner.kind == "Job");
        let ends = pod.restart_policy(container) != RestartPolicy::Always
            && (is_job || own.exit_code.is_some());
        let run = self.draw("run", own.run).or_else(|| match role {
            _ if crashes => Some(CRASH_RUN),
            Role::Init => self.draw("init", self.behaviour.init).or(Some(unless_instant(INIT_RUN))),
            Role::Regular if ends => Some(unless_instant(JOB_RUN)),
            _ => None,
        });
        let exit_code = own.exit_code.unwrap_or(crashes.into());
        let stop = match own.ignores_sigterm {
            Some(true) => Duration::MAX,
            _ => self.draw("stop", own.stop).unwrap_or_default() + self.lateness.stop,
        };
        let ready = self.draw("ready", own.ready).or(probe(container.readiness_probe));
        Part {
            pull_fails: own.image_pull_failure == Some(true),
            post_start: unless_instant(container.lifecycle.post_start.time()),
            started: probe(container.startup_probe),
            ready: match ready {
                _ if own.never_ready == Some(true) || !role.serves() => Readiness::Never,
                Some(time) => Readiness::After(time),
                None => Readiness::OnceStarted,
            },
            run,
            exit_code,
            pre_stop: unless_instant(container.lifecycle.pre_stop.time()),
            stop: (stop, if run.is_some() { TERMINATED } else { exit_code }),
            turns: None,
        }
    }
}

fn annotation(pod: &Pod) -> Result<Behaviour, String> {
    let Some(text) = pod.metadata.annotations.get(BEHAVIOUR) else {
        return Ok(Behaviour::default());
    };
    let behaviour = behaviours::read(text).map_err(|error| error.to_string())?;
    let names = || pod.containers().map(|(_, container)| container.name.as_str());
    match &behaviour.container {
        Some(name) if names().all(|known| known != name) => {
            Err(kubegale_model::base::unknown_name("container", name, names()))
        }
        _ => Ok(Behaviour::clone(&behaviour)),
    }
}
