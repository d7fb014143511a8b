//! When things happen. The conformance test on a real API server sees to what happens.

use kubegale_model::history::PodPhase;

use super::*;

fn world(behaviour: &str, edit: impl FnOnce(&mut Value)) -> World {
    let (mut world, mut pod) = (World::new(1), pod("p", behaviour));
    edit(&mut pod);
    world.server.store(pod);
    world
}

impl World {
    /// When a write first showed a status of which `holds` is true.
    fn first(&self, holds: impl Fn(&Status) -> bool) -> Option<f64> {
        self.writes.iter().find(|(_, status)| status.as_ref().is_some_and(&holds)).map(|it| it.0)
    }

    /// Deletes the pod at 100 s. Returns how long it then took to end, and its exit code.
    fn stopped(mut self, grace: i64) -> (f64, i32) {
        self.run_for(100);
        self.server.delete("p", grace);
        self.run_for(100);
        let [.., (time, Some(last)), (_, None)] = &self.writes[..] else {
            panic!("{:?}", self.writes)
        };
        (time - 100.0, last.container_statuses[0].state.exit().unwrap().exit_code)
    }
}

#[test]
fn delays_add_up_and_an_idle_pod_causes_no_write() {
    let mut world = world("{start: 2s..2s, init: 3s, ready: 4s}", |pod| {
        pod["spec"]["initContainers"] = json!([{"name": "init"}]);
        pod["spec"]["containers"][0]["lifecycle"] = json!({"postStart": {"sleep": {"seconds": 1}}});
    });
    world.run_for(3600);
    world.daemon = World::daemon(2, world.now);
    world.relist();
    world.run_for(3600);
    assert_eq!(world.first(|status| status.phase == PodPhase::Running), Some(6.0));
    assert_eq!(world.first(|status| status.holds("Ready")), Some(10.0));
    assert_eq!(world.writes.last().unwrap().0, 10.0);
}

#[test]
fn a_container_is_killed_at_the_end_of_its_grace() {
    let plain = |behaviour| world(behaviour, |_| ());
    let hooked = |behaviour| {
        world(behaviour, |pod| {
            pod["spec"]["containers"][0]["lifecycle"] =
                json!({"preStop": {"sleep": {"seconds": 5}}})
        })
    };
    assert_eq!(plain("stop: 3s").stopped(30), (3.0, 0));
    assert_eq!(plain("stop: 40s").stopped(30), (30.0, 137));
    assert_eq!(plain("ignoresSigterm: true").stopped(1), (2.0, 137));
    assert_eq!(plain("start: 1h").stopped(30), (0.0, 137));
    assert_eq!(hooked("stop: 3s").stopped(30), (8.0, 0));
    assert_eq!(hooked("ignoresSigterm: true").stopped(5), (7.0, 137));
}

#[test]
fn restarts_back_off_up_to_five_minutes_even_across_daemons() {
    let mut world = world("crashLoop: true", |_| ());
    world.run_for(50);
    world.daemon = World::daemon(2, world.now);
    world.relist();
    world.run_for(900);
    let restart =
        |count| world.first(|status| status.container_statuses[0].restart_count == count).unwrap();
    assert_eq!(
        [1, 2, 3, 4, 5, 6, 7, 8].map(restart),
        [1.0, 12.0, 33.0, 74.0, 155.0, 316.0, 617.0, 918.0]
    );
}

#[test]
fn an_instant_pod_takes_one_status_and_one_delete() {
    let mut world = world("{lifecycle: instant, start: 1s, stop: 1s}", |pod| {
        pod["spec"]["initContainers"] = json!([{"name": "init"}]);
        pod["spec"]["containers"][0]["readinessProbe"] = json!({"initialDelaySeconds": 5});
    });
    world.run_for(10);
    world.server.delete("p", 30);
    world.run_for(10);
    let writes = world
        .writes
        .iter()
        .map(|(time, status)| (*time, status.as_ref().map(|it| it.holds("Ready"))));
    assert_eq!(Vec::from_iter(writes), [(1.0, Some(true)), (11.0, None)]);
}

#[test]
fn a_mistake_in_the_annotation_shows_on_the_pod_until_it_is_mended() {
    let mut world = world("strat: 1s", |_| ());
    world.run_for(10);
    let state = &world.server.pods["p"]["status"]["containerStatuses"][0]["state"]["waiting"];
    assert!(state["message"].as_str().unwrap().contains("did you mean `start`"), "{state}");
    world.server.edit("p", |pod| pod["metadata"]["annotations"] = json!({}));
    world.run_for(10);
    assert_eq!(world.first(|status| status.holds("Ready")), Some(10.0));
}

#[test]
fn the_seed_decides_every_draw() {
    let starts = |seed, prefix: &str| {
        let mut world = World::new(seed);
        for number in 0..20 {
            let mut pod = pod(&format!("{prefix}-{number}"), "{lifecycle: instant, start: 1s..9s}");
            pod["metadata"]["labels"] = json!({crate::client::names::WORKLOAD: "web"});
            world.server.store(pod);
        }
        world.run_for(10);
        Vec::from_iter(world.writes.iter().map(|write| write.0))
    };
    assert_eq!(starts(1, "a"), starts(1, "b"));
    assert_ne!(starts(1, "a"), starts(2, "a"));
    assert!(starts(1, "a")[0] < 3.0 && starts(1, "a")[19] > 7.0);
}

#[test]
fn a_ready_pod_can_be_made_unready() {
    let mut world = world("", |_| ());
    world.run_for(10);
    world
        .server
        .edit("p", |pod| pod["metadata"]["annotations"][BEHAVIOUR] = json!("neverReady: true"));
    world.run_for(10);
    assert_eq!(world.first(|status| status.pod_ip.is_some() && !status.holds("Ready")), Some(10.0));
}

#[test]
fn a_pod_that_just_runs_is_left_alone_until_it_changes() {
    let mut world = world("stop: 3s", |_| ());
    world.run_for(10);
    assert!(!world.daemon.is_at_work("p"));
    let writes = world.writes.len();
    world.server.edit("p", |pod| pod["metadata"]["labels"] = json!({"any": "change"}));
    world.run_for(10);
    assert_eq!(world.writes.len(), writes);
    let unready = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    world.server.edit("p", |pod| server::merge(&mut pod["status"], &unready));
    world.run_for(10);
    assert!(server::read(&world.server.pods["p"]).status.holds("Ready"));
    assert!(!world.daemon.is_at_work("p"));
}

#[test]
fn a_containers_own_restart_policy_comes_before_the_pods() {
    let after_a_failure = |of_pod: &str, of_container: &str| {
        let mut world = world("{run: 1s, exitCode: 1}", |pod| {
            pod["spec"]["restartPolicy"] = json!(of_pod);
            pod["spec"]["containers"][0]["restartPolicy"] = json!(of_container);
        });
        world.run_for(5);
        let status = server::read(&world.server.pods["p"]).status;
        (status.phase, status.container_statuses[0].restart_count > 0)
    };
    assert_eq!(after_a_failure("Always", "Never"), (PodPhase::Failed, false));
    assert_eq!(after_a_failure("Never", "OnFailure"), (PodPhase::Running, true));
}
