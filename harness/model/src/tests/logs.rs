use super::*;
use crate::{
    base::{
        Verdict::{Fail, Inconclusive, Pass},
        names::{CONTROL_PLANE, ETCD, FAKE_NODE, SCHEDULER},
    },
    history::{LogLine, LogReading, Period},
};

/// Clean logs, but for what `edit` does to one reading.
fn logs(component: &str, period: Period, edit: impl Fn(&mut LogReading)) -> Run {
    let mut run = Run::of(
        "expect: [errorLogs.count == 0]
allowLogs: [{component: kube-scheduler, message: 'lost * race', reason: routine}]",
    );
    for this_period in [Period::Boot, Period::Setup] {
        for name in CONTROL_PLANE.into_iter().chain([FAKE_NODE]) {
            let mut reading = LogReading {
                period: this_period,
                is_early: false,
                component: name.into(),
                lines: 9,
                understood: if this_period == Period::Boot { 9 } else { 0 },
                errors: Vec::new(),
                unread: Vec::new(),
                problem: None,
            };
            if (name, this_period) == (component, period) {
                edit(&mut reading);
            }
            run.at(0, Event::LogRead(reading.into()));
        }
    }
    run
}

fn error(text: &str) -> impl Fn(&mut LogReading) {
    move |reading| {
        reading.errors.push(LogLine { line: 12, text: text.into(), ..LogLine::default() })
    }
}

#[test]
fn an_error_is_quoted_with_its_file_and_line() {
    let check = logs(ETCD, Period::Setup, error("disk gone")).check("errorLogs");
    assert_eq!(check.verdict, Fail);
    assert_eq!(check.evidence, ["logs/etcd.log:12: disk gone"]);
}

#[test]
fn only_the_control_plane_may_log_errors_while_it_boots() {
    assert_eq!(logs(ETCD, Period::Boot, error("early")).report().verdict, Pass);
    assert_eq!(logs(FAKE_NODE, Period::Boot, error("early")).report().verdict, Fail);
}

#[test]
fn an_allowed_line_is_counted_and_bound_to_its_component() {
    let report = logs(SCHEDULER, Period::Setup, error("E lost a race")).report();
    assert_eq!((report.verdict, report.allowed_logs[0].count), (Pass, 1));
    assert_eq!(logs(SCHEDULER, Period::Setup, error("E race lost")).report().verdict, Fail);
    assert_eq!(logs(ETCD, Period::Setup, error("E lost a race")).report().verdict, Fail);
}

#[test]
fn a_log_that_cannot_be_read_is_inconclusive() {
    let unreadable = logs(ETCD, Period::Setup, |log| log.problem = Some("gone".into()));
    let unknown_format = logs(ETCD, Period::Boot, |log| log.understood = 0);
    let never_read = Run::expecting("errorLogs.count == 0");
    for run in [unreadable, unknown_format, never_read] {
        assert_eq!(run.report().verdict, Inconclusive);
    }
}

const CONFLICT: &str =
    r#"E1229 "Unhandled Error" err="Operation cannot be fulfilled on resourcequotas \"q\"""#;

#[test]
fn an_entry_with_no_severity_is_inconclusive_beside_readable_ones() {
    let line = LogLine { line: 3, text: "it broke".into(), ..LogLine::default() };
    let check = logs(ETCD, Period::Setup, |log| log.unread.push(line.clone())).check("errorLogs");
    assert_eq!(
        (check.verdict, check.evidence),
        (Inconclusive, vec!["logs/etcd.log:3: it broke".to_owned()])
    );
}

#[test]
fn a_routine_race_is_allowed_and_shown_but_not_for_our_fakes_or_when_turned_off() {
    let mut run = logs(SCHEDULER, Period::Setup, error(CONFLICT));
    let report = run.report();
    assert_eq!(report.verdict, Pass);
    assert!(report.allowed_logs.iter().any(|it| it.count == 1 && it.reason.contains("conflict")));
    run.scenario.allow_routine_races = false;
    assert_eq!(run.report().verdict, Fail);
    assert_eq!(logs(FAKE_NODE, Period::Setup, error(CONFLICT)).report().verdict, Fail);
}

#[test]
fn a_race_that_keeps_coming_for_one_object_fails() {
    let verdict = |objects: u64| {
        let lines = (0..40).map(|line| {
            let text = CONFLICT.replace("\"q", &format!("\"q{}", line % objects));
            LogLine { line, text, ..LogLine::default() }
        });
        logs(SCHEDULER, Period::Setup, |log| log.errors.extend(lines.clone())).report().verdict
    };
    assert_eq!([20, 1].map(verdict), [Pass, Fail]);
}

#[test]
fn a_component_that_panics_after_the_boot_fails_whatever_is_allowed_or_expected() {
    let mut run = logs(SCHEDULER, Period::Setup, error("panic: lost a race"));
    assert_eq!(run.check("errorLogs").verdict, Fail);
    run.scenario.expect = Run::expecting("podStartup.count == 0").scenario.expect;
    assert_eq!(run.check("does not panic").verdict, Fail);
}
