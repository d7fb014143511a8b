use super::*;
use crate::{
    history::{MachineSample, Period, ProcessSample},
    report::{Cause, Finding},
};

/// 200 pods. `times` gives when each is due, created and Ready.
fn started(times: impl Fn(u64) -> [u64; 3]) -> Run {
    let mut run = Run::expecting("podStartup.count <= 200");
    for pod in 0..200 {
        let [due, created, ready] = times(pod);
        run.scale(due, pod as u32 + 1).started(created, ready, pod as u32);
    }
    run
}

fn paced(ready_after: impl Fn(u64) -> u64) -> Run {
    started(|pod| [pod * 100, pod * 100 + 10, pod * 100 + ready_after(pod)])
}

fn only(run: &Run, cause: Cause) -> Finding {
    let [found] = &run.report().diagnosis[..] else { panic!("{:#?}", run.report().diagnosis) };
    assert_eq!(found.cause, cause, "{found:#?}");
    found.clone()
}

fn load(run: &mut Run, busy_millis: u64) -> &mut Run {
    for second in 1..30 {
        let processes = vec![ProcessSample { name: "etcd".into(), cpu_millis: 400, bytes: 1 }];
        run.at(
            second * 1000,
            Event::MachineSampled(MachineSample {
                millis: 1000,
                busy_millis,
                idle_millis: 2000 - busy_millis,
                processes,
            }),
        );
    }
    run
}

#[test]
fn weak_evidence_gets_no_diagnosis() {
    let mut declared = paced(|_| 4000);
    declared.scenario.workloads.get_mut(WEB).unwrap().behaviour = "{start: 4s}".parse().unwrap();
    let mut frozen = started(|pod| [pod * 10, 9000, 9001]);
    frozen.gap(0, 9001, GapCause::Stall);
    let (mut busy, few) = (paced(|_| 50), paced(|pod| if pod < 3 { 3000 } else { 50 }));
    load(&mut busy, 2000);
    let even = started(|pod| [pod * 100, pod * 100 + 2000, pod * 100 + 4000]);
    for run in [declared, frozen, busy, few, even] {
        assert_eq!(run.report().diagnosis, []);
    }
}

#[test]
fn a_flat_rate_is_a_limit_only_if_it_is_the_clients() {
    let flat = |interval: u64| {
        started(|pod| {
            [0, pod.saturating_sub(30) * interval + 1, pod.saturating_sub(30) * interval + 9]
        })
    };
    let message = only(&flat(50), Cause::RateLimit).message;
    assert!(
        message
            .starts_with("Pods were created at 20 a second, the controller manager's rate limit")
            && message.contains("--kube-api-qps"),
        "{message}"
    );
    assert!(only(&flat(80), Cause::SlowLeg).message.contains("before the pod was created"));
}

#[test]
fn a_fixed_delay_a_herd_and_a_tail_are_told_apart() {
    assert!(
        only(&paced(|_| 6000), Cause::SlowLeg)
            .message
            .contains("the node's part. Nearly every pod spent the same 5.99s")
    );
    assert!(
        only(&paced(|pod| 10_000 - pod % 100 * 100 + 20), Cause::Bunching)
            .message
            .contains("up to 100 in one second")
    );
    assert!(
        only(&paced(|pod| if pod == 7 { 30_000 } else { 50 }), Cause::Stuck).evidence[0]
            .starts_with("kubegale/web-7 on n-0: 30.0s")
    );
}

#[test]
fn a_stuck_pod_is_named_unless_events_were_lost() {
    let mut run = paced(|_| 50);
    run.scale(30_000, 199).marked(30_010, 5);
    let found = only(&run, Cause::Stuck);
    assert_eq!(
        found.message,
        "1 of 1 pod got stuck between the delete request and removal, which is the node's part."
    );
    assert_eq!(found.evidence, ["kubegale/web-5 on n-0: never went away"]);
    assert_eq!(run.gap(31_000, 32_000, GapCause::WatchLost).report().diagnosis, []);
}

#[test]
fn a_full_machine_names_who_filled_it() {
    only(load(&mut paced(|_| 6000), 1500), Cause::SlowLeg);
    let found = load(&mut paced(|_| 6000), 2000).report().diagnosis.remove(0);
    assert!(
        found.cause == Cause::Saturation && found.message.contains("other processes used 80%"),
        "{found:?}"
    );
}

#[test]
fn refusals_during_the_boot_do_not_count() {
    let mut run = paced(|_| 50);
    let mut refused = |time, period, count| {
        run.at(time, Event::ApiOverloaded { period, calls: [("POST pods".into(), count)].into() })
            .report()
            .diagnosis
    };
    assert_eq!(refused(0, Period::Boot, 100), []);
    assert_eq!(refused(30_000, Period::Setup, 140)[0].evidence, ["40 × POST pods"]);
}
