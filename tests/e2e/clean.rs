//! Cleaning an existing cluster that is large, partly broken, or in use by a run.

use std::sync::mpsc;

use kubegale::{Cluster, Options, Progress, scenario::NodeGroup};
use serde_json::{Value, json};
use serial_test::{parallel, serial};

use crate::{existing::Host, options, with_nodes};

/// Writes past `apply`, which would mend what is broken here on purpose.
async fn create(cluster: &Cluster, path: &str, object: Value) -> kube::Result<String> {
    let body = object.to_string().into_bytes();
    let request = kube::core::Request::new(path).create(&Default::default(), body).unwrap();
    cluster.client().unwrap().request_text(request).await
}

/// Leaves objects as a killed run would.
pub(crate) async fn leave_config_maps(cluster: &Cluster, count: u32) {
    let client = cluster.client().unwrap();
    let maps = kube::Api::<k8s_openapi::api::core::v1::ConfigMap>::namespaced(client, "default");
    for index in 0..count {
        let metadata =
            json!({"name": format!("left-{index}"), "labels": {"kubegale.io/run": "killed"}});
        let map = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        maps.create(&Default::default(), &map).await.unwrap();
    }
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn cleaning_goes_on_past_what_is_broken_and_says_what_it_could_not_see() {
    let host = Cluster::start(NodeGroup::new(0), &Options::new()).await.unwrap();
    let (warn, warnings) = mpsc::channel();
    let guest = options().existing(host.kubeconfig()).on_progress(move |progress| {
        if let Progress::Warning(warning) = progress {
            warn.send(warning).unwrap();
        }
    });
    let version = |name: &str| json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": {"type": "object"}}});
    let webhook =
        json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1"}});
    let definition = json!({"metadata": {"name": "widgets.example.com"}, "spec": {
        "group": "example.com", "scope": "Cluster", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [version("v1"), version("v2")], "conversion": {"strategy": "Webhook", "webhook": webhook},
    }});
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    create(&host, definitions, definition).await.unwrap();
    // This is more than one page, and takes long enough for the new kind to be served.
    leave_config_maps(&host, 600).await;
    let widget =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}});
    create(&host, "/apis/example.com/v1/widgets", widget).await.unwrap();
    assert_eq!(kubegale::clean(&guest).await.unwrap().len(), 600);
    let warning = warnings.try_recv().unwrap();
    assert!(warning.starts_with("widgets.example.com could not be listed"), "{warning}");

    let service = json!({"metadata": {"name": "v1.down.example.com"}, "spec": {
        "group": "down.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "down"},
    }});
    create(&host, "/apis/apiregistration.k8s.io/v1/apiservices", service).await.unwrap();
    leave_config_maps(&host, 100).await;
    let error = kubegale::clean(&guest).await.unwrap_err().to_string();
    assert!(
        error.contains("could not be discovered") && error.contains("down.example.com"),
        "{error}"
    );
    // They can be made again only if they were removed all the same.
    leave_config_maps(&host, 1).await;
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn clean_removes_an_ended_run_and_leaves_an_active_one() {
    // This run was killed on a machine whose clock is far ahead.
    let ended_run = r#"
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: kubegale-run-killed
  namespace: kube-node-lease
  labels: {kubegale.io/run: killed}
  annotations: {kubegale.io/private-directory: /nonexistent}
spec: {renewTime: "2999-01-01T00:00:00.000000Z"}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: left, labels: {kubegale.io/run: killed}}}"#;
    let host = Host::start(ended_run).await;
    let (sender, warnings) = mpsc::channel();
    let clean_options = host.build_guest_options().on_progress(move |progress| {
        if let Progress::Warning(warning) = progress {
            sender.send(warning).unwrap();
        }
    });
    let scenario = with_nodes("\nworkloads: {web: {replicas: 3}}\nexpect: [podStartup.count == 3]");
    let guest_options = host.build_guest_options();
    let run = kubegale::run_with(&scenario, &guest_options, async |_| {
        let objects_before = host.list_cluster_objects();
        let removed = kubegale::clean(&clean_options).await?;
        assert_eq!(removed, ["configmap/left", "kube-node-lease/lease/kubegale-run-killed"]);
        assert!(warnings.try_recv()?.contains("is still active"));

        // From another machine, only the renewals of the Lease show that the run is active.
        host.run_kubectl(
            "annotate leases -n kube-node-lease -l kubegale.io/run --overwrite \
             kubegale.io/private-directory=/nonexistent",
        );
        assert_eq!(kubegale::clean(&clean_options).await?, [""; 0]);
        assert!(warnings.try_recv()?.contains("is still active"));
        assert_eq!(host.list_cluster_objects(), objects_before);
        Ok(())
    });
    run.await.unwrap().assert_passed();
    assert_eq!(host.run_kubectl("get leases -A -l kubegale.io/run -o name"), "");
}
