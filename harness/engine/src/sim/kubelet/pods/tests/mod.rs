//! The pods' state machines, on a clock and a server that the tests control.

mod behaviour;
mod disorder;
mod server;

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use server::Server;

use super::{
    addresses::Addresses,
    admission::Demand,
    faults::Faults,
    registry::{Registry, Task},
    status::Status,
};
use crate::{
    client::{Change, names::BEHAVIOUR},
    sim::kubelet::{
        Host, POD_NETWORK,
        time::{after, between},
    },
};

const NODE: &str = "node-0";
const EPOCH: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn pod(uid: &str, behaviour: &str) -> Value {
    json!({
        "metadata": {"uid": uid, "name": uid, "namespace": "default", "generation": 1, "annotations": {BEHAVIOUR: behaviour}},
        "spec": {"nodeName": NODE, "containers": [{"name": "main", "image": "one"}]},
        "status": {"phase": "Pending"},
    })
}

struct World {
    server: Server,
    daemon: Registry,
    now: Timestamp,
    /// The seconds since the start at each write that `run_for` made, and the status after it.
    writes: Vec<(f64, Option<Status>)>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut world = Self {
            server: Server::default(),
            daemon: Self::daemon(seed, EPOCH),
            now: EPOCH,
            writes: Vec::new(),
        };
        world.relist();
        world
    }

    fn daemon(seed: u64, now: Timestamp) -> Registry {
        let mut daemon = Registry::new(Addresses::new(POD_NETWORK, seed), Faults::default(), seed);
        let allocatable =
            Demand::from_amounts(&serde_json::from_value(json!({"pods": "100"})).unwrap());
        let host =
            Host { address: "127.1.0.1".into(), allocatable, is_working: true, ..Host::default() };
        daemon.set_host(NODE, Some(host), now);
        daemon
    }

    fn relist(&mut self) {
        self.server.events.clear();
        self.daemon
            .apply(Change::Listed(self.server.pods.values().map(server::read).collect()), self.now);
        self.daemon.apply(Change::Watching, self.now);
    }

    /// Lets time pass with nothing going wrong.
    fn run_for(&mut self, seconds: u64) {
        let end = after(self.now, Duration::from_secs(seconds));
        loop {
            for event in std::mem::take(&mut self.server.events) {
                self.daemon.apply(server::change(&event), self.now);
            }
            self.daemon.wake(self.now);
            if let Some(Task { uid, write, .. }) = self.daemon.next_task(self.now) {
                let outcome = self.server.write(&uid, &write);
                self.daemon.finish(&uid, outcome, self.now);
                let status = self.server.pods.get(&uid).map(|pod| server::read(pod).status);
                self.writes.push((between(EPOCH, self.now).as_secs_f64(), status));
                assert!(self.writes.len() < 10_000, "the daemon writes without end");
            } else if self.now < end {
                self.now = self.daemon.next_wake().map_or(end, |wake| wake.min(end));
            } else {
                return;
            }
        }
    }
}
