//! Whether a step can have taken an object away, or something else lost it.

use std::{collections::HashMap, ops::Range};

use super::OpRun;
use crate::{
    history::{Event, History, Moment, Trip, Verb},
    plan::{Effect, WaitCondition},
    scenario::Owner,
};

/// These own nothing that a controller would take along.
const LEAVES: [&str; 4] = ["configmap", "secret", "pod", "namespace"];

/// Each list of moments is sorted.
#[derive(Default)]
pub(super) struct Removals<'h> {
    /// By object.
    deletes: HashMap<&'h str, Vec<Moment>>,
    patches: HashMap<&'h str, Vec<Moment>>,
    deletes_by_kind: HashMap<&'h str, Vec<Moment>>,
    /// When a step scaled, changed or churned a workload.
    workload_changes: Vec<Moment>,
    node_steps: Vec<Range<Moment>>,
    commands: Vec<Range<Moment>>,
}

impl<'h> Removals<'h> {
    pub(super) fn of(history: &'h History, ops: &[OpRun<'_>]) -> Self {
        let mut this = Self::default();
        for record in &history.records {
            match &record.event {
                Event::ObjectRequested { object, verb: Some(Verb::Delete), .. } => {
                    this.deletes.entry(object).or_default().push(record.at);
                    this.deletes_by_kind.entry(Owner::of(object).kind).or_default().push(record.at);
                }
                Event::ObjectRequested { object, verb: Some(Verb::Patch), .. } => {
                    this.patches.entry(object).or_default().push(record.at);
                    if Owner::of(object).is_watched() {
                        this.workload_changes.push(record.at);
                    }
                }
                Event::PodDeleteRequested { .. } | Event::ScaleRequested { .. } => {
                    this.workload_changes.push(record.at)
                }
                _ => {}
            }
        }
        for run in ops {
            let time = run.start..run.end.unwrap_or(Moment(u64::MAX));
            if let Some(
                Effect::Disrupted { .. } | Effect::Resized { .. } | Effect::Troubled { .. },
            ) = run.effect()
            {
                this.node_steps.push(time);
            } else if run.op.target.as_ref().is_some_and(|it| it.condition == WaitCondition::Exited)
            {
                this.commands.push(time);
            }
        }
        this
    }

    /// Whether a step removed the object of `trip` by `left`, or something that it belongs to.
    pub(super) fn explain(&self, trip: &Trip, left: Moment) -> bool {
        let was_asked = |moments: Option<&Vec<Moment>>| {
            moments
                .and_then(|all| all.get(all.partition_point(|it| *it < trip.from)))
                .is_some_and(|it| *it <= left)
        };
        let overlaps = |steps: &[Range<Moment>]| {
            steps.iter().any(|it| it.start <= left && trip.from <= it.end)
        };
        let Owner { namespace, kind, .. } = Owner::of(&trip.object);
        let is_direct = was_asked(self.deletes.get(&*trip.object))
            || was_asked(self.deletes.get(&*format!("namespace/{namespace}")))
            || was_asked(self.deletes_by_kind.get("customresourcedefinition"))
            || overlaps(&self.commands);
        let is_by_pods_or_nodes = match kind {
            "pod" => overlaps(&self.node_steps) || was_asked(Some(&self.workload_changes)),
            _ => kind == "node" && overlaps(&self.node_steps),
        };
        let is_by_owner = trip.owner.as_deref().is_some_and(|owner| {
            // Only the first owner is known, so any other kind can stand above that.
            let can_be_above = |other: &str| {
                ![kind, Owner::of(owner).kind].contains(&other) && !LEAVES.contains(&other)
            };
            was_asked(self.deletes.get(owner))
                || was_asked(self.patches.get(owner))
                || (Owner::of(owner).kind == "pod" && was_asked(Some(&self.workload_changes)))
                || self
                    .deletes_by_kind
                    .iter()
                    .any(|(other, moments)| can_be_above(other) && was_asked(Some(moments)))
        });
        is_direct || is_by_pods_or_nodes || is_by_owner
    }
}
