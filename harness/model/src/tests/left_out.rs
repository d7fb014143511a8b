//! What never took place cannot pass.

use super::*;
use crate::base::{
    Fault,
    Verdict::{Inconclusive, Pass},
};

fn healthy() -> Run {
    let mut run = Run::expecting("podStartup.max < 5s");
    assert_eq!(run.scale(0, 1).started(10, 20, 0).report().verdict, Pass);
    run
}

#[test]
fn a_missed_webhook_is_inconclusive_and_the_remedy_is_named() {
    let missed = Event::WebhookMissed { webhook: "a.example.com".into(), detail: String::new() };
    let check = healthy().at(30, missed).check("webhook");
    assert_eq!(check.verdict, Inconclusive);
    assert!(check.message.contains("mayLeaveOut: [a.example.com]"), "{}", check.message);
}

#[test]
fn a_denied_request_is_inconclusive_and_the_remedy_is_named() {
    let denial = Event::RequestDenied {
        client: "process operator".into(),
        request: "GET /api/v1/secrets".into(),
        reason: "it reads Secrets".into(),
    };
    let check = healthy().at(30, denial).check("denied");
    assert_eq!(check.verdict, Inconclusive);
    assert!(check.message.contains("serviceAccount: NAMESPACE/NAME"), "{}", check.message);
    assert_eq!(check.evidence, ["process operator: GET /api/v1/secrets: it reads Secrets"]);
}

#[test]
fn a_fault_that_hit_nothing_is_inconclusive() {
    for fault in [Fault::StuckStart, Fault::SkippedFinalDelete, Fault::EmptyMetrics] {
        let mut history = History::parse(healthy().file().as_bytes()).unwrap();
        history.header.faults = vec![fault];
        assert_eq!(crate::report::judge(&history).verdict, Inconclusive, "{fault}");
    }
}

#[test]
fn an_ignored_webhook_may_be_silent_while_it_is_installed_but_not_for_a_later_phase() {
    let report = |totals: [(u64, u64); 3]| {
        let mut run = Run::of(
            "phases: [{name: a, steps: [sleep: 1s]}, {name: b, steps: [sleep: 1s]}, {name: c, steps: [sleep: 1s]}]\nexpect: [errorLogs.count == 0]",
        );
        for (phase, (calls, failed)) in totals.into_iter().enumerate() {
            let (webhooks, failed_open) =
                ([("w".into(), (calls, 1))].into(), [("w".into(), failed)].into());
            run.at(phase as u64 * 10, Event::PhaseStarted { phase });
            run.at(
                phase as u64 * 10 + 5,
                Event::WebhooksTimed {
                    period: crate::history::Period::Phase(phase),
                    webhooks,
                    failed_open,
                },
            );
        }
        let report = run.report();
        assert!(report.skipped.iter().any(|it| it.contains("the webhook w in")));
        report.checks.into_iter().find(|it| it.name == "each webhook answers")
    };
    assert_eq!(report([(1, 1), (5, 1), (9, 2)]), None);
    assert_check(
        &report([(1, 0), (1, 0), (201, 200)]).unwrap(),
        Inconclusive,
        "200 calls failed in c",
    );
    assert_check(&report([(1, 1), (2, 2), (3, 3)]).unwrap(), Inconclusive, "3 calls failed");
}
