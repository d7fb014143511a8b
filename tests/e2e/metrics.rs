//! Prometheus measures of the real control plane.

use std::process::Command;

use kubegale::{
    report::Verdict::Inconclusive,
    scenario::{Apply, Expectation, Scale, Step},
};
use serde_json::json;
use serial_test::parallel;

use crate::{assert_check, check, options, with_nodes};

/// The sum of the lines of `page` that begin with `name` and have each of `labels`.
fn total(page: &str, name: &str, labels: &[&str]) -> f64 {
    let lines = page.lines().filter(|line| {
        line.starts_with(&format!("{name}{{")) && labels.iter().all(|it| line.contains(it))
    });
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

#[tokio::test]
#[parallel]
async fn a_count_and_an_increase_equal_those_of_two_raw_scrapes() {
    let scenario = with_nodes(
        r#"
workloads: {web: {replicas: 0}}
measures:
  writes: {component: kube-apiserver, metric: 'apiserver_request_total{resource="secrets",verb=~"POST|PUT"}'}
  times: {component: kube-apiserver, metric: 'apiserver_request_duration_seconds{resource="secrets",verb="POST"}'}
  bound: {component: kube-scheduler, metric: 'scheduler_schedule_attempts_total{result="scheduled"}'}
  depth: {component: kube-controller-manager, metric: workqueue_depth, selector: name=replicaset}
  leader: {component: etcd, metric: etcd_server_has_leader}
  typo: {component: etcd, metric: etcd_server_has_leeder}
expect: [depth.final == 0, leader.min == 1, typo.max == 0]"#,
    );
    let secrets = |name, copies| {
        Apply::object(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}))
            .copies(copies)
    };
    let (mut pages, options) = (Vec::new(), options().side_by_side());
    let run = kubegale::run_with(&scenario, &options, async |test| {
        let mut scrape = Command::new(test.cluster().kubectl().await?);
        scrape.env("KUBECONFIG", test.cluster().kubeconfig()).args(["get", "--raw", "/metrics"]);
        test.phase("before", [Step::from(secrets("a", 7)), Scale::new("web", 2).into()]).await?;
        pages.push(String::from_utf8(scrape.output()?.stdout)?);
        test.phase("counted", [Step::from(secrets("b", 23)), Scale::new("web", 7).into()]).await?;
        pages.push(String::from_utf8(scrape.output()?.stdout)?);
        test.phase("after", [secrets("c", 3)]).await?;
        for text in
            ["writes.increase == 23", "times.count == 23", "times.sum > 0", "bound.increase == 5"]
        {
            test.expect(text.parse::<Expectation>()?.during("counted"))?;
        }
        Ok(())
    });
    let run = run.await.unwrap();
    let raw = |name| {
        Vec::from_iter(
            pages.iter().map(|it| total(it, name, &["resource=\"secrets\"", "verb=\"POST\""])),
        )
    };
    for (measure, name) in [
        ("writes.increase", "apiserver_request_total"),
        ("times.count", "apiserver_request_duration_seconds_count"),
        ("times.sum", "apiserver_request_duration_seconds_sum"),
    ] {
        let (ours, theirs) = (check(&run, measure).value.unwrap(), raw(name)[1] - raw(name)[0]);
        assert!((ours - theirs).abs() < 1e-9 && theirs > 0.0, "{measure}: {ours} {theirs}");
    }
    assert_check(&run, "typo", Inconclusive, "the nearest are `etcd_server_has_leader`");
    let amiss =
        run.report().checks.iter().filter(|it| it.verdict != kubegale::report::Verdict::Pass);
    assert_eq!(amiss.count(), 1, "{:#?}", run.report().checks);
}
