//! The claims and volumes of a run, beside those of an existing cluster.

use kubegale::{report::Verdict, scenario::Apply};
use serde_json::{Value, json};
use serial_test::parallel;

use super::Host;
use crate::with_nodes;

fn build_claim(name: &str, class: Option<&str>) -> Value {
    let spec = json!({
        "storageClassName": class,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    });
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
}

fn build_volume(name: &str, class: &str) -> Value {
    let spec = json!({
        "storageClassName": class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "example.com", "volumeHandle": name},
    });
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
}

fn build_class(name: &str, provisioner: &str) -> Value {
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}, "provisioner": provisioner})
}

#[tokio::test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
async fn claims_bind_only_volumes_of_their_own_side() {
    let mut reserved = build_volume("reserved", "other");
    reserved["spec"]["claimRef"] = json!({"namespace": "default", "name": "expected"});
    let their_objects = json!({"apiVersion": "v1", "kind": "List", "items": [
        build_class("dynamic", "example.com/provisioner"),
        build_volume("free-dynamic", "dynamic"),
        build_volume("free-manual", "manual"),
        build_volume("free-fake", "fake"),
        reserved,
        build_claim("their-static", Some("static")),
        build_claim("their-default", None),
        build_claim("their-later", Some("later")),
    ]});
    let host = Host::start(&their_objects.to_string()).await;
    let read_state = || {
        let columns = "custom-columns=:.metadata.name,:.spec.storageClassName,:.spec.volumeName,:.spec.claimRef.uid";
        host.run_kubectl(&format!("get pv,pvc,storageclasses -o {columns}"))
    };
    let state_before = read_state();

    let mut default_class = build_class("later", "kubegale.io/fake");
    default_class["metadata"]["annotations"] =
        json!({"storageclass.kubernetes.io/is-default-class": "true"});
    let unbound = json!([
        build_class("fake", "kubegale.io/fake"),
        default_class,
        build_volume("own-static", "static"),
        build_claim("dynamic", Some("dynamic")),
        build_claim("manual", Some("manual")),
    ]);
    let bound = json!([
        build_claim("fake", Some("fake")),
        build_claim("static", Some("static")),
        build_claim("default", None),
    ]);
    let script = format!(
        "echo '{}' | kubectl create -n kubegale -f -
         kubectl get storageclass $(kubectl get pvc dynamic -o jsonpath={{..storageClassName}}) | grep example.com/",
        build_claim("of-command", Some("manual"))
    );
    let steps = json!([
        {"apply": {"objects": unbound, "until": "exists"}},
        {"run": {"command": ["sh", "-ec", script]}},
        {"apply": {"objects": bound, "until": ".status.phase == Bound", "within": "60s"}},
    ]);
    let scenario = with_nodes(&format!("\nphases: [{{name: claims, steps: {steps}}}]"));
    let guest_options = host.build_guest_options();
    let run = kubegale::run_with(&scenario, &guest_options, async |_| {
        let path = "jsonpath={.items[?(@.status.phase==\"Bound\")].metadata.name}";
        assert_eq!(host.run_kubectl(&format!("get pvc -A -o {path}")), "default fake static");
        Ok(())
    });
    let run = run.await.unwrap();
    assert_eq!(run.report().verdict, Verdict::Pass, "{:#?}", run.report().checks);
    assert_eq!(read_state(), state_before);

    let mut by_name = build_claim("by-name", Some("manual"));
    by_name["spec"]["volumeName"] = json!("free-manual");
    let mut for_their_claim = build_volume("own", "static");
    for_their_claim["spec"]["claimRef"] = json!({"namespace": "default", "name": "their-static"});
    for (object, expected) in [
        (by_name, "it would bind the volume free-manual"),
        (build_claim("expected", None), "it would bind the volume reserved"),
        (for_their_claim, "it would be bound to the claim their-static"),
    ] {
        let scenario =
            with_nodes("\nexpect: [podStartup.count == 0]").phase("p", [Apply::object(object)]);
        let error = kubegale::run(&scenario, &guest_options).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert_eq!(read_state(), state_before);
}
