//! A small stand-in for the cluster autoscaler. It knows the cloud only through gRPC.

mod packing;

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use packing::Bin;
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::oneshot, time::timeout};
use tracing::{info, warn};

use crate::{
    client::{
        Api, Call, Identity,
        names::TO_BE_DELETED,
        objects::{Dynamic, List},
    },
    error::{Error, Result},
    sim::cloud::{
        grpc::{Access, Client},
        wire,
    },
};

const SCAN_PERIOD: Duration = Duration::from_millis(500);
const UNNEEDED_TIME: Duration = Duration::from_secs(2);
/// How long a group is passed over after a failure.
const BACKOFF: Duration = Duration::from_secs(10);

/// One group, in one scan.
struct Group {
    about: wire::Group,
    template: wire::Node,
    target: i32,
    /// The instances that are still on their way.
    upcoming: usize,
    /// The provider ids of those that run, and are not being removed.
    running: HashSet<String>,
    members: Vec<wire::Node>,
    to_add: i32,
}

struct StandIn {
    api: Api,
    cloud: Client,
    provision_time: Duration,
    creating_since: HashMap<String, Instant>,
    unneeded_since: HashMap<String, Instant>,
    failed_at: HashMap<String, Instant>,
    /// The pods that it has turned down.
    refused: HashSet<String>,
}

/// Runs until `stop`, or until the provider fails to say what there is.
pub(crate) async fn run(
    identity: Identity,
    access: Access,
    provision_time: Duration,
    mut stop: oneshot::Receiver<()>,
) -> Result<()> {
    info!("this is kubegale's stand-in for the cluster autoscaler");
    let (creating_since, unneeded_since, failed_at, refused) = Default::default();
    let (api, cloud) = (identity.connect()?, Client::connect(&access).await?);
    let mut this =
        StandIn { api, cloud, provision_time, creating_since, unneeded_since, failed_at, refused };
    loop {
        this.scan().await.map_err(Error::environment)?;
        if timeout(SCAN_PERIOD, &mut stop).await.is_ok() {
            return this.cloud.call("Cleanup", &()).await.map_err(Error::environment);
        }
    }
}

fn name_of(node: &wire::Node) -> wire::NodeName {
    wire::NodeName {
        provider_id: node.spec.provider_id.clone().unwrap_or_default(),
        name: node.metadata.name.clone(),
    }
}

fn is_daemon(pod: &Dynamic) -> bool {
    pod.metadata.owner_references.iter().any(|owner| owner.kind == "DaemonSet")
}

impl StandIn {
    async fn list(&self, path: &str) -> Option<Vec<Dynamic>> {
        let list = self.api.fetch::<List<Dynamic>>(&Call::get(path)).await;
        list.inspect_err(|error| warn!("GET {path}: {error}")).ok().map(|list| list.items)
    }

    async fn scan(&mut self) -> Result<(), String> {
        self.cloud.call::<()>("Refresh", &()).await?;
        let mut groups = Vec::new();
        // Instances before Nodes, so that one that registers in between counts as still on its way.
        for about in self.cloud.call::<wire::Groups>("NodeGroups", &()).await?.groups {
            groups.push(self.survey(about).await?);
        }
        let Some((nodes, pods)) =
            self.list("/api/v1/nodes").await.zip(self.list("/api/v1/pods").await)
        else {
            return Ok(());
        };
        for node in nodes.iter().filter_map(|it| wire::Node::deserialize(&it.value).ok()) {
            let answer: wire::Groups = self
                .cloud
                .call(
                    "NodeGroupForNode",
                    &wire::Nodes { nodes: vec![name_of(&node)], id: String::new() },
                )
                .await?;
            let group = groups
                .iter_mut()
                .find(|group| answer.groups.iter().any(|it| it.id == group.about.id));
            if let Some(group) = group.filter(|it| it.running.contains(&name_of(&node).provider_id))
            {
                group.members.push(node);
            }
        }
        let (needed, misfits) = self.plan(&mut groups, &pods);
        for (pod, reason) in misfits {
            self.refuse(pod, &reason).await;
        }
        for group in &groups {
            if group.to_add > 0 {
                info!("adding {} to {}", group.to_add, group.about.id);
                let request = wire::Size { nodes: group.to_add, id: group.about.id.clone() };
                self.resize("NodeGroupIncreaseSize", &group.about.id, &request).await;
            }
            self.shrink(group, &needed).await;
        }
        Ok(())
    }

    /// Also gives up the instances that have failed, or have taken too long.
    async fn survey(&mut self, about: wire::Group) -> Result<Group, String> {
        let id = wire::Text { text: about.id.clone() };
        let (mut upcoming, mut hopeless) = (0, Vec::new());
        let instances = self.cloud.call::<wire::Instances>("NodeGroupNodes", &id).await?.instances;
        let running = instances
            .iter()
            .filter(|it| it.status.state == wire::RUNNING)
            .map(|it| it.provider_id.clone())
            .collect();
        for wire::Instance { provider_id, status } in
            instances.into_iter().filter(|it| it.status.state == wire::CREATING)
        {
            let age = self
                .creating_since
                .entry(provider_id.clone())
                .or_insert_with(Instant::now)
                .elapsed();
            match status
                .error
                .map(|error| error.message)
                .or((age > self.provision_time).then(|| "it never registered".into()))
            {
                Some(why) => {
                    warn!("giving up {provider_id}: {why}");
                    hopeless.push(wire::NodeName { name: provider_id.clone(), provider_id });
                }
                None => upcoming += 1,
            }
        }
        if !hopeless.is_empty() {
            self.failed_at.insert(about.id.clone(), Instant::now());
            self.resize(
                "NodeGroupDeleteNodes",
                &about.id,
                &wire::Nodes { nodes: hopeless, id: about.id.clone() },
            )
            .await;
        }
        let target = self.cloud.call::<wire::Size>("NodeGroupTargetSize", &id).await?.nodes;
        let template =
            self.cloud.call::<wire::Template>("NodeGroupTemplateNodeInfo", &id).await?.node_bytes;
        Ok(Group { about, template, target, upcoming, running, members: Vec::new(), to_add: 0 })
    }

    async fn resize(&mut self, method: &str, id: &str, request: &impl prost::Message) {
        if let Err(problem) = self.cloud.call::<()>(method, request).await {
            warn!("{problem}");
            self.failed_at.insert(id.to_owned(), Instant::now());
        }
    }

    /// Puts each unschedulable pod on the first node with room, or else on a new one of the
    /// smallest group that will do. Returns the nodes that have pods, and the pods that fit no group.
    fn plan<'p>(
        &self,
        groups: &mut [Group],
        pods: &'p [Dynamic],
    ) -> (HashSet<String>, Vec<(&'p Dynamic, String)>) {
        let is_live = |pod: &&Dynamic| {
            !matches!(pod.value["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
        };
        let on = |node: &wire::Node| {
            pods.iter()
                .filter(is_live)
                .filter(|pod| pod.value["spec"]["nodeName"] == node.metadata.name)
                .collect()
        };
        let mut bins = Vec::from_iter(
            groups.iter().flat_map(|it| &it.members).map(|node| Bin { node, pods: on(node) }),
        );
        bins.extend(
            groups.iter().flat_map(|it| (0..it.upcoming).map(|_| Bin::empty(&it.template))),
        );
        let (mut additions, mut misfits) = (vec![0; groups.len()], Vec::new());
        let is_stuck = |pod: &&Dynamic| {
            pod.value["status"]["conditions"][0]["reason"] == "Unschedulable"
                && pod.value["spec"]["nodeName"].is_null()
                && !is_daemon(pod)
        };
        for pod in pods.iter().filter(is_stuck) {
            if let Some(bin) = bins.iter_mut().find(|bin| bin.objection(pod).is_none()) {
                bin.pods.push(pod);
                continue;
            }
            let objections =
                Vec::from_iter(groups.iter().map(|it| Bin::empty(&it.template).objection(pod)));
            let is_open = |&index: &usize| {
                let Group { about, target, .. } = &groups[index];
                objections[index].is_none()
                    && target + additions[index] < about.max_size
                    && self.failed_at.get(&about.id).is_none_or(|at| at.elapsed() > BACKOFF)
            };
            if let Some(index) = (0..groups.len())
                .filter(is_open)
                .min_by_key(|&index| Bin::empty(&groups[index].template).offers("cpu"))
            {
                additions[index] += 1;
                bins.push(Bin { node: &groups[index].template, pods: vec![pod] });
            }
            misfits.extend(
                objections.into_iter().collect::<Option<Vec<_>>>().map(|all| (pod, all.join(", "))),
            );
        }
        let needed = bins
            .iter()
            .filter(|bin| !bin.pods.iter().all(|pod| is_daemon(pod)))
            .map(|bin| bin.node.metadata.name.clone())
            .collect();
        groups.iter_mut().zip(additions).for_each(|(group, to_add)| group.to_add = to_add);
        (needed, misfits)
    }

    /// Says so in the Event that the real autoscaler writes.
    async fn refuse(&mut self, Dynamic { metadata, .. }: &Dynamic, reason: &str) {
        let event = json!({
            "metadata": {"generateName": format!("{}.", metadata.name)},
            "involvedObject": {"kind": "Pod", "namespace": metadata.namespace, "name": metadata.name, "uid": metadata.uid},
            "type": "Normal",
            "reason": "NotTriggerScaleUp",
            "message": reason,
        });
        if self.refused.insert(metadata.uid.clone()) {
            self.write(Call::create(
                format!("/api/v1/namespaces/{}/events", metadata.namespace),
                &event,
            ))
            .await;
        }
    }

    async fn write(&self, call: Call) {
        if let Err(error) = self.api.send(&call).await {
            warn!("{call}: {error}");
        }
    }

    /// An empty node is tainted in one scan and removed in the next, in case a pod was on its way.
    async fn shrink(&mut self, group: &Group, needed: &HashSet<String>) {
        let (mut spare, mut leaving) = (group.target - group.about.min_size, Vec::new());
        for node in &group.members {
            let name = &node.metadata.name;
            let mark = node.spec.taints.iter().position(|taint| taint.key == TO_BE_DELETED);
            if needed.contains(name) {
                self.unneeded_since.remove(name);
            }
            let is_due = spare > 0
                && !needed.contains(name)
                && self.unneeded_since.entry(name.clone()).or_insert_with(Instant::now).elapsed()
                    >= UNNEEDED_TIME;
            spare -= i32::from(is_due);
            let taint = json!({"key": TO_BE_DELETED, "effect": "NoSchedule"});
            let operations = match (is_due, mark) {
                (true, Some(_)) => {
                    leaving.push(name_of(node));
                    continue;
                }
                (true, None) if node.spec.taints.is_empty() => {
                    json!([{"op": "add", "path": "/spec/taints", "value": [taint]}])
                }
                (true, None) => json!([{"op": "add", "path": "/spec/taints/-", "value": taint}]),
                (false, Some(index)) => json!([
                    {"op": "test", "path": format!("/spec/taints/{index}/key"), "value": TO_BE_DELETED},
                    {"op": "remove", "path": format!("/spec/taints/{index}")},
                ]),
                (false, None) => continue,
            };
            self.write(Call::json_patch(format!("/api/v1/nodes/{name}"), &operations)).await;
        }
        if !leaving.is_empty() {
            info!("removing {} from {}", leaving.len(), group.about.id);
            self.resize(
                "NodeGroupDeleteNodes",
                &group.about.id,
                &wire::Nodes { nodes: leaving, id: group.about.id.clone() },
            )
            .await;
        }
    }
}
