//! Known delays and known defects, to see that they are measured as what they are.

use std::time::Duration;

use kubegale::{
    Fault, Profile,
    report::{Cause, Leg, Verdict},
    scenario::{Behaviour, NodeGroup, Scale, Scenario, Tuning, Workload},
    units::Rate,
};
use serial_test::serial;

use crate::{check, options, run};

fn web(workload: Workload) -> Scenario {
    Scenario::new("measurement").nodes("workers", NodeGroup::new(3)).workload("web", workload)
}

fn median(legs: &[Leg], name: &str) -> f64 {
    legs.iter().find(|leg| leg.name == name).unwrap().p50.unwrap()
}

#[tokio::test]
#[serial]
async fn a_delay_is_measured_on_its_own_leg() {
    let delays =
        Behaviour::default().start(Duration::from_millis(300)).stop(Duration::from_millis(600));
    let scenario = web(Workload::new(0).behaviour(delays))
        .phase("up", [Scale::new("web", 20).rate(Rate::per_second(10))])
        .phase("down", [Scale::new("web", 0).rate(Rate::per_second(10))])
        .expect("podStartup.min >= 300ms".parse().unwrap());
    let run = run(&scenario).await;
    let [up, down] = &run.report().phases[..] else { panic!("two phases ran") };
    let (start, stop) = (median(&up.pod_startup, "run"), median(&down.pod_deletion, "remove"));
    assert!((0.28..0.5).contains(&start), "{start}");
    assert!((0.58..0.9).contains(&stop), "{stop}");
    assert!(check(&run, "podStartup").value.unwrap() >= 0.3);
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn each_phase_reports_only_its_own_delay() {
    let run = crate::run_with_nodes(
        "
workloads: {slow: {replicas: 0, behaviour: {start: 4s}}, quick: {replicas: 0}}
phases: [{name: first, steps: [scale: {workload: slow, to: 5}]}, {name: second, steps: [scale: {workload: quick, to: 3}]}]
expect: [{that: podStartup.min > 3s, during: first}, {that: podStartup.max < 3s, during: second}]",
    )
    .await;
    run.assert_passed();
    assert_eq!(
        ["first", "second"].map(|it| check(&run, &format!("during {it}")).samples),
        [Some(5), Some(3)]
    );
}

#[tokio::test]
#[serial]
async fn one_stuck_pod_in_100_fails_the_run_and_is_named() {
    let scenario = web(Workload::new(0))
        .phase("up", [Scale::new("web", 100).timeout(Duration::from_secs(8))])
        .expect("podStartup.p99 < 8s".parse().unwrap());
    let run = kubegale::run(&scenario, &options().fault(Fault::StuckStart)).await.unwrap();
    assert_eq!(check(&run, "p99").verdict, Verdict::Pass);
    let accounting = check(&run, "accounted");
    assert_eq!(accounting.verdict, Verdict::Fail);
    let [named] = &accounting.evidence[..] else { panic!("{accounting:?}") };
    assert!(named.starts_with("kubegale/web-") && named.ends_with("never started"), "{named}");
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn stock_rate_limits_show_before_the_node() {
    // Past a burst of 30, the ReplicaSet controller makes 20 calls a second: 8 s each way.
    let step = |to| [Scale::new("web", to).within(Duration::from_secs(4))];
    let scenario = web(Workload::new(0)).phase("up", step(200)).phase("down", step(0));
    let run = kubegale::run(&scenario, &options().profile(Profile::Stock)).await.unwrap();
    for (name, cause) in
        [("up:", "before the pod was created"), ("down:", "before the pod's delete request")]
    {
        let step = check(&run, name);
        assert!(step.verdict == Verdict::Fail && step.message.contains(cause), "{step:?}");
    }
    let found = &run.report().diagnosis;
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it.cause)),
        [Cause::RateLimit; 2],
        "{found:#?}"
    );
    assert!(
        found[0].message.contains("a second, the controller manager's rate limit"),
        "{found:#?}"
    );
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn calls_that_are_turned_away_are_counted_and_explained() {
    // With no priority and fairness, a call that finds no room is refused and not queued.
    let tight = Tuning::default()
        .flag("enable-priority-and-fairness", "false")
        .flag("max-mutating-requests-inflight", "8");
    let scenario = web(Workload::new(0))
        .tune("kube-apiserver", tight)
        .phase("up", [Scale::new("web", 200).within(Duration::from_secs(90))]);
    let run = run(&scenario).await;
    let (found, clients) = (&run.report().diagnosis, &run.report().clients);
    assert!(found.iter().any(|it| it.cause == Cause::Overload), "{found:#?}");
    assert!(clients.iter().any(|it| it.throttled > 0), "{clients:#?}");
}
