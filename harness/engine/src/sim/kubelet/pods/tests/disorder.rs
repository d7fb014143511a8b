//! Whatever the order of events and answers, phases only advance, each pod gets one final DELETE,
//! and nothing of a pod is left once it is gone. The server checks the first at every write.

use std::collections::HashSet;

use proptest::{prelude::*, sample::Index, test_runner::Config};

use super::*;
use crate::sim::kubelet::pods::lifecycle::{Outcome, Write};

const BEHAVIOURS: [&str; 8] = [
    "",
    "lifecycle: instant",
    "{start: 0s..3s, ready: 0s..2s, stop: 0s..2s}",
    "{lifecycle: instant, start: 1s, ignoresSigterm: true}",
    "{run: 0s..2s, exitCode: 1}",
    "run: 1s",
    "crashLoop: true",
    "imagePullFailure: true",
];
/// So many of the above give a pod that ends up Ready.
const SERVERS: usize = 4;

#[derive(Debug, Clone)]
enum Act {
    Create {
        behaviour: usize,
        policy: &'static str,
        has_inits: bool,
        has_finalizer: bool,
    },
    Delete(Index, i64),
    /// As the node lifecycle controller does.
    MarkUnready(Index),
    /// As the garbage collector does.
    MarkFailed(Index),
    Deliver(Index),
    Repeat(Index),
    Lose(Index),
    Relist,
    Restart,
    Pass(u64),
    Send,
    /// With whether the write is made, and whether the answer comes.
    Answer(Index, bool, bool),
}

fn acts() -> impl Strategy<Value = Vec<Act>> {
    let (index, often) = (any::<Index>, || prop::bool::weighted(0.9));
    let policy = prop::sample::select(&["Always", "OnFailure", "Never"][..]);
    let create = (0..BEHAVIOURS.len(), policy, any::<bool>(), any::<bool>());
    let act = prop_oneof![
        2 => create.prop_map(|(behaviour, policy, has_inits, has_finalizer)| Act::Create { behaviour, policy, has_inits, has_finalizer }),
        2 => (index(), prop::sample::select(&[0, 1, 30, 30][..])).prop_map(|(pod, grace)| Act::Delete(pod, grace)),
        1 => index().prop_map(Act::MarkUnready),
        1 => index().prop_map(Act::MarkFailed),
        14 => index().prop_map(Act::Deliver),
        3 => index().prop_map(Act::Repeat),
        1 => index().prop_map(Act::Lose),
        1 => prop_oneof![Just(Act::Relist), Just(Act::Restart)],
        4 => (0..3000u64).prop_map(Act::Pass),
        14 => Just(Act::Send),
        14 => (index(), often(), often()).prop_map(|(task, made, answered)| Act::Answer(task, made, answered)),
    ];
    prop::collection::vec(act, 0..300)
}

struct Play {
    world: World,
    under_way: Vec<Task>,
    /// The pods whose final DELETE this daemon knows to have been made.
    removed: HashSet<String>,
    servers: HashSet<String>,
}

impl Play {
    fn act(&mut self, number: usize, act: Act) {
        let World { server, daemon, now, .. } = &mut self.world;
        let uids = Vec::from_iter(server.pods.keys().cloned());
        let events = server.events.len();
        match act {
            Act::Create { behaviour, policy, has_inits, has_finalizer } => {
                let uid = format!("pod-{number}");
                let mut pod = pod(&uid, BEHAVIOURS[behaviour]);
                pod["spec"]["restartPolicy"] = json!(policy);
                if has_inits {
                    pod["spec"]["initContainers"] = json!([{"name": "side", "restartPolicy": "Always", "startupProbe": {}}, {"name": "init"}]);
                }
                pod["metadata"]["finalizers"] =
                    json!(Vec::from_iter(has_finalizer.then_some("hold")));
                server.store(pod);
                self.servers.extend((behaviour < SERVERS).then_some(uid));
            }
            Act::Delete(pod, grace) if !uids.is_empty() => {
                server.delete(&uids[pod.index(uids.len())], grace);
            }
            Act::MarkUnready(pod) if !uids.is_empty() => {
                let unready = json!({"conditions": [{"type": "Ready", "status": "False"}]});
                server.edit(&uids[pod.index(uids.len())], |pod| {
                    server::merge(&mut pod["status"], &unready)
                });
            }
            Act::MarkFailed(pod) if !uids.is_empty() => {
                server.edit(&uids[pod.index(uids.len())], |pod| {
                    if pod["status"]["phase"] != "Succeeded" {
                        pod["status"]["phase"] = json!("Failed");
                    }
                });
                self.servers.remove(&uids[pod.index(uids.len())]);
            }
            Act::Deliver(event) if events > 0 => {
                daemon.apply(server::change(&server.events.remove(event.index(events))), *now)
            }
            Act::Repeat(event) if events > 0 => {
                daemon.apply(server::change(event.get(&server.events)), *now)
            }
            Act::Lose(event) if events > 0 => drop(server.events.remove(event.index(events))),
            Act::Relist => self.world.relist(),
            Act::Restart => {
                *daemon = World::daemon(number as u64, *now);
                self.removed.clear();
                self.world.relist();
                // What the last daemon had sent still arrives.
                for task in self.under_way.drain(..) {
                    self.world.server.write(&task.uid, &task.write);
                }
            }
            Act::Pass(milliseconds) => {
                *now = after(*now, Duration::from_millis(milliseconds));
                daemon.wake(*now);
            }
            Act::Send => {
                let Some(task) = daemon.next_task(*now) else { return };
                assert!(!self.removed.contains(&task.uid), "{task:?} came after the final DELETE");
                assert!(self.under_way.iter().all(|other| other.uid != task.uid));
                self.under_way.push(task);
            }
            Act::Answer(task, made, answered) if !self.under_way.is_empty() => {
                let task = self.under_way.remove(task.index(self.under_way.len()));
                self.answer(task, made, answered);
            }
            _ => {}
        }
    }

    fn answer(&mut self, Task { uid, write, .. }: Task, made: bool, answered: bool) {
        let outcome = made.then(|| self.world.server.write(&uid, &write)).filter(|_| answered);
        self.world.daemon.finish(&uid, outcome.unwrap_or(Outcome::Failed), self.world.now);
        self.removed.extend((write == Write::Remove && outcome.is_some()).then_some(uid));
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, ..crate::seeded() })]

    #[test]
    fn order_comes_out_of_any_disorder(acts in acts()) {
        let mut play = Play { world: World::new(0), under_way: Vec::new(), removed: HashSet::new(), servers: HashSet::new() };
        for (number, act) in acts.into_iter().enumerate() {
            play.act(number, act);
        }
        for task in std::mem::take(&mut play.under_way) {
            play.answer(task, true, true);
        }
        let Play { mut world, servers, .. } = play;
        world.relist();
        world.run_for(60);
        let pods = Vec::from_iter(world.server.pods.values().map(server::read));
        let addresses = Vec::from_iter(pods.iter().filter_map(|pod| pod.status.address()));
        prop_assert_eq!(HashSet::<_>::from_iter(&addresses).len(), addresses.len());
        for pod in pods.iter().filter(|pod| servers.contains(&pod.metadata.uid) && !pod.metadata.is_deleting()) {
            prop_assert!(pod.status.holds("Ready"), "{pod:?}");
            prop_assert!(pod.status.containers().all(|it| it.restart_count == 0), "{pod:?}");
        }

        pods.iter().for_each(|pod| _ = world.server.delete(&pod.metadata.uid, 30));
        world.run_for(60);
        for (uid, pod) in world.server.pods.clone() {
            prop_assert_eq!(&pod["metadata"]["finalizers"], &json!(["hold"]));
            prop_assert!(server::read(&pod).status.phase.is_terminal(), "{pod}");
            world.server.edit(&uid, |pod| pod["metadata"]["finalizers"] = json!([]));
        }
        world.run_for(0);
        prop_assert!(world.server.pods.is_empty() && world.daemon.is_empty(), "{:?}", world.daemon);
    }
}
