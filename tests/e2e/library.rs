//! What a test in someone else's crate does.

use std::{fs, thread};

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::Api;
use kubegale::{
    Cluster, Options,
    report::Verdict,
    scenario::{Apply, NodeGroup, Scale, Scenario, Workload},
};
use serde_json::json;
use serial_test::parallel;

use crate::{check, options};

fn web() -> Scenario {
    Scenario::new("library").nodes("workers", NodeGroup::new(1)).workload("web", Workload::new(1))
}

#[tokio::test]
#[parallel]
async fn a_test_adds_steps_and_checks_as_it_goes() {
    let run = kubegale::run_with(&web(), &options().side_by_side(), async |test| {
        let pods: Api<Pod> = Api::namespaced(test.cluster().client()?, "kubegale");
        test.phase("up", [Scale::new("web", 3)]).await?;
        let count = pods.list(&Default::default()).await?.items.len();
        test.check("three pods", count == 3, format!("{count} pods"));
        test.check("four pods", count == 4, format!("{count} pods"));
        Ok(test.expect(
            "podStartup.count == 2".parse::<kubegale::scenario::Expectation>()?.during("up"),
        )?)
    })
    .await
    .unwrap();
    let verdicts = ["podStartup", "three pods", "four pods"].map(|name| check(&run, name).verdict);
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Pass, Verdict::Fail]);
    assert_eq!(kubegale::check(run.dir()).unwrap(), *run.report());
}

#[test]
#[parallel]
fn a_panic_keeps_its_message_and_its_evidence() {
    #[tokio::main(flavor = "current_thread")]
    async fn failing_test(options: Options) {
        let _ = kubegale::run_with(&web(), &options, async |test| {
            panic!("{}", test.cluster().kubeconfig().display())
        })
        .await;
    }

    let out = tempfile::tempdir().unwrap();
    let options = options().side_by_side().out(out.path());
    let kubeconfig =
        *thread::spawn(|| failing_test(options)).join().unwrap_err().downcast::<String>().unwrap();
    assert!(kubeconfig.ends_with("/kubeconfig") && !fs::exists(&kubeconfig).unwrap());
    let dir = fs::read_dir(out.path()).unwrap().next().unwrap().unwrap().path();
    let report = fs::read_to_string(dir.join("report.json")).unwrap();
    assert!(report.contains(&kubeconfig) && report.contains(r#""verdict": "fail""#), "{report}");
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn clusters_side_by_side_do_not_collide() {
    let own_value = async |value: &str| {
        let cluster = Cluster::start(NodeGroup::new(1), &Options::new()).await.unwrap();
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"k": value}});
        cluster.apply(Apply::object(map)).await.unwrap();
        cluster.apply(Apply::file("e2e/shop.yaml")).await.unwrap();
        let maps: Api<ConfigMap> = Api::default_namespaced(cluster.client().unwrap());
        (maps.get("c").await.unwrap().data.unwrap()["k"].clone(), cluster)
    };
    let ((first, _a), (second, _b)) = tokio::join!(own_value("a"), own_value("b"));
    assert_eq!([first, second], ["a", "b"]);
}
