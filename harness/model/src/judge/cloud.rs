//! Checks on the books of the cloud's provider, and on what an autoscaler must leave alone.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    time::Duration,
};

use super::{Check, Count};
use crate::{
    base::{names::CLOUD, plural, units::duration::rounded},
    history::{CloudAnswer, Event, Moment},
    measure::{Life, Measurements, OpRun, Window, lives},
    plan::Effect,
    scenario::{Expectation, GroupCount, NodeGroup},
};

/// A group is at rest when no node came or went for so long before and after.
const REST: Duration = Duration::from_secs(1);

/// What went wrong, and why there may have been more.
type Findings = (Vec<String>, Option<&'static str>);

pub(super) fn chosen<'h>(
    measured: &Measurements<'h>,
    expectation: &Expectation,
) -> impl Iterator<Item = (&'h String, &'h NodeGroup)> {
    measured
        .scenario
        .cloud_groups()
        .filter(|(name, _)| expectation.group.as_ref().is_none_or(|only| only == *name))
}

fn answers<'h>(measured: &Measurements<'h>) -> impl Iterator<Item = (Moment, &'h CloudAnswer)> {
    measured.history.records.iter().filter_map(|record| match &record.event {
        Event::CloudAnswered(answer) => Some((record.at, answer)),
        _ => None,
    })
}

fn when(time: Moment) -> String {
    rounded(time.since(Moment(0)))
}

pub(super) fn check(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    counted: GroupCount,
    limit: u64,
) -> Check {
    let (time, lives) = (&window.time, lives(measured));
    let per_group = |find: &dyn Fn(&str, &NodeGroup, &[&Life<'_>]) -> Findings| {
        let each = chosen(measured, expectation).map(|(name, group)| {
            find(name, group, &Vec::from_iter(lives.iter().filter(|it| it.group == name)))
        });
        each.fold(Findings::default(), |all, one| ([all.0, one.0].concat(), all.1.or(one.1)))
    };
    let ((findings, doubt), noun) = match counted {
        GroupCount::Drift => (
            per_group(&|name, _, members| drift(measured, name, members, time)),
            "wrong target size",
        ),
        GroupCount::BoundsBroken => {
            (per_group(&|name, group, members| bounds(name, group, members, time)), "broken bound")
        }
        GroupCount::FailedCreates => {
            (per_group(&|name, _, _| failures(measured, name, time)), "failure")
        }
        GroupCount::Renames => (renames(measured, time), "change"),
        GroupCount::BystandersTouched => (bystanders(measured, &lives, time), "node"),
    };
    Count::of(findings.len(), noun)
        .judge(expectation, limit, measured.missing_pods(time).or(doubt))
        .quoting(findings.into_iter())
}

/// The target sizes that were given at rest, and were not the number of Nodes.
fn drift(
    measured: &Measurements<'_>,
    name: &str,
    members: &[&Life<'_>],
    time: &Range<Moment>,
) -> Findings {
    let mut changes =
        BTreeSet::from_iter(members.iter().flat_map(|it| [Some(it.seen), it.gone]).flatten());
    let (mut is_changing, mut sizes) = (false, Vec::new());
    for (at, answer) in answers(measured) {
        match answer {
            CloudAnswer::Increased { group, instances, .. }
                if group == name && !instances.is_empty() =>
            {
                is_changing = true;
                changes.insert(at);
            }
            CloudAnswer::Instances { group, changing, .. } if group == name => {
                changes.extend((is_changing || *changing > 0).then_some(at));
                is_changing = *changing > 0;
            }
            CloudAnswer::TargetSize { group, size }
                if group == name && time.contains(&at) && !is_changing =>
            {
                sizes.push((at, *size as usize))
            }
            _ => {}
        }
    }
    sizes.retain(|&(at, _)| {
        let around = measured.gaps.earliest(at.minus(REST))..measured.gaps.latest(at.plus(REST));
        around.end <= measured.end && changes.range(around).next().is_none()
    });
    let own_changes = members
        .iter()
        .flat_map(|it| [Some(it.seen), it.gone.filter(|_| !it.is_removed_by_step)])
        .flatten();
    let last_change = own_changes.filter(|at| time.contains(at)).max();
    let (mut wrong, is_unseen) =
        (Vec::new(), sizes.last().is_none_or(|last| Some(last.0) < last_change));
    for (at, size) in sizes {
        let present = members.iter().filter(|it| it.is_there_at(at)).count();
        if size != present && wrong.last().is_none_or(|&(_, last)| last != (size, present)) {
            wrong.push((at, (size, present)));
        }
    }
    let lines = wrong.into_iter().map(|(at, (size, present))| {
        format!(
            "at {}: the target size of {name} was {size}, and it had {}",
            when(at),
            plural(present, "Node")
        )
    });
    (
        lines.collect(),
        is_unseen
            .then_some("the autoscaler did not ask for a group's size once that had come to rest"),
    )
}

fn bounds(name: &str, group: &NodeGroup, members: &[&Life<'_>], time: &Range<Moment>) -> Findings {
    let size_at = |at: Moment| (at, members.iter().filter(|it| it.is_there_at(at)).count() as u32);
    let over =
        members.iter().map(|it| size_at(it.seen)).filter(|(_, size)| Some(*size) > group.max);
    let removals = members.iter().filter(|it| !it.is_removed_by_step).filter_map(|it| it.gone);
    let under = removals.map(size_at).filter(|(_, size)| Some(*size) < group.min);
    let breaches = over.chain(under).filter(|(at, _)| time.contains(at));
    (
        breaches
            .map(|(at, size)| format!("at {}: {name} had {}", when(at), plural(size, "node")))
            .collect(),
        None,
    )
}

fn failures(measured: &Measurements<'_>, name: &str, time: &Range<Moment>) -> Findings {
    let (mut lines, mut known, mut was_asked) = (Vec::new(), HashMap::new(), false);
    for (at, answer) in answers(measured) {
        match answer {
            CloudAnswer::Instances { group, failed, .. } if group == name => {
                was_asked = true;
                let new = failed
                    .iter()
                    .filter(|it| known.insert(*it, at).is_none() && time.contains(&at));
                lines.extend(new.map(|instance| format!("at {}: {instance} failed", when(at))));
            }
            CloudAnswer::Increased { group, refusal: Some(why), .. }
                if group == name && time.contains(&at) =>
            {
                lines.push(format!("at {}: {why}", when(at)))
            }
            _ => {}
        }
    }
    (lines, (!was_asked).then_some("the autoscaler never asked for a group's instances"))
}

fn renames(measured: &Measurements<'_>, time: &Range<Moment>) -> Findings {
    let lists = Vec::from_iter(answers(measured).filter_map(|(at, answer)| {
        if let CloudAnswer::Groups(ids) = answer { Some((at, ids)) } else { None }
    }));
    let pairs = || lists.windows(2).filter(|pair| time.contains(&pair[1].0));
    let changes = pairs().filter(|pair| pair[0].1 != pair[1].1);
    let lines = changes.map(|pair| {
        format!("at {}: {} became {}", when(pair[1].0), pair[0].1.join(", "), pair[1].1.join(", "))
    });
    let is_restart = |run: &&OpRun<'_>| {
        run.effect().and_then(Effect::on_program).is_some_and(|it| it.0 == CLOUD)
    };
    let restart = measured
        .ops
        .iter()
        .filter(is_restart)
        .map(|run| run.start)
        .rfind(|start| time.contains(start));
    let is_unseen = pairs().next_back().is_none_or(|last| Some(last[1].0) < restart);
    (
        lines.collect(),
        is_unseen.then_some(
            "the autoscaler did not ask for the groups twice, or not since the last restart",
        ),
    )
}

fn bystanders(measured: &Measurements<'_>, lives: &[Life<'_>], time: &Range<Moment>) -> Findings {
    let outside = || {
        lives
            .iter()
            .filter(|life| measured.scenario.cloud_groups().all(|(name, _)| name != life.group))
    };
    let lines = outside().filter_map(|life| {
        let removed = life
            .gone
            .filter(|at| !life.is_removed_by_step && time.contains(at))
            .map(|at| ("removed", at));
        let (fate, at) = removed
            .or(life.doomed.filter(|at| time.contains(at)).map(|at| ("tainted for removal", at)))?;
        Some(format!("at {}: {} was {fate}", when(at), life.name))
    });
    (lines.collect(), outside().next().is_none().then_some("every node belonged to the cloud"))
}
