//! Where pods were placed, and when their Services knew of them.

use super::*;
use crate::{
    base::Verdict::{Fail, Inconclusive, Pass},
    history::{NodeState, Room, Routing, ServiceChange, Subject},
};

/// A node of 10 cores in each of the zones a, b and c, with so many pods of 100m.
fn placed(expect: &str, pods: [u32; 3]) -> Check {
    let (mut run, mut numbers) = (Run::of(&format!("expect: [{expect}]")), 0..);
    for (zone, count) in ["a", "b", "c"].into_iter().zip(pods) {
        let (labels, allocatable) = (
            labels(&[("topology.kubernetes.io/zone", zone)]),
            Some(Room { millicores: 10_000, bytes: 1 }),
        );
        run.at(
            0,
            Event::NodeSeen(
                NodeState { name: zone.into(), labels, allocatable, ..NodeState::default() }.into(),
            ),
        );
        for number in numbers.by_ref().take(count as usize) {
            run.pod(10, number, |pod| {
                (pod.node, pod.reserved) =
                    (Some(zone.into()), Some(Room { millicores: 100, bytes: 0 }.into()))
            });
        }
    }
    run.report().checks.remove(0)
}

#[test]
fn an_empty_zone_counts_in_the_skew_unless_its_nodes_are_left_out() {
    const SKEW: &str = "that: topologySkew.final <= 1, workload: web";
    assert_check(&placed(&format!("{{{SKEW}}}"), [45, 42, 13]), Fail, "45 in a, 42 in b, 13 in c");
    assert_eq!(
        [[34, 33, 33], [5, 5, 0], [0; 3]].map(|it| placed(&format!("{{{SKEW}}}"), it).verdict),
        [Pass, Fail, Inconclusive]
    );
    assert_eq!(
        placed(&format!("{{{SKEW}, nodeSelector: topology.kubernetes.io/zone!=c}}"), [5, 5, 0])
            .verdict,
        Pass
    );
    assert_check(
        &placed(&format!("{{{SKEW}, topologyKey: rack}}"), [5, 5, 0]),
        Inconclusive,
        "no node has the label rack",
    );
}

#[test]
fn the_requested_share_is_of_the_chosen_nodes() {
    assert_eq!(placed("requestedShare.cpu.final < 50%", [90, 0, 0]).value, Some(0.3));
    assert_eq!(
        placed(
            "{that: requestedShare.cpu.max < 50%, nodeSelector: topology.kubernetes.io/zone=a}",
            [90, 0, 0]
        )
        .verdict,
        Fail
    );
}

#[test]
fn a_ready_pod_is_owed_to_each_service_that_selects_it() {
    let mut run = Run::expecting("endpointLatency.max < 1s");
    let change = |service: &str, change| {
        Event::ServiceChanged(
            ServiceChange { namespace: "kubegale".into(), service: service.into(), change }.into(),
        )
    };
    let shows = |service| {
        change(service, Routing::Endpoints { added: vec!["uid-0".into()], removed: Vec::new() })
    };
    run.at(0, Event::Watching(Subject::Endpoints))
        .scale(0, 1)
        .pod(5, 0, |pod| pod.labels = labels(&[("app", "web")]))
        .started(10, 100, 0);
    run.at(0, change("web", Routing::Selects(labels(&[("app", "web")]))))
        .at(0, change("db", Routing::Selects(labels(&[("app", "db")]))));
    assert_eq!(run.at(350, shows("web")).check("endpointLatency").value, Some(0.25));
    run.at(5000, change("late", Routing::Selects(labels(&[("app", "web")]))));
    assert_check(&run.check("every endpoint arrives"), Fail, "web-0 for the Service late: never");
    assert_eq!(run.at(5400, shows("late")).check("endpointLatency").value, Some(0.4));
}
