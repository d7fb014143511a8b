//! On a real API server, each type reads the same from protobuf as from JSON.

use std::fmt::Debug;

use kubegale_model::scenario::NodeGroup;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Cluster;
use crate::{
    client::{Api, Call, objects, objects::List},
    options::Options,
};

const PODS: &str = "/api/v1/namespaces/default/pods";
const TIME: &str = "2020-01-02T03:04:05Z";

/// Sets every field that we read, each to a value of its own.
async fn make_pod(api: &Api) {
    let resources = json!({"requests": {"cpu": "100m", "memory": "1Mi"}, "limits": {"cpu": "2"}});
    let probe = |delay: u32| json!({"exec": {"command": ["true"]}, "initialDelaySeconds": delay});
    let pod = json!({
        "metadata": {
            "name": "full", "labels": {"b": "", "a": "1"}, "annotations": {"note": "é\n"}, "finalizers": ["example.com/hold"],
            "ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Thing", "name": "one", "uid": "1", "controller": true}],
        },
        "spec": {
            "nodeName": "nowhere", "nodeSelector": {"zone": "a"}, "hostNetwork": true, "restartPolicy": "OnFailure",
            "readinessGates": [{"conditionType": "example.com/gate"}],
            "activeDeadlineSeconds": 600, "terminationGracePeriodSeconds": 700,
            "resources": {"requests": {"cpu": "1", "memory": "1Gi"}},
            "volumes": [
                {"name": "data", "secret": {"secretName": "a", "items": [{"key": "k", "path": "p"}]}},
                {"name": "map", "configMap": {"name": "b", "items": [{"key": "l", "path": "p"}]}},
                {"name": "spare", "configMap": {"name": "c", "optional": true}},
                {"name": "both", "projected": {"sources": [{"secret": {"name": "d"}}, {"configMap": {"name": "e"}}, {"secret": {"name": "f", "optional": true}}]}},
            ],
            "initContainers": [{"name": "side", "image": "one", "restartPolicy": "Always"}],
            "containers": [{
                "name": "main", "image": "two", "resources": resources,
                "env": [
                    {"name": "A", "valueFrom": {"secretKeyRef": {"name": "g", "key": "m"}}},
                    {"name": "B", "valueFrom": {"configMapKeyRef": {"name": "h", "key": "n"}}},
                    {"name": "C", "valueFrom": {"secretKeyRef": {"name": "i", "key": "o", "optional": true}}},
                ],
                "envFrom": [{"secretRef": {"name": "j"}}, {"configMapRef": {"name": "k"}}, {"secretRef": {"name": "l", "optional": true}}],
                "resizePolicy": [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}],
                "volumeMounts": [{"name": "data", "mountPath": "/data", "readOnly": true}],
                "startupProbe": probe(1), "readinessProbe": probe(2), "livenessProbe": probe(3),
                "lifecycle": {"postStart": {"sleep": {"seconds": 4}}, "preStop": {"sleep": {"seconds": 5}}},
            }],
        },
    });
    let exit = json!({"exitCode": -1, "reason": "Error", "message": "oops", "startedAt": TIME, "finishedAt": "2021-01-01T00:00:00Z", "containerID": "x://0"});
    let status = json!({"status": {
        "phase": "Running", "reason": "Why", "message": "what", "observedGeneration": 1, "startTime": TIME,
        "hostIP": "127.1.0.1", "podIP": "127.1.0.2",
        "conditions": [
            {"type": "Ready", "status": "True", "reason": "Fine", "message": "all is", "observedGeneration": 2, "lastTransitionTime": TIME},
            {"type": "example.com/gate", "status": "False"},
        ],
        "initContainerStatuses": [{"name": "side", "state": {"waiting": {"reason": "Busy", "message": "soon"}}, "lastState": {"terminated": {"exitCode": 0}}, "resources": {}}],
        "containerStatuses": [{
            "name": "main", "image": "two", "imageID": "x://two", "containerID": "x://1", "ready": true, "started": false, "restartCount": 3,
            "state": {"running": {"startedAt": TIME}}, "lastState": {"terminated": exit},
            "resources": resources, "allocatedResources": {"cpu": "50m"},
            "volumeMounts": [{"name": "data", "mountPath": "/data", "readOnly": true, "recursiveReadOnly": "Disabled"}],
        }],
        "ephemeralContainerStatuses": [{"name": "debug", "state": {"terminated": exit}}],
    }});
    let debug = json!({"spec": {"ephemeralContainers": [{"name": "debug", "image": "three"}]}});
    let mut unbound = json!({"metadata": {"name": "unbound"}, "spec": {"containers": [{"name": "main", "image": "one"}]}});
    unbound["spec"]["schedulerName"] = json!("nobody");
    for call in [
        Call::create(PODS, &pod),
        Call::patch(format!("{PODS}/full/ephemeralcontainers"), &debug),
        Call::patch(format!("{PODS}/full/status"), &status),
        Call::delete(format!("{PODS}/full"), None),
        Call::create(PODS, &unbound),
    ] {
        api.must::<Value>(call).await.unwrap();
    }
}

async fn assert_alike<T: DeserializeOwned + Debug>(api: &Api, path: &str, count: usize) {
    let json: List<T> = api.must(Call::get(path)).await.unwrap();
    let same_moment = format!(
        "{path}?resourceVersionMatch=Exact&resourceVersion={}",
        json.metadata.resource_version
    );
    let call = Call::get(same_moment).unread();
    assert!(api.send(&call).await.unwrap().starts_with(b"k8s\0"));
    let protobuf: List<T> = api.must(call).await.unwrap();
    assert_eq!(protobuf.metadata.resource_version, json.metadata.resource_version);
    assert_eq!(format!("{:#?}", protobuf.items), format!("{:#?}", json.items));
    assert_eq!(json.items.len(), count, "{path}");
}

#[tokio::test]
async fn protobuf_and_json_read_alike() {
    let cluster = Cluster::start(NodeGroup::new(1), &Options::new()).await.unwrap();
    let (api, nodes) = (cluster.0.api(), "/api/v1/nodes");
    assert_alike::<objects::Pod>(api, PODS, 0).await;
    make_pod(api).await;
    let node = json!({
        "metadata": {"name": "other"}, "spec": {"taints": [{"key": "busy", "effect": "NoSchedule"}]},
        "status": {"capacity": {"cpu": "3"}, "allocatable": {"cpu": "2"}, "nodeInfo": {"bootID": "7"}},
    });
    api.must::<Value>(Call::create(nodes, &node)).await.unwrap();
    assert_alike::<crate::sim::kubelet::Pod>(api, PODS, 2).await;
    assert_alike::<objects::Pod>(api, PODS, 2).await;
    assert_alike::<crate::sim::kubelet::Node>(api, nodes, 2).await;
    assert_alike::<objects::Node>(api, nodes, 2).await;
}
