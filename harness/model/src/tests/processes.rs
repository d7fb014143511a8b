use super::*;
use crate::{
    base::{
        Verdict,
        Verdict::{Fail, Inconclusive, Pass},
    },
    history::{AuditedCall, Period, Usage},
};

/// A phase `busy` and, from 1 s, a phase `idle`.
fn operator(expectation: &str) -> Run {
    let phases = "phases: [{name: busy, steps: [sleep: 1s]}, {name: idle, steps: [sleep: 1s]}]";
    let mut run = Run::of(&format!(
        "processes: {{op: {{command: [op]}}}}\n{phases}\nexpect: [{expectation}]"
    ));
    run.at(0, Event::ProcessStarted { name: "op".into() });
    run.at(0, Event::PhaseStarted { phase: 0 }).at(1000, Event::PhaseStarted { phase: 1 });
    run
}

/// Each call is `TIME CLIENT VERB RESOURCE CODE`, on one object. All are read in the last phase.
fn verdict(expectation: &str, calls: &[&str]) -> Verdict {
    let call = |line: &&str| {
        let [at, client, verb, resource, code] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (at, code) = (ms(at.parse().unwrap()), code.parse().unwrap());
        let [client, verb, resource] = [client, verb, resource].map(str::to_owned);
        AuditedCall {
            namespace: String::new(),
            at,
            client,
            verb,
            resource,
            object: Some("a".into()),
            code,
            micros: 2000,
            group: String::new(),
            path: None,
        }
    };
    verdict_on(expectation, calls.iter().map(call).collect(), None)
}

fn verdict_on(expectation: &str, calls: Vec<AuditedCall>, problem: Option<String>) -> Verdict {
    let mut run = operator(expectation);
    run.at(2000, Event::AuditRead { period: Period::Phase(1), calls, problem });
    run.at(2000, Event::ResourcesListed(vec!["widgets".into(), "secrets".into()]))
        .check("apiCalls")
        .verdict
}

#[test]
fn calls_are_counted_by_client_time_and_object() {
    let calls = [
        "10 op PATCH widgets 409",
        "999 op PATCH widgets/status 200",
        "1500 op WATCH widgets 200",
        "1500 op PUT leases 200",
        "1500 kube-scheduler POST widgets 500",
    ];
    for (expectation, expected) in [
        ("{that: apiCalls.count == 0, during: idle}", Pass),
        ("{that: apiCalls.count == 0, during: idle, verb: watch}", Fail),
        ("{that: apiCalls.count == 0, resource: secrets}", Pass),
        ("{that: apiCalls.count == 0, resource: secret}", Inconclusive),
        ("{that: apiCalls.writesPerObject <= 1, resource: widgets}", Fail),
        ("apiCalls.writes == 2", Pass),
        ("apiCalls.errors == 1", Pass),
        ("apiCalls.latency.p99 < 3ms", Pass),
        ("apiCalls.latency.p99 < 1ms", Inconclusive),
        ("apiCalls.latency.max < 1ms", Fail),
    ] {
        assert_eq!(verdict(expectation, &calls), expected, "{expectation}");
    }
}

#[test]
fn silence_needs_a_log_and_a_client_that_used_its_identity() {
    assert_eq!(verdict("apiCalls.count == 0", &["10 kube-scheduler GET pods 200"]), Inconclusive);
    assert_eq!(operator("apiCalls.count == 0").check("apiCalls").verdict, Inconclusive);
}

#[test]
fn cpu_adds_up_and_memory_peaks() {
    let verdict = |expectation, last: Option<Usage>| {
        let first = Some(Usage { cpu_millis: 700, unseen_cpu_millis: 0, peak_bytes: 3 << 20 });
        let mut run = operator(expectation);
        for (phase, usage) in [first, last].into_iter().enumerate() {
            run.at(
                2000,
                Event::ProcessUsed { name: "op".into(), period: Period::Phase(phase), usage },
            );
        }
        run.check("process.").verdict
    };
    let last = Some(Usage { cpu_millis: 400, unseen_cpu_millis: 200, peak_bytes: 2 << 20 });
    assert_eq!(verdict("process.cpuTime < 1s", last), Fail);
    assert_eq!(verdict("process.cpuTime < 1200ms", last), Inconclusive);
    assert_eq!(verdict("{that: process.cpuTime < 1s, during: idle}", last), Pass);
    assert_eq!(verdict("process.peakMemory <= 3Mi", last), Pass);
    assert_eq!(verdict("process.peakMemory <= 3Mi", None), Inconclusive);
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_slower_or_a_lost_call_never_turns_a_fail_into_a_pass(
        mut times in proptest::collection::vec(1..1100_u64, 1..150),
        chosen: proptest::sample::Index,
        delay in 1..1000_u64,
    ) {
        let verdict = |times: &[u64], problem: Option<&str>| {
            let call = |&micros: &u64| {
                let [client, verb, resource] = ["op", "GET", "widgets"].map(str::to_owned);
                AuditedCall { at: ms(10), namespace: String::new(), client, verb, resource, object: None, code: 200, micros, group: String::new(), path: None }
            };
            let calls = times.iter().map(call).collect();
            verdict_on("apiCalls.latency.p90 < 1ms", calls, problem.map(str::to_owned))
        };
        let (before, chosen) = (verdict(&times, None), chosen.index(times.len()));
        times[chosen] += delay;
        assert!(before == Pass || verdict(&times, None) != Pass);
        times.remove(chosen);
        assert_ne!(verdict(&times, Some("a line is damaged")), Pass);
    }
}

#[test]
fn every_refusal_is_an_error_but_those_of_discovery() {
    let errors = |call| verdict("apiCalls.errors == 0", &[call]);
    let calls = ["10 op WATCH widgets 403", "10 op PUT leases 403", "10 op GET  404"];
    assert_eq!(calls.map(errors), [Fail, Fail, Pass]);
}

#[test]
fn a_stop_fails_only_if_the_process_crashed_or_hung() {
    let check = |has_failed| {
        let (name, status) = ("op".to_owned(), "it ended (exit status: 3)".to_owned());
        let stopped = Event::ProcessStopped { name, status, has_failed, last_lines: Vec::new() };
        operator("podStartup.count == 0").at(1500, stopped).check("keeps running")
    };
    assert_eq!([false, true].map(|it| check(it).verdict), [Pass, Fail]);
    assert!(check(false).message.contains("exit status: 3"));
}

#[test]
fn a_failover_is_timed_and_one_that_never_came_or_was_never_tried_cannot_pass() {
    let after = |to: Option<&str>| {
        let (process, lease, from) = ("op".into(), "a/b".into(), "op-1".into());
        let failover = crate::history::Failover {
            process,
            lease,
            since: ms(100),
            from,
            to: to.map(str::to_owned),
        };
        let mut run = operator("failover.max < 1s");
        run.at(900, Event::FailedOver(failover.into()));
        [run.check("failover.max"), run.check("fails over")]
    };
    let [timed, taken] = after(Some("op-2"));
    assert_eq!((timed.verdict, timed.value, taken.verdict), (Pass, Some(0.8), Pass));
    assert_eq!(after(None).map(|it| it.verdict), [Fail; 2]);
    let mut run = operator("failover.max < 1s");
    run.at(900, Event::ProcessUntouched { name: "op".into(), reason: "it had no leader".into() });
    assert_eq!(run.check("failover.max").verdict, Inconclusive);
    assert_check(&run.check("keeps running"), Inconclusive, "it had no leader");
}
