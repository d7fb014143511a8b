//! The checkers: pure functions from a history to verdicts.

mod accounting;
mod api;
mod capacity;
mod cloud;
mod count;
mod end_state;
mod excuses;
mod failovers;
pub(crate) mod found;
mod health;
mod hpa;
mod left_out;

mod logs;
mod node_times;
mod objects;
mod pace;
mod pods;
mod processes;
mod rules;
mod samples;
mod steps;
mod traffic;
mod trips;
mod verdicts;
mod waits;

use std::time::Duration;

pub(crate) use accounting::ACCOUNTING;
use count::Count;
pub(crate) use end_state::END_STATE;
pub(crate) use logs::{allowed, error_groups};
pub(crate) use pace::busiest;
pub(crate) use pods::describe;
pub(crate) use steps::MISSED;
pub(crate) use trips::describe as describe_trip;
pub use verdicts::{AllowedLines, Capacity, Check, ErrorGroup, Level};

use crate::{
    base::{
        Verdict,
        units::duration::{rounded, rounded_beside},
    },
    history::Event,
    measure::{Clock, Measurements, NEVER, Sample, Window},
    scenario::{Aggregate, Evidence, Expectation, Form, Measure},
};

pub(crate) struct Judgement {
    pub(crate) checks: Vec<Check>,
    pub(crate) capacity: Option<Capacity>,
    /// The expectations that failed.
    pub(crate) broken: Vec<Expectation>,
    /// What was left out or changed, and has no check.
    pub(crate) skipped: Vec<String>,
}

pub(crate) fn judge(measured: &Measurements<'_>) -> Judgement {
    let mut skipped = Vec::new();
    let (history, scenario, mut broken) = (measured.history, measured.scenario, Vec::new());
    // A ramp is meant to break, so its phases are judged apart.
    let ramp_phases = capacity::tried(measured);
    let phases =
        (0..scenario.phases.len()).filter(|&index| ramp_phases.iter().all(|it| it.1 != index));
    let mut checks =
        Vec::from_iter(phases.flat_map(|index| steps::of_phase(measured, index, &mut skipped)));
    let (capacity, check) =
        scenario.ramp.as_ref().map(|ramp| capacity::judge(measured, ramp, &mut broken)).unzip();
    checks.extend(check);
    for it in &scenario.expect {
        if scenario.slack.is_some() && it.is_of_time_or_cost(scenario) {
            skipped.push(format!("`{it}`: with `slack`, times and costs are not judged"));
        } else {
            checks.push(expectation(measured, it, &mut broken));
        }
    }
    checks.extend(scenario.end_state.iter().flat_map(|it| end_state::checks(measured, it)));
    let mut has_own_checks = false;
    for event in measured.events() {
        match event {
            Event::Skipped(what) => skipped.push(what.clone()),
            Event::Asserted { name, holds, message } => {
                checks.push(Check::new(
                    name,
                    if *holds { Verdict::Pass } else { Verdict::Fail },
                    message,
                ));
                has_own_checks = true;
            }
            _ => {}
        }
    }
    if !has_own_checks && measured.scenario.expects_nothing() {
        checks.push(Check::inconclusive(
            "something is expected",
            "the run has no expectation, check or `within`",
        ));
    }
    checks.extend(processes::alive(measured));
    checks.extend(failovers::taken_over(measured));
    checks.extend(logs::panics(measured));
    checks.extend(left_out::check_denied_requests(measured));
    checks.extend(left_out::webhooks(measured));
    checks.extend(left_out::unanswered_webhooks(measured, &mut skipped));
    checks.extend(left_out::idle_faults(measured));
    checks.extend(rules::acted(measured));
    checks.extend(trips::arrivals(measured));
    checks.push(accounting::check(measured));
    if let Some(reason) = &history.cut_short {
        let mut lines = reason.lines().map(str::to_owned);
        let check = Check::inconclusive("the run is complete", lines.next().unwrap_or_default());
        checks.push(Check { evidence: lines.collect(), ..check });
    }
    Judgement { checks, capacity, broken, skipped }
}

/// Adds it to `broken` if it fails.
fn expectation(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    broken: &mut Vec<Expectation>,
) -> Check {
    let window = measured.window(expectation.during.as_deref());
    let (custom, steps) =
        (expectation.that.custom(measured.scenario), measured.while_stepping(&window));
    let seconds = Some(steps.end.since(steps.start).as_secs_f64());
    let mut check = Check {
        unit: expectation.that.unit(custom),
        seconds,
        ..check(measured, expectation, &window)
    };
    let stands = expectation.that.aggregate != Aggregate::Rate
        && (expectation.that.definition.outlasts_freezes
            || custom.is_some_and(|it| it.form() == Form::Latency));
    if let Some(time) =
        measured.gaps.freeze_in(&window.time).filter(|_| check.verdict == Verdict::Fail && !stands)
    {
        check.verdict = Verdict::Inconclusive;
        check.message += &format!("; but kubegale and its fakes were frozen for {}", rounded(time));
    }
    let program = expectation.component.as_ref().or(custom.and_then(|it| it.component.as_ref()));
    let was_away = |program: &String| measured.was_away(program, &window);
    let is_of_processes = expectation.evidence() == Evidence::AuditLog;
    if check.verdict == Verdict::Pass
        && expectation.during.is_some()
        && program.map_or_else(
            || is_of_processes && measured.scenario.processes.keys().all(was_away),
            was_away,
        )
    {
        check = check.doubted(Some("it did not run in that phase"));
    }
    broken.extend((check.verdict == Verdict::Fail).then(|| expectation.clone()));
    check
}

fn check(measured: &Measurements<'_>, it: &Expectation, window: &Window) -> Check {
    let (statistic, time, limit) = (it.that.statistic(), it.that.time(), it.that.limit);
    let bar = (statistic, time);
    let is_a_time = matches!(it.that.aggregate, Aggregate::Rank(_) | Aggregate::Mean);
    let is_of_trips = measured.trips.contains_key(it.that.measure_name());
    match it.that.measure() {
        Measure::Custom | Measure::EndpointLatency if is_a_time && is_of_trips => {
            trips::latency(measured, it, window, bar)
        }
        Measure::PodLatency(_) | Measure::ObjectLatency | Measure::NodeScaleUp(_) if !is_a_time => {
            found::check(measured, it, window)
        }
        Measure::Custom
        | Measure::EndpointLatency
        | Measure::PodLevel(_)
        | Measure::NodeLevel
        | Measure::TopologySkew
        | Measure::Failover
        | Measure::RequestedShare(_) => found::check(measured, it, window),
        Measure::Preemptions => pods::preempted(measured, it, window, limit),
        Measure::PhaseDuration => steps::duration(measured, it, window),
        Measure::PodLatency(leg) => pods::latency(measured, it, window, leg, statistic, time),
        Measure::PodCount(route) => pods::count(measured, it, window, route, limit),
        Measure::PodInterval(route) => pace::interval(measured, it, window, route, bar),
        Measure::Bunching(route) => pace::bunching(measured, it, window, route, limit),

        Measure::ObjectLatency => objects::latency(measured, it, window, bar),
        Measure::Hpa(of) => hpa::check(measured, it, window, of),
        Measure::NotReadyNodes => health::nodes(measured, it, window, limit),

        Measure::NodeGroups(counted) => cloud::check(measured, it, window, counted, limit),
        Measure::NodeTime => node_times::used(measured, it, window, time),
        Measure::NodeScaleUp(leg) => node_times::scale_up(measured, it, window, leg, bar),
        Measure::NodeScaleDown => node_times::scale_down(measured, it, window, bar),
        Measure::ApiLatency(class) => api::check(measured, it, window, class, Clock::Own),
        Measure::ApiResponseTime(class) => {
            api::check(measured, it, window, class, Clock::WithWaits)
        }
        Measure::Traffic(counted) => traffic::count(measured, it, window, counted, limit),
        Measure::CallLatency => traffic::latency(measured, it, window, bar),
        Measure::ErrorLogs => logs::check(measured, it, window, limit),
        Measure::Warnings => health::warnings(measured, it, window, limit),
        Measure::CpuTime => processes::cpu_time(measured, it, window),
        Measure::PeakMemory => processes::peak_memory(measured, it, window),
    }
}

/// A misspelt namespace would count nothing, and so pass an upper limit.
fn unknown_namespace(
    measured: &Measurements<'_>,
    expectation: &Expectation,
) -> Option<&'static str> {
    let wanted = expectation.namespace.as_ref()?;
    let is_known = measured
        .events()
        .any(|it| matches!(it, Event::NamespaceSeen { name, .. } if name == wanted));
    (!is_known).then_some("no such namespace was seen")
}

pub(crate) fn seconds(time: Duration) -> Option<f64> {
    (time != NEVER).then_some(time.as_secs_f64())
}

fn beside(time: Duration, limit: Duration) -> String {
    if time == NEVER { "never".to_owned() } else { rounded_beside(time, limit) }
}

/// Why a sample that lies on both sides of its limit decides nothing.
fn uncertainty(sample: Sample) -> String {
    match sample.worst {
        NEVER => format!("all that is certain is that it took at least {}", rounded(sample.best)),
        worst => format!(
            "the harness's own lag or a watch gap leaves it between {} and {}",
            rounded(sample.best),
            rounded(worst)
        ),
    }
}
