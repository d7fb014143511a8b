//! Publishes a node's devices, as their DRA driver would.

use std::{collections::BTreeMap, sync::Arc};

use kubegale_model::scenario::Devices;
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;

use crate::{
    client::{Api, objects::Meta},
    sim::kubelet::stats::Stats,
};

const MOST_IN_A_SLICE: u32 = 128;

/// Reads the annotation that a node group's `devices` become.
pub(super) fn read(annotation: &str) -> serde_json::Result<BTreeMap<String, Devices>> {
    serde_json::from_str(annotation)
}

pub(super) async fn publish(
    api: Api,
    slots: Arc<Semaphore>,
    stats: Arc<Stats>,
    node: Meta,
    devices: BTreeMap<String, Devices>,
) {
    let _slot = slots.acquire().await;
    for slice in Vec::from_iter(devices.iter().flat_map(|(driver, it)| slices(&node, driver, it))) {
        stats.set_up(format!("the devices of {}", node.name), || api.apply(&slice)).await;
    }
    stats.count_set_up();
}

/// The Node owns them, so that they go with it.
fn slices(node: &Meta, driver: &str, devices: &Devices) -> Vec<Value> {
    let typed = |value: &Value| match value {
        Value::Bool(_) => json!({"bool": value}),
        Value::Number(_) => json!({"int": value}),
        _ => json!({"string": value}),
    };
    let capacity = Map::from_iter(
        devices.capacity.iter().map(|(name, it)| (name.clone(), json!({"value": it.to_string()}))),
    );
    let device = |index: u32| {
        let mut attributes = json!({"index": {"int": index}});
        devices.attributes.iter().for_each(|(name, it)| attributes[name] = typed(it));
        json!({"name": format!("device-{index}"), "attributes": attributes, "capacity": capacity})
    };
    let count = devices.count.div_ceil(MOST_IN_A_SLICE);
    let all = (0..count).map(|slice| {
        let indices = (slice * MOST_IN_A_SLICE..devices.count).take(MOST_IN_A_SLICE as usize);
        json!({
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceSlice",
            "metadata": {
                "name": format!("{}-{driver}-{slice}", node.name),
                "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid, "controller": true}],
            },
            "spec": {
                "driver": driver,
                "nodeName": node.name,
                "pool": {"name": node.name, "generation": 1, "resourceSliceCount": count},
                "devices": Vec::from_iter(indices.map(device)),
            },
        })
    });
    all.collect()
}
