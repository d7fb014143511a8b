//! The check on error lines.

use std::collections::{BTreeMap, HashMap};

use super::{
    AllowedLines, Check, ErrorGroup,
    excuses::{Excuse, Excuses, Reading, readings},
};
use crate::{
    base::{
        Verdict,
        names::{CONTROL_PLANE, FAKE_NODE, log_file},
        plural,
    },
    history::{
        LogLine, LogReading, Period,
        logs::{is_crash, shape},
    },
    measure::{Measurements, Window},
    scenario::Expectation,
};

fn is_inside(reading: &LogReading, window: &Window) -> bool {
    // A healthy control plane logs errors while it boots. We have no such excuse.
    let is_ours_from_the_start = reading.component == FAKE_NODE && window.after == Period::Boot;
    window.covers(reading.period) || (is_ours_from_the_start && reading.period == Period::Boot)
}

pub(super) fn check(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    limit: u64,
) -> Check {
    let all = measured.scenario.components();
    let components: Vec<&str> = all
        .filter(|name| expectation.component.as_deref().is_none_or(|only| only == *name))
        .collect();
    let is_chosen = |(it, _): &Reading<'_>| {
        components.contains(&it.component.as_str()) && is_inside(it, window)
    };
    let lines = readings(measured)
        .filter(is_chosen)
        .map(|(reading, _)| reading.lines)
        .fold(0, u64::saturating_add);
    let excuses = Excuses::of(measured);
    let (allowed, errors): (Vec<_>, Vec<_>) =
        grouped(&excuses, readings(measured).filter(is_chosen))
            .into_iter()
            .partition(|it| it.allowed_because.is_some());
    let [allowed, count] =
        [&allowed, &errors].map(|groups| groups.iter().map(|it| it.count).sum::<u64>());
    let unread = readings(measured).filter(is_chosen).flat_map(|(reading, _)| {
        let lines = reading.unread.iter().filter(|line| excuses.rule(reading, line).is_none());
        lines.map(move |line| (reading, line))
    });
    let unread = Vec::from_iter(unread);
    let doubt = components.iter().find_map(|component| unreadable(measured, component, window));
    let doubt = doubt.or_else(|| {
        let count: u64 = unread.iter().map(|(_, line)| line.count()).sum();
        (count > 0).then(|| {
            format!(
                "the severity of {} cannot be read: log a level, or name them in `allowLogs`",
                plural(count, "line")
            )
        })
    });
    let most = if doubt.is_some() { u64::MAX } else { count };
    let mut message = format!(
        "{}, limit {}, {} of {}",
        plural(count, "error"),
        expectation.that.limit_text(),
        plural(lines, "line"),
        plural(components.len(), "log")
    );
    if allowed > 0 {
        message += &format!(", {allowed} allowed");
    }
    let check = Check {
        value: Some(count as f64),
        limit: Some(limit as f64),
        samples: Some(lines),
        ..Check::new(expectation, expectation.that.comparison.judge(count, most, limit), message)
    };
    let quotes = errors.iter().map(|ErrorGroup { place, text, count, .. }| match count {
        1 => format!("{place}: {text}"),
        _ => format!("{place}, and {} like it: {text}", count - 1),
    });
    let unread =
        unread.iter().map(|(reading, line)| format!("{}: {}", place(reading, line), line.text));
    let quotes = if count > 0 { Vec::from_iter(quotes) } else { unread.collect() };
    check.doubted(doubt.as_deref()).quoting(quotes.into_iter())
}

fn place(reading: &LogReading, line: &LogLine) -> String {
    format!("{}:{}", log_file(&reading.component), line.line)
}

/// A failed check for each component of the control plane that panicked after the boot.
pub(super) fn panics(measured: &Measurements<'_>) -> impl Iterator<Item = Check> {
    CONTROL_PLANE.into_iter().filter_map(|component| {
        let own = readings(measured)
            .filter(|(it, _)| it.component == component && it.period != Period::Boot);
        let crashes = own.flat_map(|(reading, _)| {
            let lines = reading.errors.iter().filter(|line| is_crash(&line.text));
            lines.map(|line| format!("{}: {}", place(reading, line), line.text))
        });
        let crashes = Vec::from_iter(crashes);
        let check = Check::new(format!("{component} does not panic"), Verdict::Fail, "it panicked");
        (!crashes.is_empty()).then(|| check.quoting(crashes.into_iter()))
    })
}

/// The error lines of the whole scenario.
pub(crate) fn error_groups(measured: &Measurements<'_>) -> Vec<ErrorGroup> {
    let window = measured.window(None);
    let inside = readings(measured).filter(|(reading, _)| is_inside(reading, &window));
    grouped(&Excuses::of(measured), inside)
}

/// Lines of one shape are one group.
fn grouped<'m>(
    excuses: &Excuses<'_, '_>,
    readings: impl Iterator<Item = Reading<'m>>,
) -> Vec<ErrorGroup> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for both @ (reading, _) in readings {
        for error in &reading.errors {
            let excuse = excuses.of_error(both, error);
            let key = (&reading.component, excuse, shape(&error.text));
            let index = *places.entry(key).or_insert_with(|| {
                let mut place = place(reading, error);
                if excuse.is_none() && excuses.keeps_coming(reading, error) {
                    place += ", which keeps coming for one object";
                }
                groups.push(ErrorGroup {
                    place,
                    text: error.text.clone(),
                    count: 0,
                    allowed_because: excuse.map(|it| excuses.reason(it)),
                });
                groups.len() - 1
            });
            groups[index].count += error.count();
        }
    }
    groups
}

/// Why a component's log may hold errors that we did not see.
fn unreadable(measured: &Measurements<'_>, component: &str, window: &Window) -> Option<String> {
    let file = log_file(component);
    let so_far: Vec<&LogReading> = readings(measured)
        .map(|(reading, _)| reading)
        .filter(|reading| reading.component == component && reading.period <= window.last)
        .collect();
    if let Some(problem) = so_far.iter().find_map(|reading| reading.problem.as_ref()) {
        Some(format!("{file} could not be read: {problem}"))
    } else if so_far.iter().all(|reading| reading.period != window.last || reading.is_early) {
        Some(format!("the run ended before {file} was read"))
    } else if so_far.iter().all(|reading| reading.understood == 0) {
        Some(format!("no line of {file} has a severity that can be read"))
    } else {
        None
    }
}

pub(crate) fn allowed(measured: &Measurements<'_>) -> Vec<AllowedLines> {
    let rules = measured.allowed_logs.iter().map(|rule| AllowedLines {
        component: rule.component.clone(),
        message: rule.message.clone(),
        reason: rule.reason.clone(),
        count: 0,
    });
    let mut rules: Vec<AllowedLines> = rules.collect();
    let window = measured.window(None);
    let (excuses, mut others) = (Excuses::of(measured), BTreeMap::new());
    for both @ (reading, _) in readings(measured).filter(|(reading, _)| is_inside(reading, &window))
    {
        let errors = reading.errors.iter().map(|line| (excuses.of_error(both, line), line));
        let unread = reading.unread.iter().map(|line| (excuses.rule(reading, line), line));
        for (excuse, line) in errors.chain(unread) {
            match excuse {
                Some(Excuse::Rule(index)) => rules[index].count += line.count(),
                Some(other) => {
                    *others.entry((other, &reading.component)).or_default() += line.count()
                }
                None => {}
            }
        }
    }
    rules.extend(others.into_iter().map(|((excuse, component), count)| AllowedLines {
        component: component.clone(),
        message: if let Excuse::Race(_, cause) = excuse { cause } else { "*" }.to_owned(),
        reason: excuses.reason(excuse),
        count,
    }));
    rules
}
