//! The fake node against recordings of a real kubelet.

use std::fs;

use kubegale::{Cluster, Options, scenario::NodeGroup};
use serial_test::serial;

use crate::player::{Player, cases};

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn every_case_goes_as_on_a_real_kubelet() {
    let cluster = Cluster::start(NodeGroup::new(1), &Options::new()).await.unwrap();
    let (kubectl, home) = (cluster.kubectl().await.unwrap(), tempfile::tempdir().unwrap());
    let player = Player { kubectl: &kubectl, kubeconfig: cluster.kubeconfig(), home: home.path() };
    let cases = cases();
    assert!(cases.len() >= 36);
    let mut differences = String::new();
    for (case, ours) in cases.iter().zip(player.play_all(&cases, 12)) {
        let real = fs::read_to_string(&case.trace).unwrap();
        if ours != real {
            let diff = similar::TextDiff::from_lines(&real, &ours);
            differences += &diff.unified_diff().header(&case.name, "ours").to_string();
        }
    }
    assert!(differences.is_empty(), "{differences}");
    let log = fs::read_to_string(cluster.logs().join("fake-node.log")).unwrap();
    assert!(!log.contains(" ERROR "), "{log}");
}
