//! Looks ahead in a history for what each write did to a workload's spec.

use std::collections::HashMap;

use crate::{
    history::{Event, Record, WorkloadSpec},
    scenario::Scenario,
};

pub(super) type Spec<'h> = (u32, Option<&'h WorkloadSpec>);

/// By the index of a record, the spec that counts from that record on.
///
/// A spec that a step wrote counts from the step's request. A DaemonSet's number of pods counts
/// from its change of spec, though only a later status tells it.
pub(super) fn by_record<'h>(
    scenario: &Scenario,
    records: &'h [Record],
) -> HashMap<usize, Spec<'h>> {
    // The runner did not wait for what it learnt of only after the end.
    let is_end = |it: &Record| matches!(it.event, Event::AwaitingPods { is_end: true });
    let end = records.iter().position(is_end).unwrap_or(records.len());

    let (mut specs, mut by_version, mut counted) = (HashMap::new(), HashMap::new(), HashMap::new());
    for (index, record) in records.iter().enumerate().rev() {
        if index == end {
            by_version.clear();
            counted.clear();
        }
        let Event::SpecSeen { workload, replicas, spec } = &record.event else { continue };
        let spec = spec.as_deref();
        let replicas = match spec {
            Some(spec) if spec.is_uncounted => *counted.get(workload).unwrap_or(replicas),
            _ => *counted.entry(workload).insert_entry(*replicas).get(),
        };
        specs.insert(index, (replicas, spec));
        if let Some(known) = spec.filter(|it| !it.is_deleted) {
            by_version.insert((workload.as_str(), known.version), (replicas, spec));
        }
    }

    let mut requests = HashMap::new();
    for (index, record) in records.iter().enumerate() {
        match &record.event {
            Event::ObjectRequested { op, object, .. } => _ = requests.insert((op, object), index),
            Event::ObjectWritten { op, object, version } => {
                let spec = by_version.get(&(scenario.workload_named(object), *version));
                specs.extend(requests.remove(&(op, object)).zip(spec.copied()));
            }
            _ => {}
        }
    }
    specs
}
