//! The life of each node, from when it was asked for until it was gone.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use super::Measurements;
use crate::{
    history::{CloudAnswer, Event, Moment, Record},
    plan::{Disruption, Effect},
    scenario::{ProcessAction, Scenario},
};

/// How long after a step the watch may still show what it did.
const WATCH_DELAY: Duration = Duration::from_secs(1);

/// Whether `effect` can remove the node with this name and group.
fn removes(scenario: &Scenario, effect: &Effect, life: &Life<'_>) -> bool {
    match effect {
        Effect::Disrupted { nodes, disruption } => {
            *disruption == Disruption::Removed && nodes.contains(life.name)
        }
        Effect::Resized { group } => group == life.group,
        Effect::Disturbed { .. } => false,
        Effect::Troubled { group, reclaims_nodes, .. } => *reclaims_nodes && group == life.group,
        // An autoscaler calls Cleanup as it goes.
        Effect::Signalled { program, action } => {
            matches!(action, ProcessAction::Stop | ProcessAction::Restart)
                && scenario.processes.get(program).is_some_and(|it| it.autoscaler.is_some())
        }
        Effect::Loaded { .. } => false,
    }
}

fn is_removed_by_step(measured: &Measurements<'_>, life: &Life<'_>, gone: Moment) -> bool {
    let begun = measured.ops.iter().take_while(|run| run.start <= gone);
    begun
        .filter(|run| run.effect().is_some_and(|it| removes(measured.scenario, it, life)))
        .any(|run| run.end.is_none_or(|end| gone <= measured.gaps.latest(end.plus(WATCH_DELAY))))
}

#[derive(Debug, Clone)]
pub(crate) struct Life<'h> {
    pub(crate) name: &'h str,
    pub(crate) group: &'h str,
    /// Without a call to our provider, this is when it was first seen.
    pub(crate) asked: Moment,
    pub(crate) seen: Moment,
    pub(crate) ready: Option<Moment>,
    /// When an autoscaler first tainted it for removal.
    pub(crate) doomed: Option<Moment>,
    pub(crate) gone: Option<Moment>,
    /// Whether it went during a step that removes nodes, and so not by the autoscaler's will.
    pub(crate) is_removed_by_step: bool,
    /// Since when it had no pod but a DaemonSet's, when it was last seen.
    pub(crate) empty_since: Option<Moment>,
    pods: BTreeSet<&'h str>,
}

impl Life<'_> {
    pub(crate) fn is_there_at(&self, time: Moment) -> bool {
        self.seen <= time && self.gone.is_none_or(|gone| gone > time)
    }
}

pub(crate) fn lives<'h>(measured: &Measurements<'h>) -> Vec<Life<'h>> {
    let (mut lives, mut present): (Vec<Life<'h>>, HashMap<&str, usize>) = Default::default();
    let (mut asked, mut homes) = (HashMap::new(), HashMap::new());

    for &Record { at, ref event } in &measured.history.records {
        let (uid, is_at_work) = match event {
            Event::CloudAnswered(CloudAnswer::Increased { instances, .. }) => {
                asked.extend(instances.iter().map(|name| (name, at)));
                continue;
            }
            Event::NodeSeen(node) => {
                let index = *present.entry(&node.name).or_insert_with(|| {
                    let (name, group, asked) =
                        (&node.name, &node.group, asked.remove(&node.name).unwrap_or(at));
                    let (ready, doomed, gone, pods) = Default::default();
                    lives.push(Life {
                        name,
                        group,
                        asked,
                        seen: at,
                        ready,
                        doomed,
                        gone,
                        is_removed_by_step: false,
                        empty_since: Some(at),
                        pods,
                    });
                    lives.len() - 1
                });
                let life = &mut lives[index];
                life.ready = life.ready.or(node.ready.then_some(at));
                life.doomed = life.doomed.or(node.is_doomed.then_some(at));
                continue;
            }
            Event::NodeGone { name } => {
                if let Some(index) = present.remove(name.as_str()) {
                    (lives[index].gone, lives[index].is_removed_by_step) =
                        (Some(at), is_removed_by_step(measured, &lives[index], at));
                }
                continue;
            }
            Event::PodSeen(pod) if pod.is_drainable() => {
                homes.extend(pod.node.as_deref().map(|node| (pod.uid.as_str(), node)));
                (pod.uid.as_str(), pod.deleting || !pod.phase.is_terminal())
            }
            Event::PodGone { uid } => (uid.as_str(), false),
            _ => continue,
        };
        if let Some(life) =
            homes.get(uid).and_then(|node| present.get(node)).map(|&index| &mut lives[index])
        {
            match is_at_work {
                true => life.pods.insert(uid),
                false => life.pods.remove(uid),
            };
            life.empty_since = life.empty_since.or(Some(at)).filter(|_| life.pods.is_empty());
        }
    }
    lives
}
