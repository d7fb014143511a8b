//! Sets each decision of an HPA beside the counts that were open to it.
//!
//! We cannot know which state of the pods the controller's cache held, nor its exact time. So each
//! step here yields a set: all that a state seen within two syncs allows.

use std::{collections::BTreeSet, time::Duration};

use super::{Course, Rescale, formula::Census, limits::limited, pods::Pods};
use crate::history::autoscaling::SHORTEST_SYNC;
use crate::{
    history::{
        Moment,
        autoscaling::{Metric, Rules, Scaling},
    },
    measure::{Gaps, Measurements},
};

const NUDGES: [f64; 3] = [1.0 - 1e-12, 1.0, 1.0 + 1e-12];

/// A change of the count, or a sync that left it alone.
pub(crate) struct Decision {
    pub(crate) at: Moment,
    pub(crate) from: u32,
    pub(crate) to: u32,
    pub(crate) allowed: BTreeSet<u32>,
    /// What the samples said. `None` if no metric gave an answer.
    pub(crate) grounds: Option<String>,
}

/// `None` stands for a sync that fails, and so changes and remembers nothing.
type Proposals = BTreeSet<Option<u32>>;

struct Sync<'h> {
    at: Moment,
    /// Each spec that it may have gone by, with what each of its metrics may have come to.
    views: Vec<(&'h Rules, Vec<BTreeSet<Census>>)>,
    /// What it may have left for later syncs to remember.
    remembered: Proposals,
    /// The same, if we saw the count that it started from very late.
    remembered_at_most: Proposals,
}

struct Judge<'c, 'h> {
    course: &'c Course<'h>,
    gaps: &'c Gaps,
    syncs: Vec<Sync<'h>>,
}

pub(crate) fn decisions<'h>(measured: &Measurements<'h>, course: &Course<'h>) -> Vec<Decision> {
    let mut judge = Judge { course, gaps: &measured.gaps, syncs: Vec::new() };
    let mut pods = Pods::new(course.workload, &measured.history.records);
    for &(at, _) in &course.reads {
        if judge.syncs.last().is_none_or(|last| judge.begins_a_sync(at, last.at)) {
            pods.advance(at.minus(judge.two_syncs()));
            judge.syncs.push(judge.sync(at, &pods));
        }
    }
    let changes = course.rescales.iter().filter(|it| it.is_by_hpa).map(|it| judge.change(it));
    let rests = (0..judge.syncs.len()).filter_map(|index| judge.rest(index, measured.end));
    let mut decisions = Vec::from_iter(changes.chain(rests));
    decisions.sort_by_key(|decision| decision.at);
    decisions
}

impl<'h> Judge<'_, 'h> {
    fn two_syncs(&self) -> Duration {
        self.course.settings.period * 2
    }

    /// A sync reads once for each metric. From Kubernetes 1.37, a change of the spec brings the next one at once.
    fn begins_a_sync(&self, read: Moment, last_sync: Moment) -> bool {
        let settings = self.course.settings;
        read.since(last_sync) >= settings.period / 2
            || (read.since(last_sync) >= SHORTEST_SYNC
                && self.course.rules_in(last_sync..read.plus(settings.slack())).len() > 1)
    }

    fn sync(&self, at: Moment, pods: &Pods<'h>) -> Sync<'h> {
        let (course, settings) = (self.course, self.course.settings);
        let time = at.minus(self.two_syncs())..self.gaps.latest(at.plus(settings.slack()));
        let pods = pods.before_decision(
            course.rescales_in(at..time.end).iter().find(|it| it.is_by_hpa).map(|it| it.at),
        );
        let censuses = |metric: &Metric| {
            let reads_in = |from: Moment, to: Moment| {
                let later = &course.reads[course.reads.partition_point(|read| read.0 < from)..];
                later
                    .iter()
                    .take_while(move |read| read.0 < to)
                    .filter(|read| read.1.source == metric.source)
            };
            let mut reads = Vec::from_iter(reads_in(at, at.plus(settings.period / 2)));
            if reads.is_empty() {
                // A slow sync looks like two, each with some of the reads.
                reads.extend(reads_in(time.start, at.plus(self.two_syncs())));
            }
            reads
                .into_iter()
                .flat_map(|&read| pods.censuses(time.clone(), metric, read, settings))
                .collect()
        };
        let views = course
            .rules_in(time.clone())
            .into_iter()
            .map(|rules| (rules, rules.metrics.iter().map(censuses).collect()));
        let mut sync = Sync {
            at,
            views: views.collect(),
            remembered: Proposals::new(),
            remembered_at_most: Proposals::new(),
        };
        let from_counts_until = |end: Moment| {
            let start = at.minus(settings.slack());
            let counts = course
                .rescales_in(start..end)
                .iter()
                .map(|it| it.to)
                .chain([course.replicas_at(start)]);
            counts
                .flat_map(|current| {
                    sync.views.iter().flat_map(move |view| self.proposals(view, current))
                })
                .collect()
        };
        (sync.remembered, sync.remembered_at_most) =
            (from_counts_until(self.gaps.latest(at)), from_counts_until(at.plus(self.two_syncs())));
        sync
    }

    /// The neediest metric decides. While one gives no answer, the others may only scale up.
    fn proposals(
        &self,
        (rules, censuses): &(&Rules, Vec<BTreeSet<Census>>),
        current: u32,
    ) -> Proposals {
        let tolerance = |scaling: Option<&Scaling>| {
            let own = scaling.and_then(|it| it.tolerance.as_ref());
            own.map_or(self.course.settings.tolerance, |it| it.nanos() as f64 / 1e9)
        };
        let behavior = rules.behavior.as_ref();
        let tolerated = 1.0 - tolerance(behavior.map(|it| &it.scale_down))
            ..=1.0 + tolerance(behavior.map(|it| &it.scale_up));
        let mut outcomes = BTreeSet::from([(None, false)]);
        for (metric, censuses) in rules.metrics.iter().zip(censuses) {
            let mut own = Proposals::from_iter(censuses.iter().flat_map(|it| {
                NUDGES.map(|nudge| it.proposal(metric, current, &tolerated, nudge))
            }));
            own.extend(own.is_empty().then_some(None));
            outcomes = outcomes
                .iter()
                .flat_map(|&(most, has_failure)| {
                    own.iter().map(move |&it| (it.max(most), has_failure || it.is_none()))
                })
                .collect();
        }
        outcomes
            .into_iter()
            .map(|(most, has_failure)| most.filter(|&most| !has_failure || most >= current))
            .collect()
    }

    /// The counts that `proposal` may become, held towards `current` by the earlier proposals.
    fn stabilized(
        &self,
        index: usize,
        rules: &Rules,
        current: u32,
        proposal: u32,
    ) -> BTreeSet<u32> {
        let (course, at) = (self.course, self.syncs[index].at);
        let is_up = rules.behavior.is_some() && proposal > current;
        let seconds = rules.behavior.as_ref().and_then(
            |it| if is_up { &it.scale_up } else { &it.scale_down }.stabilization_window_seconds,
        );
        let window = seconds.map_or(course.settings.downscale_window, Duration::from_secs);
        let holding = |a: u32, b: u32| if is_up { a.min(b) } else { a.max(b) };
        let began = at.minus(window);
        let earliest = if window.is_zero() { at } else { began.minus(course.settings.slack()) };
        let latest = began.plus(course.settings.slack()).max(course.unchanged_since(at));

        let (mut possible, mut certain) = (BTreeSet::from([proposal]), proposal);
        for sync in self.syncs[..index].iter().rev().take_while(|sync| sync.at >= earliest) {
            possible.extend(sync.remembered.iter().flatten());
            let all = &sync.remembered_at_most;
            let mildest = if is_up { all.last() } else { all.first() }.copied().flatten();
            if let Some(count) = mildest.filter(|_| sync.at > latest && !all.contains(&None)) {
                certain = holding(certain, count);
            }
        }
        // Its first sync remembers the count that it found.
        let mut firsts = self.syncs[..=index]
            .iter()
            .rev()
            .take_while(|sync| sync.at >= earliest)
            .map(|sync| sync.at);
        let is_first = |&time: &Moment| {
            time == self.syncs[0].at || course.state_at(time.minus(self.two_syncs())).is_none()
        };
        if let Some(first) = firsts.find(is_first).filter(|_| !window.is_zero()) {
            possible.extend([
                course.replicas_at(first),
                course.replicas_at(course.unchanged_since(first)),
            ]);
        }
        let held = possible.into_iter().map(|count| holding(certain, count));
        match rules.behavior {
            Some(_) => held
                .map(|count| count.clamp(proposal.min(current), proposal.max(current)))
                .collect(),
            None => held.collect(),
        }
    }

    fn allowed(&self, index: usize, current: u32) -> BTreeSet<u32> {
        let (sync, mut allowed) = (&self.syncs[index], BTreeSet::new());
        for view @ (rules, _) in &sync.views {
            for proposal in self.proposals(view, current) {
                let Some(proposal) = proposal else {
                    allowed.insert(current);
                    continue;
                };
                for wanted in self.stabilized(index, rules, current, proposal) {
                    allowed.extend(limited(self.course, rules, sync.at, current, wanted));
                }
            }
        }
        allowed
    }

    fn grounds(&self, index: usize) -> Option<String> {
        let sync = &self.syncs[index];
        let (rules, censuses) =
            sync.views.last().filter(|_| sync.remembered.iter().any(Option::is_some))?;
        let each = rules
            .metrics
            .iter()
            .zip(censuses)
            .filter_map(|(metric, all)| Some(all.last()?.describe(metric)));
        Some(Vec::from_iter(each).join("; "))
    }

    fn change(&self, &Rescale { at, from, to, .. }: &Rescale) -> Decision {
        let since = self.gaps.earliest(at).minus(self.two_syncs());
        let recent = self.syncs.partition_point(|sync| sync.at < since)
            ..self.syncs.partition_point(|sync| sync.at <= at);
        let mut allowed =
            BTreeSet::from_iter(recent.clone().flat_map(|index| self.allowed(index, from)));
        // A count that is out of bounds is mended with no look at the metrics.
        let bounded = self
            .course
            .rules_in(since..at.plus(self.course.settings.slack()))
            .into_iter()
            .map(|rules| from.max(rules.min).min(rules.max));
        allowed.extend(bounded.filter(|&count| count != from));
        Decision {
            at,
            from,
            to,
            allowed,
            grounds: recent.last().and_then(|index| self.grounds(index)),
        }
    }

    /// `None` if a change is so near that it may be this sync's, or the history ends before one is due.
    fn rest(&self, index: usize, end: Moment) -> Option<Decision> {
        let (course, at) = (self.course, self.syncs[index].at);
        let (count, due) = (course.replicas_at(at), self.gaps.latest(at.plus(self.two_syncs())));
        let allowed = self.allowed(index, count);
        (course.rescales_in(at..due).is_empty()
            && !allowed.is_empty()
            && (due <= end || allowed.contains(&count)))
        .then(|| Decision { at, from: count, to: count, allowed, grounds: self.grounds(index) })
    }
}
