//! A run as a guest in a cluster that has other things in it.

mod host;
mod permissions;
mod storage;

pub(crate) use host::Host;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Namespace, Node, PersistentVolume, Pod},
};
use kube::{Api, Resource, ResourceExt};
use kubegale::{
    Cluster, ErrorKind, Options, builtin,
    scenario::{Apply, NodeGroup},
};
use serde_json::json;
use serial_test::serial;

use crate::{options, with_nodes};

/// The name and version of each object of a kind.
async fn versions<K>(cluster: &Cluster) -> Vec<(String, Option<String>)>
where
    K: Resource<DynamicType = ()>
        + Clone
        + std::fmt::Debug
        + k8s_openapi::serde::de::DeserializeOwned,
{
    let all = Api::<K>::all(cluster.client().unwrap()).list(&Default::default()).await.unwrap();
    all.iter().map(|it| (it.name_any(), it.resource_version())).collect()
}

async fn inventory(cluster: &Cluster) -> impl PartialEq + std::fmt::Debug + use<> {
    tokio::join!(
        versions::<Node>(cluster),
        versions::<Pod>(cluster),
        versions::<Deployment>(cluster),
        versions::<Namespace>(cluster),
        versions::<PersistentVolume>(cluster)
    )
}

/// The host is one of ours, and so has our namespaces. Its metrics API lives in one.
pub(crate) async fn make_room_for_a_guest(host: &Cluster) {
    let namespaces = Api::<Namespace>::all(host.client().unwrap());
    let services = kube::api::ApiResource::from_gvk(&kube::api::GroupVersionKind::gvk(
        "apiregistration.k8s.io",
        "v1",
        "APIService",
    ));
    Api::<kube::api::DynamicObject>::all_with(host.client().unwrap(), &services)
        .delete("v1beta1.metrics.k8s.io", &Default::default())
        .await
        .unwrap();
    for name in ["kubegale", "kubegale-system"] {
        namespaces.delete(name, &Default::default()).await.unwrap();
    }
    while namespaces
        .list(&Default::default())
        .await
        .unwrap()
        .iter()
        .any(|it| it.name_any().starts_with("kubegale"))
    {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_guest_touches_only_its_own_and_leaves_nothing() {
    let host = Cluster::start(NodeGroup::new(0), &Options::new()).await.unwrap();
    let guest = options().existing(host.kubeconfig());
    let scenario = |steps: &str| {
        with_nodes(&format!(
            "
workloads: {{web: {{replicas: 5}}}}
phases: [{{name: p, steps: [{steps}]}}]
expect: [{{that: errorLogs.count == 0, component: fake-node}}, podStartup.count == 8]"
        ))
    };
    let taken = kubegale::run(&scenario("sleep: 1s"), &guest).await.unwrap_err();
    assert!(taken.to_string().contains("already has a namespace"), "{taken}");

    let deployment = |name: &str, replicas: u32| {
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": {
                "metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "x"}]},
            }},
        })
    };
    let mut bystander = deployment("bystander", 1);
    // No scheduler looks at its pod, so that nothing but the guest could change it.
    bystander["spec"]["template"]["spec"]["schedulerName"] = json!("none");
    host.apply(Apply::object(bystander)).await.unwrap();
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    // The guest's StatefulSet `ours` would adopt this pod, and its StatefulSet `db` this claim.
    let orphan = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ours-7", "labels": {"app": "ours"}},
        "spec": {"schedulerName": "none", "containers": [{"name": "main", "image": "x"}]},
    });
    let data = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data-db-0"}, "spec": claim});
    for object in [orphan, data] {
        host.apply(Apply::object(object)).await.unwrap();
    }
    make_room_for_a_guest(&host).await;
    let before = inventory(&host).await;

    let stateful_set = |name: &str| {
        let mut set = deployment(name, 1);
        set["kind"] = json!("StatefulSet");
        set
    };
    let steps = format!(
        "apply: {{objects: [{}, {}], within: 60s}}, delete: {{kind: deploy, within: 60s}}",
        deployment("ours", 2),
        stateful_set("ours")
    );
    kubegale::run(&scenario(&steps), &guest).await.unwrap().assert_passed();
    assert_eq!(inventory(&host).await, before);

    let mut database = stateful_set("db");
    database["spec"]["volumeClaimTemplates"] =
        json!([{"metadata": {"name": "data"}, "spec": claim}]);
    for intruder in [deployment("bystander", 2), database] {
        let step = format!("apply: {{objects: [{intruder}]}}");
        let refused = kubegale::run(&scenario(&step), &guest).await.unwrap_err();
        assert!(refused.to_string().contains("this run did not make it"), "{refused}");
        assert_eq!(inventory(&host).await, before);
    }

    drop(kubegale::run(&scenario("sleep: 1s"), &guest.clone().keep(true)).await.unwrap());
    assert!(kubegale::clean(&guest).await.unwrap().contains(&"node/workers-2".to_owned()));
    assert_eq!(inventory(&host).await, before);

    let load = builtin::scenario("load").unwrap();
    let refused = kubegale::run(&load, &guest).await.unwrap_err();
    assert!(refused.to_string().ends_with("add `--drop errorLogs`."), "{refused}");
    let run = kubegale::run(&load, &guest.clone().drop_check("errorLogs")).await.unwrap();
    run.assert_passed();
    assert!(run.report().skipped[0].starts_with("`errorLogs.count == 0`, as --drop asked"));
    assert_eq!(inventory(&host).await, before);

    let replacing = scenario("run: {command: ['true']}")
        .process("op", kubegale::scenario::Process::new("true").replaces("deployment/a"));
    let refused = kubegale::run(&replacing, &guest).await.unwrap_err();
    assert!(
        refused.to_string().contains("`replaces` of the process op needs an API server"),
        "{refused}"
    );

    let refused =
        kubegale::run(&builtin::scenario("hpa-scale").unwrap(), &guest).await.unwrap_err();
    assert!(refused.kind() == ErrorKind::BadInput && refused.partial_run().is_none(), "{refused}");
}
