//! The built-in load tests, at the sizes of the peers' own.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use kubegale::{Run, builtin};
use serde_json::Value;

/// How many objects of each kind a run applied.
fn applied(run: &Run) -> Vec<(String, usize)> {
    let history = fs::read_to_string(run.dir().join("history.jsonl")).unwrap();
    let mut by_kind: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for line in history.lines().filter(|it| it.contains(r#""verb":"apply""#)) {
        let record: Value = serde_json::from_str(line).unwrap();
        let object = record["event"]["objectRequested"]["object"].as_str().unwrap();
        by_kind.entry(object.rsplit('/').nth(1).unwrap().into()).or_default().insert(object.into());
    }
    by_kind.into_iter().map(|(kind, all)| (kind, all.len())).collect()
}

/// The counts follow from the formulas of ClusterLoader2's `testing/load`, with its defaults.
fn assert_counts(run: &Run, [configured, other_deployments, jobs, services]: [usize; 4]) {
    let expected = [
        ("configmap", configured),
        ("daemonset", 1),
        ("deployment", configured + other_deployments),
        ("job", jobs),
        ("priorityclass", 1),
        ("secret", configured),
        ("service", services),
        ("statefulset", 2),
        ("storageclass", 1),
    ];
    assert_eq!(applied(run), expected.map(|(kind, count)| (kind.to_owned(), count)));
}

pub(crate) fn is_clusterloader2s_for_ten_nodes(run: &Run) {
    assert_counts(run, [28, 0, 2, 14 + 2]);
}

#[test]
fn load_is_short_enough_to_read() {
    assert!(builtin::source("load").unwrap().lines().count() < 150);
}

mod hundred_nodes {
    use kubegale::{
        builtin,
        scenario::{Invalid, Scenario},
    };
    use serial_test::serial;

    use super::{Run, assert_counts};

    pub(super) fn parse_scenario(name: &str) -> Result<Scenario, Invalid> {
        Scenario::from_yaml_with(builtin::source(name).unwrap(), [("nodes", 100)])
    }

    fn assert_load_counts(run: &Run) {
        assert_counts(run, [298 + 23 + 2, 500 + 1, 3, 149 + 12 + 1 + 2]);
    }

    macro_rules! define_scenario_tests {
        ($($test:ident $(then $assertion:path)?),*) => {
            $(
                #[tokio::test]
                #[serial]
                #[ignore = "it saturates the machine for minutes; `ci/tier scale` runs it"]
                async fn $test() {
                    let name = stringify!($test).replace('_', "-");
                    let run = crate::run(&parse_scenario(&name).unwrap()).await;
                    run.assert_passed();
                    $($assertion(&run);)?
                }
            )*

            pub(super) const TESTS: &[&str] = &[$(stringify!($test)),*];
        };
    }

    define_scenario_tests!(load then assert_load_counts, cluster_density, node_upgrade);
}

#[test]
fn every_scenario_with_a_nodes_parameter_is_accounted_for() {
    let untested = builtin::scenarios().filter(|name| {
        hundred_nodes::parse_scenario(name).is_ok()
            && !hundred_nodes::TESTS.contains(&&*name.replace('-', "_"))
    });
    // These are tested at their default size only, which is 100 nodes for the last two.
    let expected = ["configmap-watches", "dra-churn", "reconnect-storm", "service-fanout"];
    assert_eq!(BTreeSet::from_iter(untested), BTreeSet::from(expected));
}
