//! Keeps a run from passing if a part of what it was to test never took place.

use std::collections::{BTreeMap, BTreeSet};

use super::Check;
use crate::{
    base::{Fault, names::MUTATING, plural},
    history::Event,
    measure::{Journey, Measurements},
    plan::Effect,
    scenario::legs::Route,
};

pub(super) fn webhooks(measured: &Measurements<'_>) -> Option<Check> {
    let mut missed = BTreeMap::new();
    for event in measured.events() {
        if let Event::WebhookMissed { webhook, detail } = event {
            missed.entry(webhook).or_insert(detail);
        }
    }
    missed.keys().next()?;
    let names = Vec::from_iter(missed.keys().map(|it| it.to_string())).join(", ");
    let message = format!(
        "no pod runs to serve {}, which could have refused or changed objects; \
         to test without, add `mayLeaveOut: [{names}]`",
        plural(missed.len(), "webhook")
    );
    let lines = missed.iter().map(|(webhook, detail)| format!("{webhook}: {detail}"));
    Some(Check::inconclusive("no webhook is missed", message).quoting(lines))
}

/// A program can ignore a 403, and so seem to have done its work.
pub(super) fn check_denied_requests(measured: &Measurements<'_>) -> Option<Check> {
    let denials = Vec::from_iter(measured.events().filter_map(|event| match event {
        Event::RequestDenied { client, request, reason } => {
            Some(format!("{client}: {request}: {reason}"))
        }
        _ => None,
    }));
    let message = "kubegale refused requests as forbidden: on an existing cluster, a program may by \
        default write, and read Secrets, only in namespaces that the run created; use such a \
        namespace, or set `serviceAccount: NAMESPACE/NAME` on the process or the `run` step";
    (!denials.is_empty())
        .then(|| Check::inconclusive("no request is denied", message).quoting(denials.into_iter()))
}

/// With `failurePolicy: Ignore`, a webhook that does not answer would otherwise leave no trace.
/// Adds each that was ever passed over to `skipped`.
pub(super) fn unanswered_webhooks(
    measured: &Measurements<'_>,
    skipped: &mut Vec<String>,
) -> Option<Check> {
    let ignored = measured.failed_open(&measured.window(None)).into_iter();
    skipped.extend(ignored.map(|(name, calls)| {
        format!(
            "the webhook {name} in {}: it gave no answer, and its `failurePolicy` is Ignore",
            plural(calls, "call")
        )
    }));
    let (mut silent, mut have_answered) = (BTreeMap::new(), BTreeSet::new());
    let whole = [(None, measured.window(None))];
    for (phase, window) in measured.stretches().filter(|it| it.0.is_some()).chain(whole) {
        let failed = measured.failed_open(&window);
        let is_disturbed =
            measured.scenario.processes.keys().any(|it| measured.was_away(it, &window))
                || measured.ops.iter().any(|it| {
                    it.effect().is_some_and(Effect::is_fault) && window.time.contains(&it.start)
                });
        for (name, calls, _) in measured.webhooks(&window) {
            // One that has not answered yet is still being installed.
            if failed.get(name) < Some(&calls) {
                have_answered.insert(name);
            } else if (phase.is_none() || (have_answered.contains(name) && !is_disturbed))
                && !measured.scenario.lets_leave_out(name.trim_end_matches(MUTATING))
            {
                let place = phase.map(|it| format!(" in {it}")).unwrap_or_default();
                silent.insert(name, format!("{name}: {} failed{place}", plural(calls, "call")));
            }
        }
    }
    let message = format!(
        "the API server ignored {} that gave no answer; logs/kube-apiserver.log has the cause, such as a refused certificate",
        plural(silent.len(), "webhook")
    );
    (!silent.is_empty())
        .then(|| Check::inconclusive("each webhook answers", message).quoting(silent.into_values()))
}

/// A check for each fault that had nothing to act on.
pub(super) fn idle_faults(measured: &Measurements<'_>) -> impl Iterator<Item = Check> {
    let on_nodes =
        |route| measured.journeys.iter().filter(move |it| it.route == route && !it.is_unbound());
    let is_stuck = |it: &Journey<'_>| !it.is_finished();
    let has = |is_it: fn(&Event) -> bool| measured.events().any(is_it);
    let faults =
        measured.history.header.faults.iter().filter(|_| measured.history.cut_short.is_none());
    faults.filter_map(move |fault| {
        let (has_hit, lack) = match fault {
            Fault::StuckStart => (on_nodes(Route::Startup).any(is_stuck), "no pod got stuck"),
            Fault::SlowStart | Fault::SlowRequests => {
                (on_nodes(Route::Startup).next().is_some(), "no pod was started")
            }
            Fault::SlowDelete
            | Fault::BlindFinalizerPatch
            | Fault::DoubleDelete
            | Fault::BatchedDeletes
            | Fault::SkippedFinalDelete => {
                (on_nodes(Route::Deletion).next().is_some(), "no pod was deleted")
            }
            Fault::EmptyMetrics | Fault::StalePodMetrics => {
                (has(|it| matches!(it, Event::HpaRead(_))), "no HPA read the metrics API")
            }
            Fault::UngroupedNodeFatal | Fault::TargetSizeDrift | Fault::UnstableGroupNames => {
                (has(|it| matches!(it, Event::CloudAnswered(_))), "nothing called the cloud")
            }
        };
        (!has_hit).then(|| Check::inconclusive(format!("the fault {fault} takes effect"), lack))
    })
}
