//! One container's life: pulled, started, probed, ended and restarted.

use std::{mem, time::Duration};

use jiff::Timestamp;
use kubegale_model::base::digest;

use super::{
    script::{Part, Readiness},
    spec,
    spec::{Pod, Role},
    status::{ContainerStatus, Exit, State, VolumeMount},
};
use crate::sim::kubelet::time::{Time, after, between};

pub(super) const CRASH_BACKOFF: &str = "CrashLoopBackOff";
pub(super) const PULL_FAILED: &str = "ErrImagePull";
pub(super) const PULL_BACKOFF: &str = "ImagePullBackOff";
pub(super) const KILLED: i32 = 137;
/// A kubelet gives this long between SIGTERM and SIGKILL, whatever is left of the grace period.
const LEAST_GRACE: Duration = Duration::from_secs(2);
/// A run this long clears the back-off.
const HEALTHY_RUN: Duration = Duration::from_secs(600);

#[derive(Debug, Clone)]
pub(super) struct Container {
    pub(super) role: Role,
    pub(super) status: ContainerStatus,
    /// When its turn to start came, or its latest pull failed.
    waiting_since: Option<Timestamp>,
    failed_pulls: u32,
    /// The exits in a row that count towards its back-off.
    failures: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Move {
    FailPull,
    BackOffPull,
    Start,
    PassStartupProbe,
    TurnReady,
    TurnUnready,
    Exit,
    BackOff,
    /// Stops it, and starts it with its new image or size.
    Replace,
    ResizeInPlace,
}

/// A container's spec and script, and its pod.
pub(super) struct Orders<'a> {
    pub(super) pod: &'a Pod,
    pub(super) spec: &'a spec::Container,
    pub(super) part: Part,
    /// Whether the node has made room for the resources in `spec`.
    pub(super) may_resize: bool,
}

impl Container {
    /// Takes up where the pod's status leaves off, if that has got anywhere.
    pub(super) fn new(pod: &Pod, role: Role, spec: &spec::Container) -> Self {
        let known = pod.status.container(&spec.name).filter(|it| it.state != State::default());
        let status = known.cloned().unwrap_or_else(|| {
            let volume_mounts = spec.volume_mounts.iter().map(|mount| VolumeMount {
                name: mount.name.clone(),
                mount_path: mount.mount_path.clone(),
                read_only: mount.read_only,
                recursive_read_only: mount.read_only.then(|| "Disabled".into()),
            });
            let is_listed_in_full = role != Role::Ephemeral;
            ContainerStatus {
                name: spec.name.clone(),
                image: spec.image.clone(),
                state: not_yet_created(pod),
                started: is_listed_in_full.then_some(false),
                volume_mounts: if is_listed_in_full { volume_mounts.collect() } else { Vec::new() },
                ..ContainerStatus::default()
            }
        });
        let failures = status.restart_count
            + u32::from(!status.state.is_running() && known.is_some_and(has_run));
        Self { role, status, waiting_since: None, failed_pulls: 0, failures }
    }

    pub(super) fn has_run(&self) -> bool {
        has_run(&self.status)
    }

    pub(super) fn exit_code(&self) -> Option<i32> {
        self.status.state.exit().map(|exit| exit.exit_code)
    }

    /// Whether the containers after it may start.
    pub(super) fn has_initialized(&self) -> bool {
        match self.role {
            Role::Sidecar => self.status.started == Some(true),
            _ => self.exit_code() == Some(0),
        }
    }

    /// Whether `spec` asks for other resources than it runs with.
    pub(super) fn needs_resize(&self, spec: &spec::Container) -> bool {
        self.status.state.is_running()
            && self.status.resources.as_ref().is_some_and(|it| *it != spec.resources)
    }

    /// Its next move, and when that is due. Call it only once its turn has come.
    pub(super) fn next(
        &mut self,
        orders: &Orders<'_>,
        now: Timestamp,
    ) -> Option<(Timestamp, Move)> {
        let part = &orders.part;
        if let Some((starts, exits)) = part.turns {
            let shown = self.status.restart_count + u32::from(self.has_run());
            let next = match self.status.state.is_running() {
                true if exits >= shown => Some(Move::Exit),
                true => self.next_probe(part).map(|it| it.1),
                false => (starts > shown).then_some(Move::Start),
            };
            return next.map(|it| (now, it));
        }
        match &self.status.state {
            State::Running { started_at } => {
                let exit = part.run.map(|run| (after(started_at.0, run), Move::Exit));
                let probe =
                    self.next_probe(part).map(|(time, next)| (after(started_at.0, time), next));
                let change = self.change(orders).map(|change| (now, change));
                [exit, change, probe].into_iter().flatten().min_by_key(|&(due, _)| due)
            }
            State::Terminated(exit) => {
                let next = if self.failures > 1 { Move::BackOff } else { Move::Start };
                orders.pod.restarts(&self.status.name, exit.exit_code).then_some((now, next))
            }
            State::Waiting { reason, .. } if reason == CRASH_BACKOFF => {
                let exited = self.status.last_state.exit().and_then(|exit| exit.finished_at);
                Some((after(exited.unwrap_or_default().0, self.crash_backoff()), Move::Start))
            }
            state => {
                let since = *self.waiting_since.get_or_insert(now);
                Some(match state.waiting_reason() {
                    _ if !part.pull_fails => (after(since, part.post_start), Move::Start),
                    Some(PULL_FAILED) => (after(since, Duration::from_secs(1)), Move::BackOffPull),
                    Some(PULL_BACKOFF) => {
                        (after(since, backoff(self.failed_pulls)), Move::FailPull)
                    }
                    _ => (since, Move::FailPull),
                })
            }
        }
    }

    fn next_probe(&self, part: &Part) -> Option<(Duration, Move)> {
        match part.ready {
            _ if self.status.started == Some(false) => {
                Some((part.started.unwrap_or_default(), Move::PassStartupProbe))
            }
            Readiness::Never => self.status.ready.then_some((Duration::ZERO, Move::TurnUnready)),
            _ if self.status.ready => None,
            Readiness::OnceStarted => Some((Duration::ZERO, Move::TurnReady)),
            Readiness::After(time) => Some((time, Move::TurnReady)),
        }
    }

    fn change(&self, orders: &Orders<'_>) -> Option<Move> {
        let spec = orders.spec;
        if self.status.image != spec.image {
            return Some(Move::Replace);
        }
        let running = self
            .status
            .resources
            .as_ref()
            .filter(|_| orders.may_resize && self.needs_resize(spec))?;
        let restarts = spec.resize_policy.iter().any(|policy| {
            let amounts = |of: &spec::Resources| {
                [&of.requests, &of.limits]
                    .map(|amounts| amounts.get(&policy.resource_name).map(str::to_owned))
            };
            policy.restart_policy == "RestartContainer"
                && amounts(running) != amounts(&spec.resources)
        });
        Some(if restarts { Move::Replace } else { Move::ResizeInPlace })
    }

    fn crash_backoff(&self) -> Duration {
        backoff(self.failures.saturating_sub(1))
    }

    pub(super) fn make(&mut self, next: Move, orders: &Orders<'_>, now: Timestamp) {
        let Orders { pod, spec, part, .. } = orders;
        let image = &spec.image;
        match next {
            Move::FailPull => {
                (self.waiting_since, self.failed_pulls) = (Some(now), self.failed_pulls + 1);
                let message =
                    format!("failed to pull image {image:?}: the pod's behaviour says so");
                self.status.state = State::waiting(PULL_FAILED, Some(message));
            }
            Move::BackOffPull => {
                let message = format!("Back-off pulling image {image:?}");
                self.status.state = State::waiting(PULL_BACKOFF, Some(message));
            }
            Move::Start => self.start(orders, now),
            Move::PassStartupProbe => {
                self.status.started = Some(true);
                self.status.ready =
                    self.role == Role::Regular && part.ready == Readiness::OnceStarted;
            }
            Move::TurnReady | Move::TurnUnready => self.status.ready = next == Move::TurnReady,
            Move::Exit => self.exit(part.exit_code, now),
            Move::BackOff => {
                let meta = &pod.metadata;
                let message = format!(
                    "back-off {} restarting failed container={} pod={}_{}({})",
                    go_duration(self.crash_backoff()),
                    spec.name,
                    meta.name,
                    meta.namespace,
                    meta.uid
                );
                let waiting = State::waiting(CRASH_BACKOFF, Some(message));
                self.status.last_state = mem::replace(&mut self.status.state, waiting);
            }
            Move::Replace => {
                self.exit(part.stop.1, now);
                self.failures = 0;
                self.start(orders, now);
            }
            Move::ResizeInPlace => self.status.resources = Some(spec.resources.clone()),
        }
    }

    fn start(&mut self, Orders { pod, spec, part, may_resize }: &Orders<'_>, now: Timestamp) {
        let status = &mut self.status;
        status.restart_count += u32::from(has_run(status));
        let earlier = mem::replace(&mut status.state, State::Running { started_at: Time(now) });
        if earlier.exit().is_some() {
            status.last_state = earlier;
        }
        let id = digest(digest(status.restart_count.into(), &pod.metadata.uid), &spec.name);
        status.container_id = Some(format!("kubegale://{id:016x}"));
        status.image.clone_from(&spec.image);
        status.image_id = format!("kubegale://{:016x}", digest(0, &spec.image));
        if *may_resize || status.resources.is_none() {
            status.resources = Some(spec.resources.clone());
            status.allocated_resources.clone_from(&spec.resources.requests);
        }
        status.started = status.started.map(|_| part.started.is_none());
        status.ready = part.started.is_none() && part.ready == Readiness::OnceStarted;
        if part.run == Some(Duration::ZERO) {
            self.exit(part.exit_code, now);
        }
    }

    pub(super) fn exit(&mut self, exit_code: i32, now: Timestamp) {
        let status = &mut self.status;
        let State::Running { started_at } = status.state else { return };
        self.failures =
            if between(started_at.0, now) < HEALTHY_RUN { self.failures + 1 } else { 1 };
        status.state = State::Terminated(Box::new(Exit {
            exit_code,
            reason: if exit_code == 0 { "Completed" } else { "Error" }.to_owned(),
            message: None,
            started_at: Some(started_at),
            finished_at: Some(Time(now)),
            container_id: status.container_id.clone(),
        }));
        status.started = status.started.map(|_| false);
        status.ready = self.role == Role::Init && exit_code == 0;
    }

    /// When and how it ends if its pod is stopped at `began`, and it is not signalled before
    /// `turn`. `None` if it is not running.
    pub(super) fn ending(
        &self,
        part: &Part,
        began: Timestamp,
        turn: Timestamp,
        grace: Duration,
    ) -> Option<(Timestamp, i32)> {
        let State::Running { started_at } = self.status.state else { return None };
        let over = after(began, grace);
        let signalled = after(began, part.pre_stop).max(turn).min(over);
        let endings = [
            part.run.map(|run| (after(started_at.0, run), part.exit_code)),
            Some((after(signalled, part.stop.0), part.stop.1)),
            Some((after(signalled, LEAST_GRACE).max(over), KILLED)),
        ];
        endings.into_iter().flatten().min_by_key(|&(time, _)| time)
    }

    /// A pod that is stopping gives up on its restarts and pulls.
    pub(super) fn give_up_waiting(&mut self, pod: &Pod) {
        match self.status.state.waiting_reason() {
            Some(CRASH_BACKOFF) if self.has_run() => {
                self.status.state = mem::take(&mut self.status.last_state)
            }
            Some(_) => self.status.state = not_yet_created(pod),
            None => {}
        }
    }
}

fn has_run(status: &ContainerStatus) -> bool {
    status.state.waiting_reason().is_none() || status.last_state.exit().is_some()
}

pub(super) fn not_yet_created(pod: &Pod) -> State {
    let has_inits = pod.containers().any(|(role, _)| role.is_init());
    State::waiting(if has_inits { "PodInitializing" } else { "ContainerCreating" }, None)
}

/// 10 s after the first failure that counts, doubling up to 5 minutes.
fn backoff(failures: u32) -> Duration {
    Duration::from_secs((10 << failures.saturating_sub(1).min(5)).min(300))
}

fn go_duration(time: Duration) -> String {
    match (time.as_secs() / 60, time.as_secs() % 60) {
        (0, seconds) => format!("{seconds}s"),
        (minutes, seconds) => format!("{minutes}m{seconds}s"),
    }
}
