//! Matches pods to what caused them.
//!
//! Pods carry no request id, so each workload keeps a queue of the starts that it owes, and one of
//! the deletions. The k-th pod to be created, or marked for deletion, takes the k-th place.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    time::Duration,
};

use super::{Cause, Journey, specs, specs::Spec};
use crate::{
    history::{Backlog, Event, Moment, Owed, PodPhase, PodState, Record, Verb},
    plan::Target,
    scenario::{
        Owner, Scenario,
        legs::{ASKED, BOUND, CREATED, GONE, MARKED, READY, RUNNING, Route},
    },
};

/// How far the watch of pods can be ahead of that of their owners.
const WATCH_SKEW: Duration = Duration::from_secs(1);
/// A pod that had less time than this before its Job's deadline was only unlucky.
const FAIR_CHANCE: Duration = Duration::from_secs(5);
/// How many owed pods are followed beyond those that the history has records of. It bounds the
/// memory that one wild number of replicas can take.
const MOST_OWED: usize = 200_000;

/// When, and how that is known.
type Due = (Moment, Cause);

#[derive(Default)]
struct Workload<'h> {
    backlog: Backlog,
    /// The journeys that no pod has taken up, by route.
    owed: [VecDeque<usize>; 2],
    /// Counts that the runner asked for and the watch has yet to echo.
    unechoed: VecDeque<u32>,
    /// The journeys that began while none was owed. A spec may yet show that they were.
    unexplained: Vec<usize>,
    pods: BTreeSet<&'h str>,
    /// When its spec last changed.
    changed: Moment,
    /// By route, how many journeys were sure to fall due when the last step ended.
    promised: [u32; 2],
    /// For a Job: when it was seen to be past its deadline.
    expired: Option<Moment>,
    deleted: Option<Due>,
    /// For an owner that is not watched: what last gave it cause to make a pod, and whether it
    /// has made one since.
    prompted: Option<(Moment, bool)>,
    /// For a bare pod: when a step was due to create it.
    applied: Option<Moment>,
}

struct Pod<'h> {
    state: &'h PodState,
    start: usize,
    deletion: Option<usize>,
}

#[derive(Default)]
struct Tracer<'h> {
    journeys: Vec<Journey<'h>>,
    room: usize,
    /// The journeys that only a count of pods made look owed.
    inferred: HashSet<usize>,
    workloads: HashMap<&'h str, Workload<'h>>,
    /// Those whose spec the history has at any time.
    watched: HashSet<&'h str>,
    by_namespace: HashMap<&'h str, Vec<&'h str>>,
    terminating: HashMap<&'h str, Due>,
    pods: HashMap<&'h str, Pod<'h>>,
    /// Each node's labels and taints, with when they last changed.
    nodes: HashMap<&'h str, (u64, Moment)>,
    timers: BTreeSet<(Moment, &'h str)>,
    /// By pod, or by workload for the pods that were never made.
    obstacles: HashMap<&'h str, &'h str>,
    has_ended: bool,
}

/// Also returns whether more pods were owed than can be followed.
pub(super) fn trace<'h>(scenario: &'h Scenario, records: &'h [Record]) -> (Vec<Journey<'h>>, bool) {
    let specs = specs::by_record(scenario, records);
    let watched = records.iter().filter_map(|record| match &record.event {
        Event::SpecSeen { workload, .. } => Some(workload.as_str()),
        _ => None,
    });
    let owners =
        HashSet::<&str>::from_iter(records.iter().filter_map(|record| match &record.event {
            Event::PodSeen(pod) => Some(pod.workload.as_str()),
            _ => None,
        }));
    // A step can write a million objects that have nothing to do with pods.
    let bears_on_pods = |name: &str| {
        let owner = Owner::of(name);
        owner.is_watched()
            || ["namespace", "cronjob"].contains(&owner.kind)
            || owners.contains(name)
    };
    let room = records.len() * 4 + MOST_OWED;
    let mut tracer = Tracer { watched: watched.collect(), room, ..Tracer::default() };
    let mut awaited = HashMap::new();
    for (index, &Record { at, ref event }) in records.iter().enumerate() {
        while let Some(&(due, workload)) = tracer.timers.first().filter(|it| it.0 <= at) {
            tracer.timers.pop_first();
            tracer.balance(workload, due, (due, Cause::Watched), true);
        }
        let spec = specs.get(&index).copied();
        match event {
            Event::ScaleRequested { workload, to, due } => tracer.scale(workload, *to, at, *due),
            Event::SpecSeen { workload, .. } => {
                tracer.set_spec(workload, spec.unwrap_or_default(), at, (at, Cause::Watched));
            }
            Event::ObjectRequested { object, due, verb, .. }
                if bears_on_pods(scenario.workload_named(object)) =>
            {
                let workload = scenario.workload_named(object);
                tracer.request(workload, *verb, at, *due);
                if let Some(spec) = spec {
                    tracer.set_spec(workload, spec, at, (*due, Cause::Request));
                }
            }
            Event::NamespaceSeen { name, is_terminating: true } => {
                tracer.delete_namespace(name, at, (at, Cause::Watched));
            }
            Event::NamespaceSeen { name, .. } => _ = tracer.terminating.remove(name.as_str()),
            Event::NodeSeen(node) => {
                let known = tracer.nodes.entry(&node.name).or_insert((node.placement, at));
                if known.0 != node.placement {
                    *known = (node.placement, at);
                }
            }
            Event::PodDeleteRequested { uid, due, .. } => tracer.doom(uid, (*due, Cause::Request)),
            Event::PodSeen(state) => tracer.see(at, state),
            Event::PodGone { uid } => tracer.remove(at, uid),
            Event::OpStarted(start) => awaited
                .extend(start.target.as_ref().and_then(Target::workload).map(|it| (start.op, it))),
            Event::OpEnded { op, timed_out } => {
                if let Some(workload) = awaited.remove(op)
                    && *timed_out
                {
                    tracer.give_up([workload].into());
                }
            }
            Event::GaveUp(workloads) => tracer.give_up(workloads.iter().map(|it| &**it).collect()),
            Event::AwaitingPods { is_end: true } => tracer.end(at),
            Event::Obstacle { workload, pod, message } => {
                tracer.obstacles.insert(pod.as_ref().unwrap_or(workload), message);
            }
            _ => {}
        }
    }
    let is_full = tracer.journeys.len() >= room;
    (tracer.finish(records.last().map(|it| it.at).unwrap_or_default()), is_full)
}

impl<'h> Tracer<'h> {
    fn finish(mut self, end: Moment) -> Vec<Journey<'h>> {
        let mut have_started = HashSet::new();
        for journey in &mut self.journeys {
            let workload = self.workloads.entry(journey.workload).or_default();
            let promised = &mut workload.promised[journey.route as usize];
            if journey.is_too_late && journey.withdrawn.is_none() && *promised > 0 {
                *promised -= 1;
                journey.is_too_late = false;
            }
            // A Job that gives up on its pods has not scaled them away.
            if let Some(expired) = workload.expired.filter(|_| journey.route == Route::Startup) {
                if journey.is_finished() {
                    have_started.insert(journey.workload);
                }
                journey.overdue |= journey.withdrawn.is_some_and(|at| {
                    let had_its_chance = at.since(journey.asked()) >= FAIR_CHANCE
                        || !have_started.contains(journey.workload);
                    had_its_chance && expired.since(at) < FAIR_CHANCE
                });
            }
            journey.is_too_late &= journey.is_under_way();
            if journey.is_too_late {
                journey.withdrawn = Some(end);
            }
            if !journey.is_finished() && journey.route == Route::Startup {
                let key = journey.pod.map_or(journey.workload, |pod| &pod.uid);
                journey.obstacle = self.obstacles.get(key).copied();
            }
        }
        // What looked owed only until the other watch caught up never was.
        let is_real = |(index, it): &(usize, Journey<'_>)| {
            let is_brief =
                |at: Moment| it.cause == Cause::Direct || at.since(it.asked()) < WATCH_SKEW;
            !(self.inferred.contains(index)
                && it.pod.is_none()
                && it.withdrawn.is_some_and(is_brief))
        };
        let journeys = std::mem::take(&mut self.journeys).into_iter().enumerate();
        journeys.filter(is_real).map(|(_, journey)| journey).collect()
    }

    fn workload(&mut self, name: &'h str) -> &mut Workload<'h> {
        self.workloads.entry(name).or_insert_with(|| {
            self.by_namespace.entry(Owner::of(name).namespace).or_default().push(name);
            Workload::default()
        })
    }

    fn begin(&mut self, route: Route, workload: &'h str, (at, cause): Due) -> usize {
        let journey = Journey::new(route, workload, at, cause);
        self.journeys.push(Journey { is_too_late: self.has_ended, ..journey });
        self.journeys.len() - 1
    }

    fn end(&mut self, at: Moment) {
        self.has_ended = true;
        for Workload { backlog, promised, .. } in self.workloads.values_mut() {
            let (all, due) = (backlog.outstanding(at), backlog.owed(at));
            promised[Route::Startup as usize] = all.starts - due.starts;
            promised[Route::Deletion as usize] = all.deletions - due.deletions;
        }
    }

    fn give_up(&mut self, workloads: HashSet<&str>) {
        for journey in &mut self.journeys {
            journey.overdue |= workloads.contains(journey.workload) && journey.is_under_way();
        }
    }

    fn scale(&mut self, name: &'h str, to: u32, at: Moment, due: Moment) {
        let workload = self.workload(name);
        if workload.backlog.wanted.unwrap_or(0) != to {
            workload.unechoed.push_back(to);
        }
        workload.backlog.wanted = Some(to);
        self.balance(name, at, (due, Cause::Request), false);
    }

    fn set_spec(&mut self, name: &'h str, (replicas, spec): Spec<'h>, at: Moment, due: Due) {
        let workload = self.workload(name);
        let backlog = &mut workload.backlog;
        // A step's write is ahead of the watch.
        if spec.is_some_and(|it| !it.is_deleted && it.version < backlog.spec.version) {
            return;
        }
        let before = backlog.wanted.unwrap_or(0);
        if let Some(echoed) = workload.unechoed.iter().position(|&asked| asked == replicas) {
            workload.unechoed.drain(..=echoed);
        } else if workload.unechoed.is_empty() {
            backlog.wanted = Some(replicas);
        }
        // Otherwise a controller's change came just before ours, which overwrites it.
        if let Some(spec) = spec {
            if spec.template != backlog.spec.template {
                workload.changed = at;
            }
            if spec.job.is_some_and(|it| it.is_past_deadline) {
                workload.expired.get_or_insert(at);
            }
            backlog.set_spec(spec);
        }
        if !backlog.is_deleted {
            workload.deleted = None;
        }
        let (is_deleted, after) = (backlog.is_deleted, backlog.wanted.unwrap_or(0));

        // The watch of pods may have shown the effect first.
        let route = if after > before { Route::Startup } else { Route::Deletion };
        let unexplained = std::mem::take(&mut workload.unexplained).into_iter().rev();
        for index in unexplained.take(after.abs_diff(before) as usize) {
            let journey = &mut self.journeys[index];
            if journey.route == route && at.since(journey.asked()) < WATCH_SKEW {
                journey.cause = Cause::Watched;
            }
        }
        if is_deleted {
            self.delete(name, at, due);
        }
        self.balance(name, at, due, false);
    }

    fn request(&mut self, object: &'h str, verb: Option<Verb>, at: Moment, due: Moment) {
        let Owner { kind, name, .. } = Owner::of(object);
        match (verb, kind) {
            (Some(Verb::Delete), "namespace") => {
                self.delete_namespace(name, at, (due, Cause::Request));
            }
            (Some(Verb::Delete), _) => self.delete(object, at, (due, Cause::Request)),
            _ => {
                let workload = self.workload(object);
                workload.prompt(due);
                if verb == Some(Verb::Apply) {
                    (workload.deleted, workload.backlog.is_deleted) = (None, false);
                    workload.applied = (kind == "pod" && workload.pods.is_empty()).then_some(due);
                }
            }
        }
    }

    fn delete_namespace(&mut self, name: &'h str, at: Moment, due: Due) {
        self.terminating.entry(name).or_insert(due);
        for workload in self.by_namespace.get(name).cloned().unwrap_or_default() {
            self.doom_all(workload, at, due);
        }
    }

    fn delete(&mut self, name: &'h str, at: Moment, due: Due) {
        let workload = self.workload(name);
        workload.backlog.is_deleted = true;
        if workload.deleted.is_none() {
            workload.deleted = Some(due);
            self.doom_all(name, at, due);
        }
    }

    fn doom_all(&mut self, name: &'h str, at: Moment, due: Due) {
        for uid in self.workload(name).pods.clone() {
            let pod = &self.pods[uid];
            // A deletion that was owed already keeps its earlier start.
            if pod.deletion.is_none() && pod.state.is_replica() {
                let state = pod.state;
                if let Some(owed) = self.workload(name).owed[Route::Deletion as usize].pop_front() {
                    self.journeys[owed].pod = Some(state);
                    self.pods.entry(uid).and_modify(|pod| pod.deletion = Some(owed));
                }
            }
            self.doom(uid, due);
        }
        self.balance(name, at, due, false);
    }

    /// Starts the clock of a pod's deletion, unless it runs already.
    fn doom(&mut self, uid: &str, due: Due) {
        let Some(state) = self.pods.get(uid).filter(|it| it.deletion.is_none()).map(|it| it.state)
        else {
            return;
        };
        let deletion = self.begin(Route::Deletion, &state.workload, due);
        self.journeys[deletion].pod = Some(state);
        self.pods.entry(&state.uid).and_modify(|pod| pod.deletion = Some(deletion));
    }

    /// Since when the pods of `name` are due to go with their owner or their namespace.
    fn doomed_since(&self, name: &str) -> Option<Due> {
        let deleted = self.workloads.get(name).and_then(|it| it.deleted);
        deleted.or_else(|| self.terminating.get(Owner::of(name).namespace).copied())
    }

    /// Makes each queue as long as what the controller owes.
    fn balance(&mut self, name: &'h str, at: Moment, due: Due, is_inferred: bool) {
        let is_going = self.doomed_since(name).is_some();
        let backlog = &self.workload(name).backlog;
        let owed = if is_going { Owed::default() } else { backlog.owed(at) };
        let next_due = backlog.next_due(at);
        self.timers.extend(next_due.map(|time| (time, name)));

        for (route, length) in [(Route::Startup, owed.starts), (Route::Deletion, owed.deletions)] {
            let mut queue = std::mem::take(&mut self.workload(name).owed[route as usize]);
            for index in queue.drain(queue.len().min(length as usize)..) {
                self.journeys[index].withdrawn = Some(at);
            }
            while queue.len() < length as usize && self.journeys.len() < self.room {
                let index = self.begin(route, name, due);
                queue.push_back(index);
                self.inferred.extend(is_inferred.then_some(index));
            }
            self.workload(name).owed[route as usize] = queue;
        }
    }

    /// The oldest journey owed on `route`, or else one that starts now.
    fn take_up(&mut self, route: Route, name: &'h str, at: Moment) -> usize {
        let is_watched = self.watched.contains(name);
        let workload = self.workload(name);
        if let Some(index) = workload.owed[route as usize].pop_front() {
            if self.journeys[index].cause == Cause::Direct {
                self.journeys[index].marks[ASKED] = Some(at);
            }
            return index;
        }
        let due = match (route, workload.applied.take()) {
            (Route::Startup, Some(due)) => (due, Cause::Request),
            (Route::Startup, None) if !is_watched && Owner::of(name).kind != "pod" => {
                workload.prompted.iter_mut().for_each(|(_, is_answered)| *is_answered = true);
                (at, Cause::Unknown(workload.prompted.map(|(since, _)| since)))
            }
            _ => (at, Cause::Direct),
        };
        let index = self.begin(route, name, due);
        if is_watched {
            self.workload(name).unexplained.push(index);
        }
        index
    }

    fn see(&mut self, at: Moment, state: &'h PodState) {
        let (name, uid) = (state.workload.as_str(), state.uid.as_str());
        let before = self.pods.get(uid).map(|pod| pod.state);
        let mut pod = match self.pods.remove(uid) {
            Some(pod) => Pod { state, ..pod },
            None => Pod { state, start: self.take_up(Route::Startup, name, at), deletion: None },
        };
        let moved = before.filter(|it| it.workload != name);
        if let Some(earlier) = moved {
            // It was adopted, or orphaned and so spared.
            let spared = pod.deletion.take_if(|_| !state.deleting);
            spared.into_iter().for_each(|index| self.journeys[index].withdrawn = Some(at));
            self.count(&earlier.workload, before, None, at);
        }

        self.advance(pod.start, state, at);
        if state.deleting {
            self.mark(at, &mut pod, before.is_none_or(PodState::is_replica));
        }
        self.pods.insert(uid, pod);
        self.count(name, before.filter(|_| moved.is_none()), Some(state), at);
        if let Some((since, cause)) = self.doomed_since(name).filter(|_| before.is_none()) {
            self.doom(uid, (since.max(at), cause));
        }
    }

    fn advance(&mut self, start: usize, state: &'h PodState, at: Moment) {
        let start = &mut self.journeys[start];
        if !start.is_under_way() {
            return;
        }
        start.pod = Some(state);
        start.had_no_node = state.unschedulable.as_deref().or(start.had_no_node);
        // A DaemonSet counts a node only after it has made the pod, which was due with the node.
        if start.cause == Cause::Direct
            && let Some(&(_, changed)) = state.node.as_deref().and_then(|it| self.nodes.get(it))
            && let Some(owner) = self.workloads.get(start.workload)
            && owner.backlog.spec.keeps_surplus
            && (owner.changed..=start.asked()).contains(&changed)
        {
            start.reach(CREATED, start.asked());
            (start.marks[ASKED], start.cause) = (Some(changed), Cause::Watched);
        }
        let reached = [
            (CREATED, true),
            (BOUND, state.node.is_some()),
            (RUNNING, state.phase == PodPhase::Running),
            // A pod can do its work between two looks, and never be seen Ready.
            (READY, state.ready || state.phase == PodPhase::Succeeded),
        ];
        if let Some(&(mark, _)) = reached.iter().rfind(|(_, reached)| *reached) {
            start.reach(mark, at);
        }
    }

    fn remove(&mut self, at: Moment, uid: &str) {
        let Some(mut pod) = self.pods.remove(uid) else { return };
        let was_replica = pod.state.is_replica();
        let deletion = self.mark(at, &mut pod, was_replica);
        self.journeys[deletion].reach(GONE, at);
        self.count(&pod.state.workload, Some(pod.state), None, at);
    }

    fn mark(&mut self, at: Moment, pod: &mut Pod<'h>, was_replica: bool) -> usize {
        let name = pod.state.workload.as_str();
        let deletion = *pod.deletion.get_or_insert_with(|| match was_replica {
            true => self.take_up(Route::Deletion, name, at),
            false => self.begin(Route::Deletion, name, (at, Cause::Direct)),
        });
        self.journeys[deletion].pod = Some(pod.state);
        self.journeys[deletion].reach(MARKED, at);
        // A pod that had already failed was not scaled away: it never started.
        let start = &mut self.journeys[pod.start];
        if was_replica && start.is_under_way() {
            start.withdrawn = Some(at);
        }
        deletion
    }

    /// Counts a change of one pod, and what falls due with it.
    fn count(
        &mut self,
        name: &'h str,
        before: Option<&'h PodState>,
        now: Option<&'h PodState>,
        at: Moment,
    ) {
        let workload = self.workload(name);
        workload.backlog.follow(before, now, at);
        match (before, now) {
            (None, Some(pod)) => _ = workload.pods.insert(&pod.uid),
            (Some(pod), None) => _ = workload.pods.remove(pod.uid.as_str()),
            _ => {}
        }
        if before.is_some_and(PodState::is_replica) && !now.is_some_and(PodState::is_replica) {
            workload.prompt(at);
        }
        // A pod too many is a sign of a spec that is yet to be seen, and no cause of a deletion.
        let cause = if before.is_none() { Cause::Direct } else { Cause::Watched };
        self.balance(name, at, (at, cause), true);
    }
}

impl Workload<'_> {
    /// The earliest cause that no pod has followed is kept.
    fn prompt(&mut self, at: Moment) {
        if self.prompted.is_none_or(|(_, is_answered)| is_answered) {
            self.prompted = Some((at, false));
        }
    }
}
