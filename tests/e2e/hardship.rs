//! A part of the long suite that `ci/hardship` runs.

use kubegale::{Cluster, ErrorKind, Options, report::Verdict, scenario::NodeGroup};
use serial_test::serial;

use crate::{existing::make_room_for_a_guest, options, with_nodes};

#[tokio::test]
#[serial]
#[ignore = "it waits 90 s for a finalizer; ci/hardship runs it"]
async fn what_the_clean_up_cannot_remove_is_listed_with_the_cause() {
    let host = Cluster::start(NodeGroup::new(0), &Options::new()).await.unwrap();
    make_room_for_a_guest(&host).await;
    let policy = with_nodes(
        r#"
phases:
  - name: p
    steps:
      - apply:
          within: 30s
          objects:
            - apiVersion: admissionregistration.k8s.io/v1
              kind: ValidatingAdmissionPolicy
              metadata: {name: keep}
              spec:
                matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [secrets]}]}
                validations: [{expression: "false", message: secrets are for ever}]
            - apiVersion: admissionregistration.k8s.io/v1
              kind: ValidatingAdmissionPolicyBinding
              metadata: {name: keep}
              spec: {policyName: keep, validationActions: [Deny]}"#,
    );
    let kubegale::scenario::Step::Apply(apply) = policy.phases[0].steps[0].clone() else {
        panic!()
    };
    host.apply(apply).await.unwrap();
    let scenario = with_nodes(
        "
phases:
  - name: p
    steps:
      - sleep: 3s
      - apply:
          within: 30s
          objects:
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.com/theirs]}}
            - {apiVersion: v1, kind: Secret, metadata: {name: kept}}",
    );
    let error = kubegale::run(&scenario, &options().existing(host.kubeconfig())).await.unwrap_err();
    for line in [
        "2 objects could not",
        "configmap/held: held by example.com/theirs",
        "secrets are for ever",
    ] {
        assert!(
            error.kind() == ErrorKind::Environment && error.to_string().contains(line),
            "{error}"
        );
    }
    let run = error.partial_run().unwrap();
    assert!(run.report().verdict == Verdict::Pass && run.dir().join("report.json").exists());
}
