//! What a kubelet and its container runtime make of one pod, one visible step at a time.

use std::{net::IpAddr, time::Duration};

use jiff::Timestamp;
use kubegale_model::history::PodPhase;

use super::{
    admission,
    admission::Rejection,
    conditions,
    conditions::{Grounds, Resize},
    container::{Container, KILLED, Move, Orders, not_yet_created},
    script::Script,
    spec::{Pod, Role},
    status::{Exit, State, Status},
    supplies::Supplies,
};
use crate::sim::kubelet::{
    Host,
    time::{Time, after},
};

const BAD_CONFIG: &str = "CreateContainerConfigError";

/// All that a step depends on, beyond the runtime itself.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub(super) pod: &'a Pod,
    pub(super) host: &'a Host,
    pub(super) script: &'a Script,
    pub(super) supplies: &'a Supplies,
    /// `None` while the pool has none to give.
    pub(super) address: Option<IpAddr>,
    pub(super) deleted_at: Option<Timestamp>,
    pub(super) now: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Taken,
    /// Nothing more happens before this time, or, with none, until the pod changes.
    Wait(Option<Timestamp>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Starting { since: Timestamp },
    Up,
    Stopping { since: Timestamp, grace: Duration },
    Down,
}

#[derive(Debug)]
pub(super) struct Runtime {
    /// Without its containers.
    status: Status,
    containers: Vec<Container>,
    stage: Stage,
    has_sandbox: bool,
    is_past_deadline: bool,
    resize: Option<Resize>,
    /// A kubelet writes that a sidecar has started first, and what follows from it next.
    conditions_lag: bool,
}

impl Runtime {
    /// Takes up where the pod's status leaves off.
    pub(super) fn new(pod: &Pod, now: Timestamp) -> Self {
        let mut status = pod.status.our_part();
        status.init_container_statuses.clear();
        status.container_statuses.clear();
        status.ephemeral_container_statuses.clear();
        let has_sandbox = match status.condition(conditions::SANDBOX) {
            Some(sandbox) => sandbox.status == "True",
            None => status.phase == PodPhase::Running && status.pod_ip.is_some(),
        };
        let resize = status.condition(conditions::RESIZE_PENDING).map(|pending| {
            Resize::Infeasible(
                pending.observed_generation,
                pending.message.clone().unwrap_or_default(),
            )
        });
        let containers = pod.containers().map(|(role, spec)| Container::new(pod, role, spec));
        Self {
            containers: containers
                .filter(|it| {
                    !status.phase.is_terminal() || pod.status.container(&it.status.name).is_some()
                })
                .collect(),
            stage: if has_sandbox { Stage::Up } else { Stage::Starting { since: now } },
            status,
            has_sandbox,
            is_past_deadline: false,
            resize,
            conditions_lag: false,
        }
    }

    pub(super) fn rejected(
        pod: &Pod,
        Rejection { reason, message }: Rejection,
        now: Timestamp,
    ) -> Self {
        let status = Status {
            phase: PodPhase::Failed,
            reason: Some(reason),
            message: Some(format!("Pod was rejected: {message}")),
            observed_generation: pod.metadata.generation,
            start_time: Some(Time(now)),
            ..Status::default()
        };
        Self { status, containers: Vec::new(), ..Self::new(pod, now) }
    }

    pub(super) fn phase(&self) -> PodPhase {
        self.status.phase
    }

    pub(super) fn pod_ip(&self) -> Option<&String> {
        self.status.pod_ip.as_ref()
    }

    pub(super) fn is_starting(&self) -> bool {
        matches!(self.stage, Stage::Starting { .. }) && !self.phase().is_terminal()
    }

    pub(super) fn is_stopping(&self) -> bool {
        matches!(self.stage, Stage::Stopping { .. } | Stage::Down)
    }

    /// Whether it is up with nothing behind it, such as a crash, that its status would not tell.
    pub(super) fn is_untroubled(&self) -> bool {
        self.stage == Stage::Up
            && self.phase() == PodPhase::Running
            && self.resize.is_none()
            && !self.conditions_lag
            && self.containers.iter().all(|it| it.status.restart_count == 0 && it.has_run())
    }

    pub(super) fn status(&self) -> Status {
        let of = |wanted: fn(Role) -> bool| -> Vec<_> {
            self.containers
                .iter()
                .filter(|it| wanted(it.role))
                .map(|it| it.status.clone())
                .collect()
        };
        let mut status = Status {
            init_container_statuses: of(Role::is_init),
            container_statuses: of(|role| role == Role::Regular),
            ephemeral_container_statuses: of(|role| role == Role::Ephemeral),
            ..self.status.clone()
        };
        status.container_statuses.sort_by(|a, b| a.name.cmp(&b.name));
        status
    }

    /// Has each condition that someone else changed count as changing back now.
    pub(super) fn overrule(&mut self, theirs: &Status, now: Timestamp) {
        for ours in &mut self.status.conditions {
            if theirs.condition(&ours.r#type).is_some_and(|theirs| theirs.status != ours.status) {
                ours.last_transition_time = Time(now);
            }
        }
    }

    /// Reacts to the pod as it now is.
    pub(super) fn notice(&mut self, scene: Scene<'_>) {
        let Scene { pod, host, now, .. } = scene;
        if self.phase().is_terminal() || self.conditions_lag {
            return;
        }
        self.status.observed_generation = pod.metadata.generation;
        self.status.start_time.get_or_insert(Time(now));
        let host_ip = self.status.host_ip.get_or_insert_with(|| host.address.clone());
        if pod.spec.host_network {
            self.status.pod_ip = Some(host_ip.clone());
        }
        let added = pod.containers().skip(self.containers.len());
        self.containers.extend(added.map(|(role, spec)| Container::new(pod, role, spec)));
        if let Some(since) = scene.deleted_at.filter(|_| !self.is_stopping()) {
            self.begin_to_stop(pod, since);
        }
        if !self.is_stopping() {
            self.show_problem(scene);
            self.allocate(scene);
        }
        self.derive(scene);
    }

    fn show_problem(&mut self, Scene { pod, script, supplies, .. }: Scene<'_>) {
        for container in self.containers.iter_mut().filter(|container| !container.has_run()) {
            let state = &mut container.status.state;
            match script.problem.as_ref().or(supplies.lack_of(&container.status.name)) {
                Some(problem) => *state = State::waiting(BAD_CONFIG, Some(problem.clone())),
                None if state.waiting_reason() == Some(BAD_CONFIG) => *state = not_yet_created(pod),
                None => {}
            }
        }
    }

    /// Makes room for a change of resources, if the node is large enough.
    fn allocate(&mut self, Scene { pod, host, .. }: Scene<'_>) {
        let specs = || pod.containers().map(|(_, spec)| spec);
        if !self.containers.iter().zip(specs()).any(|(it, spec)| it.needs_resize(spec)) {
            self.resize = None;
            return;
        }
        let generation = pod.metadata.generation;
        self.resize = Some(
            admission::too_large(pod, host)
                .map_or(Resize::InProgress(generation), |why| Resize::Infeasible(generation, why)),
        );
        if let Some(Resize::InProgress(_)) = self.resize {
            for (container, spec) in
                self.containers.iter_mut().zip(specs()).filter(|(it, _)| it.has_run())
            {
                container.status.allocated_resources.clone_from(&spec.resources.requests);
            }
        }
    }

    fn derive(&mut self, Scene { pod, now, .. }: Scene<'_>) {
        let grounds = Grounds {
            pod,
            containers: &self.containers,
            has_sandbox: self.has_sandbox,
            outcome: self
                .outcome(pod)
                .filter(|_| self.is_past_deadline || !self.has_running_sidecar()),
            resize: self.resize.as_ref(),
        };
        self.status.conditions = grounds.conditions(&self.status.conditions, now);
    }

    fn regular(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().filter(|container| container.role == Role::Regular)
    }

    fn has_running_sidecar(&self) -> bool {
        self.containers.iter().any(|it| it.role == Role::Sidecar && it.status.state.is_running())
    }

    /// The terminal phase that the pod is bound for, once that is settled.
    fn outcome(&self, pod: &Pod) -> Option<PodPhase> {
        let restarts =
            |it: &Container| it.exit_code().is_some_and(|code| pod.restarts(&it.status.name, code));
        let has_failed =
            |container: &Container| container.exit_code().is_some_and(|code| code != 0);
        let init_failed = self
            .containers
            .iter()
            .any(|it| it.role == Role::Init && has_failed(it) && !restarts(it));
        if self.is_past_deadline || init_failed {
            return Some(PodPhase::Failed);
        }
        if self.regular().any(|container| container.exit_code().is_none()) {
            return None;
        }
        let failed = self.regular().any(has_failed);
        let is_final = self.stage == Stage::Down || !self.regular().any(restarts);
        is_final.then_some(if failed { PodPhase::Failed } else { PodPhase::Succeeded })
    }

    pub(super) fn step(&mut self, scene: Scene<'_>) -> Step {
        let Scene { pod, now, .. } = scene;
        if self.phase().is_terminal() {
            return Step::Wait(None);
        }
        let lagged = std::mem::take(&mut self.conditions_lag);
        let deadline = pod.spec.active_deadline_seconds.zip(self.status.start_time);
        let deadline =
            deadline.map(|(seconds, start)| after(start.0, Duration::from_secs(seconds)));
        let step = match self.stage {
            Stage::Down => return self.finish(self.outcome(pod).unwrap_or(PodPhase::Failed)),
            Stage::Stopping { since, grace } => self.stop(scene, since, grace),
            _ if self.outcome(pod).is_some() => self.begin_to_stop(pod, now),
            _ if deadline.is_some_and(|deadline| deadline <= now) => {
                self.is_past_deadline = true;
                self.begin_to_stop(pod, now)
            }
            Stage::Starting { since } => self.make_sandbox(scene, since).or_at(deadline),
            Stage::Up => self.tend(scene).or_at(deadline),
        };
        let step = if lagged { Step::Taken } else { step };
        if step == Step::Taken && !self.conditions_lag {
            self.derive(scene);
        }
        step
    }

    fn make_sandbox(&mut self, scene: Scene<'_>, since: Timestamp) -> Step {
        if scene.supplies.hold_up_pod() {
            return Step::Wait(None);
        }
        let due = after(since, scene.script.start());
        if scene.now < due {
            return Step::Wait(Some(due));
        }
        let Some(address) = self.status.pod_ip.clone().or(scene.address.map(|it| it.to_string()))
        else {
            return Step::Wait(Some(after(scene.now, Duration::from_secs(1))));
        };
        // A kubelet writes nothing while a postStart hook runs.
        if let hook @ Step::Wait(Some(_)) = self.tend(scene) {
            return hook;
        }
        (self.status.pod_ip, self.has_sandbox, self.stage) = (Some(address), true, Stage::Up);
        Step::Taken
    }

    /// Has each container whose turn has come make one move, if that is due.
    fn tend(&mut self, scene: Scene<'_>) -> Step {
        let Scene { pod, script, now, .. } = scene;
        let may_resize = !matches!(self.resize, Some(Resize::Infeasible(..)));
        let shows_initialized = self.status.holds("Initialized");
        let (mut step, mut is_held_up) = (Step::Wait(None), false);
        for (container, (role, spec)) in self.containers.iter_mut().zip(pod.containers()) {
            let must_wait = script.problem.is_some()
                || scene.supplies.lack_of(&spec.name).is_some()
                || match role {
                    Role::Init | Role::Sidecar => is_held_up,
                    Role::Regular => !shows_initialized,
                    Role::Ephemeral => false,
                };
            is_held_up |= role.is_init() && !container.has_initialized();
            if must_wait && !container.has_run() {
                continue;
            }
            let orders = Orders { pod, spec, part: script.part(pod, role, spec), may_resize };
            match container.next(&orders, now) {
                Some((due, next)) if due <= now => {
                    container.make(next, &orders, now);
                    self.conditions_lag |= next == Move::PassStartupProbe && role == Role::Sidecar;
                    step = Step::Taken;
                }
                later => step = step.or_at(later.map(|(due, _)| due)),
            }
        }
        if step == Step::Taken {
            self.allocate(scene);
            if self.regular().all(Container::has_run) && self.outcome(pod).is_none() {
                self.status.phase = PodPhase::Running;
            }
        }
        step
    }

    fn begin_to_stop(&mut self, pod: &Pod, since: Timestamp) -> Step {
        self.stage = Stage::Stopping { since, grace: pod.grace() };
        self.containers.iter_mut().for_each(|container| container.give_up_waiting(pod));
        Step::Taken
    }

    /// A kubelet writes nothing of the containers until all have ended. Sidecars go last.
    fn stop(
        &mut self,
        Scene { pod, script, now, .. }: Scene<'_>,
        since: Timestamp,
        grace: Duration,
    ) -> Step {
        let (mut endings, mut last) = (Vec::new(), since);
        for sidecars in [false, true] {
            let turn = last;
            for (index, (container, (role, spec))) in
                self.containers.iter().zip(pod.containers()).enumerate()
            {
                if (role == Role::Sidecar) == sidecars
                    && let Some((time, code)) =
                        container.ending(&script.part(pod, role, spec), since, turn, grace)
                {
                    last = last.max(time);
                    endings.push((index, time, code));
                }
            }
        }
        if now < last {
            return Step::Wait(Some(last));
        }
        let outlived_by_sidecar =
            self.has_running_sidecar() && !self.is_past_deadline && self.outcome(pod).is_some();
        for (index, time, code) in endings {
            self.containers[index].exit(code, time);
        }
        (self.has_sandbox, self.stage, self.resize) = (false, Stage::Down, None);
        match self.outcome(pod) {
            Some(phase) if !outlived_by_sidecar => self.finish(phase),
            _ => Step::Taken,
        }
    }

    fn finish(&mut self, phase: PodPhase) -> Step {
        self.status.phase = phase;
        if self.is_past_deadline {
            self.status.reason = Some("DeadlineExceeded".into());
            self.status.message =
                Some("Pod was active on the node longer than the specified deadline".into());
        }
        if self.status.holds("Initialized") {
            for container in
                self.containers.iter_mut().filter(|it| it.role == Role::Regular && !it.has_run())
            {
                container.status.state = State::Terminated(Box::new(Exit {
                    exit_code: KILLED,
                    reason: "ContainerStatusUnknown".into(),
                    message: Some(
                        "The container could not be located when the pod was terminated".into(),
                    ),
                    ..Exit::default()
                }));
            }
        }
        Step::Taken
    }
}

impl Step {
    /// Shortens a wait to `time`.
    fn or_at(self, time: Option<Timestamp>) -> Self {
        match self {
            Self::Taken => self,
            Self::Wait(until) => Self::Wait(until.into_iter().chain(time).min()),
        }
    }
}
