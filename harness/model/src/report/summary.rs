//! Puts a report together: the verdicts, and the figures beside them.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Report, Verdict, detail::Detail, diagnosis::diagnose, tables, tables::Row};
use crate::{
    history::{ClusterFacts, History},
    judge,
    judge::seconds,
    measure,
    measure::{Clock, Fate, Measurements, NEVER, Window},
    report::{ApiCalls, Component, Leg, Phase, Setup},
    scenario::{Statistic, legs, legs::Route},
};

/// Judges a run by the expectations of the scenario in its history.
pub fn judge(history: &History) -> Report {
    let measured = Measurements::of(history);
    let (rows, missing) = tables::rows(&measured);
    report(&measured, &rows, missing)
}

/// Like [`judge`], with all else that the pages and tables of a run show.
pub fn examine(history: &History) -> (Report, Detail) {
    let measured = Measurements::of(history);
    let (rows, missing) = tables::rows(&measured);
    let report = report(&measured, &rows, missing);
    let detail = Detail::of(&measured, &report, &rows);
    (report, detail)
}

fn report(measured: &Measurements<'_>, rows: &[Row], missing: Vec<String>) -> Report {
    let judge::Judgement { checks, capacity, broken, skipped } = judge::judge(measured);
    Report {
        format_version: super::FORMAT_VERSION,
        scenario: measured.scenario.name.clone(),
        verdict: checks.iter().map(|check| check.verdict).max().unwrap_or(Verdict::Inconclusive),
        checks,
        diagnosis: diagnose(measured, &broken),
        capacity,
        phases: phases(measured, rows),
        measures: rows
            .iter()
            .filter_map(|it| it.summary(measured, &measured.window(None)))
            .collect(),
        api_calls: api_calls(measured),
        webhooks: webhooks(measured),
        clients: measured.clients(&measured.window(None)),
        processes: measured.process_usage(),
        allowed_logs: judge::allowed(measured),
        skipped: [skipped, missing].concat(),
        setup: setup(measured),
    }
}

fn phases(measured: &Measurements<'_>, rows: &[Row]) -> Vec<Phase> {
    let phases = measured.scenario.phases.iter().zip(&measured.phases);
    phases
        .map(|(phase, run)| {
            let window = measured.window(Some(&phase.name));
            Phase {
                name: phase.name.clone(),
                seconds: run.end.unwrap_or(measured.end).since(run.start).as_secs_f64(),
                pod_startup: legs(measured, Route::Startup, &window),
                pod_deletion: legs(measured, Route::Deletion, &window),
                measures: rows.iter().filter_map(|it| it.summary(measured, &window)).collect(),
            }
        })
        .collect()
}

fn legs(measured: &Measurements<'_>, route: Route, window: &Window) -> Vec<Leg> {
    if measured.journeys_in(route, &window.time).next().is_none() {
        return Vec::new();
    }
    let summarise = |leg: &legs::Leg| {
        let times = measured.times(leg, &window.time);
        let (count, finished) =
            (times.len() as u64, times.partition_point(|&time| time < NEVER) as u64);
        let figure = |statistic: Statistic| {
            seconds(statistic.of(&times)?).filter(|_| count >= statistic.samples_needed())
        };
        let begun =
            || measured.journeys_in(route, &window.time).filter(|it| it.marks[leg.from].is_some());
        let left_out = |fate| begun().filter(|it| measured.fate(it, leg) == fate).count() as u64;
        Leg {
            name: leg.name.to_owned(),
            owner: leg.owner.map(str::to_owned),
            finished,
            unfinished: count - finished,
            withdrawn: left_out(Fate::Withdrawn),
            never_ready: left_out(Fate::DeclaredNeverReady),
            too_late: left_out(Fate::TooLate),
            unknown_start: begun().filter(|it| it.lacks_start(leg)).count() as u64,
            in_outage: begun().filter(|it| measured.is_in_outage(it)).count() as u64,
            p50: figure(Statistic::P50),
            p99: figure(Statistic::P99),
            max: figure(Statistic::MAX),
        }
    };
    route.legs().map(summarise).collect()
}

fn api_calls(measured: &Measurements<'_>) -> Vec<ApiCalls> {
    let [mut calls, with_waits] = [Clock::Own, Clock::WithWaits]
        .map(|it| measure::api_calls(measured, &measured.window(None), it).unwrap_or_default());
    let with_waits = BTreeMap::from_iter(
        with_waits.into_iter().map(|(call, it)| (call, it.edges(Statistic::P99))),
    );
    calls.sort_by_key(|(_, histogram)| Reverse(histogram.count));
    let summaries = calls.into_iter().map(|(call, histogram)| ApiCalls {
        verb: call.verb.clone(),
        group: call.group.clone(),
        resource: call.path(),
        scope: call.scope.clone(),
        count: histogram.count,
        p99_at_most: seconds(histogram.edges(Statistic::P99).1),
        p99_with_waits: with_waits
            .get(call)
            .filter(|it| it.0 >= histogram.edges(Statistic::P99).1)
            .and_then(|it| seconds(it.1).or(seconds(it.0))),
    });
    summaries.collect()
}

fn webhooks(measured: &Measurements<'_>) -> Vec<super::WebhookCalls> {
    let whole = measured.window(None);
    let failed_open = measured.failed_open(&whole);
    let all =
        measured.webhooks(&whole).into_iter().map(|(name, count, time)| super::WebhookCalls {
            name: name.to_owned(),
            count,
            mean: time.as_secs_f64() / count as f64,
            failed_open: failed_open.get(name).copied().unwrap_or(0),
        });
    all.collect()
}

fn setup(measured: &Measurements<'_>) -> Setup {
    let header = &measured.history.header;
    let facts = measured.boot().map(|(_, facts)| facts.clone());
    let ClusterFacts { components, details, .. } = facts.unwrap_or_default();
    let components = components.into_iter().map(|c| Component {
        name: c.name,
        version: c.version,
        flags: c.flags,
    });
    Setup {
        kubegale: header.kubegale.clone(),
        started_at: header.started_at.clone(),
        platform: header.platform.clone(),
        cores: header.cores,
        backend: header.backend,
        profile: header.profile,
        seed: header.seed,
        faults: header.faults.clone(),
        fault_one_in: header.fault_one_in,
        params: header.scenario.params.clone(),
        components: components.collect(),
        details,
        gap_seconds: measured.gaps.total().as_secs_f64(),
    }
}
