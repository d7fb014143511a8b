//! Replays what real autoscalers sent in `node-group-scale`, so that the wire is not only tested
//! against our own client. To record more, run that with `--autoscaler`, and keep what follows
//! `cloud call: ` in `logs/fake-node.log`.

use std::time::Instant;

use base64::{Engine, prelude::BASE64_STANDARD};
use prost::Message;

use super::{instance_group::State, service::Provider, wire};
use crate::{builtin, sim::kubelet::Blueprint};

fn replay(recording: &str) {
    let scenario = builtin::scenario("node-group-scale").unwrap();
    let mut provider =
        Provider::new(scenario.cloud_groups(), Blueprint::new(false, "1.34.3"), Vec::new());
    let (mut sizes, mut grouped, mut ungrouped) = (vec![0], 0, 0);
    for (method, request) in
        recording.lines().map(|line| line.split_once(' ').unwrap_or((line, "")))
    {
        let request = BASE64_STANDARD.decode(request).unwrap();
        let answer = provider
            .answer(method, &request, Instant::now())
            .unwrap_or_else(|refusal| panic!("{method}: {refusal:?}"));
        match method {
            "NodeGroupForNode" => {
                match wire::Groups::decode(&*answer).unwrap().groups[0].id.as_str() {
                    "pool" => grouped += 1,
                    _ => ungrouped += 1,
                }
            }
            "NodeGroupTemplateNodeInfo" => {
                let (first, second) = answer.split_at(answer.len() / 2);
                assert_eq!((first[0], second[0], &first[1..]), (0x0a, 0x12, &second[1..]));
            }
            _ => {}
        }
        let pool = &mut provider.groups[0];
        pool.names(|state| matches!(state, State::Booting(_)))
            .iter()
            .for_each(|name| pool.carried_out(name, true));
        sizes.push(pool.target());
    }
    sizes.dedup();
    sizes.retain(|size| [0, 3].contains(size));
    assert_eq!(sizes, [0, 3, 0, 3, 0]);
    assert!(grouped >= 6 && ungrouped >= 1, "{grouped}, {ungrouped}");
}

#[test]
fn autoscaler_1_29() {
    replay(include_str!("recorded/1.29.0.calls"));
}

#[test]
fn autoscaler_1_34() {
    replay(include_str!("recorded/1.34.2.calls"));
}
