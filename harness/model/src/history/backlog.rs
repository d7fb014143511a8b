//! How many pods a workload's controller owes: those that it has to create or delete by now.

use std::{collections::VecDeque, time::Duration};

use super::{Moment, PodPhase, PodState, Replacement, Strategy, WorkloadSpec};

/// The Job controller waits this long after a pod fails, and twice as long after each further one.
const JOB_BACKOFF: Duration = Duration::from_secs(10);
const LONGEST_JOB_BACKOFF: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Owed {
    pub(crate) starts: u32,
    pub(crate) deletions: u32,
}

#[derive(Debug, Clone, Copy, Default)]
struct Pods {
    /// Neither terminating nor terminated.
    active: u32,
    not_terminated: u32,
    all: u32,
}

/// The pods that were made from one template.
#[derive(Debug)]
struct Revision {
    name: String,
    /// The template's digest, which is learnt when another template takes its place.
    template: Option<u64>,
    pods: Pods,
}

/// One workload's spec and pods.
#[derive(Debug, Default)]
pub(crate) struct Backlog {
    /// `None` for a bare pod, and for an owner whose spec is not watched.
    pub(crate) wanted: Option<u32>,
    pub(crate) spec: WorkloadSpec,
    /// Whether it has been told to go. Each of its pods is then due to go too.
    pub(crate) is_deleted: bool,
    /// The oldest comes first.
    revisions: Vec<Revision>,
    ready: u32,
    /// The Ready pods that wait out `minReadySeconds`, with when each becomes available.
    maturing: VecDeque<(Moment, String)>,
    succeeded: u32,
    failures_in_a_row: u32,
    retry_at: Moment,
}

impl Backlog {
    pub(crate) fn set_spec(&mut self, spec: &WorkloadSpec) {
        let earlier = Some(self.spec.template).filter(|&it| it != 0 && it != spec.template);
        if earlier.is_some() && self.revisions.iter().all(|it| it.template != earlier) {
            let mut unnamed = self.revisions.iter_mut().filter(|it| it.template.is_none());
            if let Some(revision) = unnamed.find(|it| it.pods.active > 0) {
                revision.template = earlier;
            }
        }
        if self.spec.is_deleted && !spec.is_deleted {
            (self.succeeded, self.failures_in_a_row, self.retry_at) = Default::default();
        }
        if self.spec.is_deleted != spec.is_deleted {
            self.is_deleted = spec.is_deleted;
        }
        self.spec.clone_from(spec);
    }

    /// Follows one pod. `None` stands for before it came, and for after it went.
    pub(crate) fn follow(&mut self, before: Option<&PodState>, now: Option<&PodState>, at: Moment) {
        let is_active = |pod: Option<&PodState>| pod.is_some_and(PodState::is_replica);
        if self.spec.job.is_some() && is_active(before) && !is_active(now) {
            self.end_job_pod(now.is_some_and(|it| it.phase == PodPhase::Succeeded), at);
        }
        before.into_iter().for_each(|pod| self.count(pod, -1));
        now.into_iter().for_each(|pod| self.count(pod, 1));

        while self.maturing.pop_front_if(|(available, _)| *available <= at).is_some() {}
        let [was_ready, is_ready] =
            [before, now].map(|pod| pod.filter(|it| it.ready && it.is_replica()));
        match (was_ready, is_ready) {
            (None, Some(pod)) if self.spec.min_ready_seconds > 0 => {
                self.maturing.push_back((at.plus(self.min_ready()), pod.uid.clone()));
            }
            (Some(pod), None) => self.maturing.retain(|(_, uid)| *uid != pod.uid),
            _ => {}
        }
    }

    pub(crate) fn min_ready(&self) -> Duration {
        Duration::from_secs(self.spec.min_ready_seconds.into())
    }

    fn end_job_pod(&mut self, has_succeeded: bool, at: Moment) {
        let was_wanted = Some(self.pods(|_| true).active) <= self.wanted;
        if has_succeeded {
            self.succeeded += 1;
            self.failures_in_a_row = 0;
        } else if was_wanted {
            let backoff = JOB_BACKOFF * (1 << self.failures_in_a_row.min(6));
            self.retry_at = at.plus(backoff.min(LONGEST_JOB_BACKOFF));
            self.failures_in_a_row += 1;
        }
    }

    fn count(&mut self, pod: &PodState, sign: i32) {
        let add = |count: &mut u32, applies: bool| {
            *count = count.saturating_add_signed(sign * i32::from(applies));
        };
        let index = self.revisions.iter().rposition(|it| it.name == pod.revision);
        let revision = match index {
            Some(index) => &mut self.revisions[index],
            None => self.revisions.push_mut(Revision {
                name: pod.revision.clone(),
                template: None,
                pods: Pods::default(),
            }),
        };
        add(&mut revision.pods.active, pod.is_replica());
        add(&mut revision.pods.not_terminated, !pod.phase.is_terminal());
        add(&mut revision.pods.all, true);
        add(&mut self.ready, pod.ready && pod.is_replica());
    }

    fn pods(&self, is_chosen: impl Fn(&Revision) -> bool) -> Pods {
        let chosen = self.revisions.iter().filter(|it| is_chosen(it));
        chosen.fold(Pods::default(), |sum, Revision { pods, .. }| Pods {
            active: sum.active + pods.active,
            not_terminated: sum.not_terminated + pods.not_terminated,
            all: sum.all + pods.all,
        })
    }

    fn outdated(&self) -> Pods {
        self.pods(|it| it.template.is_some_and(|it| it != self.spec.template))
    }

    /// The pods that keep the controller from making others in their place.
    fn in_the_way(&self, pods: Pods) -> u32 {
        match self.spec.replaces_when {
            Replacement::Terminating => pods.active,
            Replacement::Terminated => pods.not_terminated,
            Replacement::Gone => pods.all,
        }
    }

    pub(crate) fn owed(&self, now: Moment) -> Owed {
        let spec = &self.spec;
        let wanted = match self.wanted {
            Some(wanted) if !self.is_deleted && !spec.has_no_replica_set => wanted,
            _ => return Owed::default(),
        };
        let (all, outdated) = (self.pods(|_| true), self.outdated());
        let missing = |wanted: u32| wanted.saturating_sub(self.in_the_way(all));
        let surplus =
            |most: u32| if spec.keeps_surplus { 0 } else { all.active.saturating_sub(most) };

        if let Some(job) = spec.job {
            let left = match job.completions {
                _ if now < self.retry_at => 0,
                Some(completions) => completions.saturating_sub(self.succeeded),
                None if self.succeeded > 0 => 0,
                None => wanted,
            };
            return Owed { starts: missing(wanted.min(left)), deletions: surplus(wanted) };
        }
        match spec.strategy {
            _ if spec.is_paused && outdated.active > 0 => {
                Owed { starts: missing(wanted), deletions: 0 }
            }
            Strategy::Recreate if !spec.is_paused && outdated.not_terminated > 0 => {
                Owed { starts: 0, deletions: outdated.active }
            }
            Strategy::RollingUpdate { surge, unavailable, partition } if outdated.active > 0 => {
                let most = wanted.saturating_add(surge);
                let spare = self.available(now).saturating_sub(wanted.saturating_sub(unavailable));
                let deletions =
                    spare.min(outdated.active.saturating_sub(partition)).max(surplus(most));
                // A Deployment scales its new ReplicaSet up as soon as it has scaled the old one down.
                let room = match spec.replaces_when {
                    Replacement::Terminating => missing(most.saturating_add(deletions)),
                    Replacement::Terminated | Replacement::Gone => missing(most),
                };
                let updated = self.in_the_way(all) - self.in_the_way(outdated);
                Owed { starts: room.min(wanted.saturating_sub(updated)), deletions }
            }
            _ => Owed { starts: missing(wanted), deletions: surplus(wanted) },
        }
    }

    /// What is owed now, and what will fall due with no new cause: the rest of a rollout, and the
    /// successors of pods that are terminating.
    pub(crate) fn outstanding(&self, now: Moment) -> Owed {
        let (owed, spec) = (self.owed(now), &self.spec);
        let wanted = match self.wanted {
            Some(wanted) if !self.is_deleted && !spec.has_no_replica_set && spec.job.is_none() => {
                wanted
            }
            _ => return owed,
        };
        let outdated = self.outdated().active;
        let to_replace = match spec.strategy {
            _ if spec.is_paused => 0,
            Strategy::OnDelete => 0,
            Strategy::Recreate => outdated,
            Strategy::RollingUpdate { partition, .. } => outdated.saturating_sub(partition),
        };
        let staying = self.pods(|_| true).active - to_replace;
        Owed {
            starts: owed.starts.max(wanted.saturating_sub(staying)),
            deletions: owed.deletions.max(to_replace),
        }
    }

    fn available(&self, now: Moment) -> u32 {
        let matured = self.maturing.partition_point(|(available, _)| *available <= now);
        self.ready.saturating_sub((self.maturing.len() - matured) as u32)
    }

    /// When more falls due though nothing happens.
    pub(crate) fn next_due(&self, now: Moment) -> Option<Moment> {
        let matured = self.maturing.partition_point(|(available, _)| *available <= now);
        let times = self.maturing.get(matured).map(|it| it.0).into_iter().chain([self.retry_at]);
        times.filter(|&time| time > now).min()
    }
}
