//! The provider's answers to the autoscaler. They change only the instance groups, and never wait.

use std::time::{Duration, Instant};

use kubegale_model::{base::Fault, history::CloudAnswer, scenario::NodeGroup};
use prost::Message;

use super::{
    grpc::{Code, Refusal},
    instance_group::{InstanceGroup, State},
    wire,
};
use crate::{
    client::names::{GPU_TYPE, provider_id},
    sim::kubelet::Blueprint,
};

pub(super) struct Provider {
    pub(super) groups: Vec<InstanceGroup>,
    pub(super) blueprint: Blueprint,
    faults: Vec<Fault>,
    starts: u32,
    /// What its answers showed, for the caller to record.
    pub(super) said: Vec<CloudAnswer>,
}

fn decode<T: Message + Default>(request: &[u8]) -> Result<T, Refusal> {
    T::decode(request).map_err(|error| (Code::InvalidArgument, error.to_string()))
}

fn describe(pool: &InstanceGroup) -> wire::Group {
    let (min, max) = pool.bounds();
    wire::Group { id: pool.id.clone(), min_size: min as i32, max_size: max as i32 }
}

fn instance(name: &str, state: State) -> wire::Instance {
    let error = |code: &str, message: &str, class| {
        Some(wire::InstanceError { code: code.into(), message: message.into(), class })
    };
    let (state, error) = match state {
        State::Running => (wire::RUNNING, None),
        State::Booting(_) | State::Lost => (wire::CREATING, None),
        State::Failed { is_stock_out: true } => (
            wire::CREATING,
            error("STOCK_OUT", "there is no such machine to be had", wire::OUT_OF_RESOURCES),
        ),
        State::Failed { .. } => {
            (wire::CREATING, error("CREATE_FAILED", "the machine did not start", wire::OTHER_ERROR))
        }
        State::Stopping(_) => (wire::DELETING, None),
    };
    wire::Instance { provider_id: provider_id(name), status: wire::InstanceStatus { state, error } }
}

impl Provider {
    pub(super) fn new<'a>(
        groups: impl Iterator<Item = (&'a String, &'a NodeGroup)>,
        blueprint: Blueprint,
        faults: Vec<Fault>,
    ) -> Self {
        let groups = groups.map(|(name, spec)| InstanceGroup::new(name, spec)).collect();
        Self { groups, blueprint, faults, starts: 0, said: Vec::new() }
    }

    /// Forgets what only the provider knew. A recount must follow.
    pub(super) fn restart(&mut self) {
        self.starts += 1;
        for pool in &mut self.groups {
            pool.recount(&[]);
            if self.faults.contains(&Fault::UnstableGroupNames) {
                pool.id = format!("{}-{}", pool.name, self.starts);
            }
        }
    }

    fn group(&mut self, id: &str) -> Result<&mut InstanceGroup, Refusal> {
        self.groups
            .iter_mut()
            .find(|it| it.id == id)
            .ok_or_else(|| (Code::NotFound, format!("there is no group {id:?}")))
    }

    /// How long the trouble in its group holds a call up.
    pub(super) fn slowness(&mut self, method: &str, request: &[u8]) -> Option<Duration> {
        let id = match method {
            "NodeGroupIncreaseSize" | "NodeGroupDecreaseTargetSize" => {
                decode::<wire::Size>(request).ok()?.id
            }
            "NodeGroupDeleteNodes" => decode::<wire::Nodes>(request).ok()?.id,
            _ => return None,
        };
        self.group(&id).ok()?.trouble.slow_calls
    }

    pub(super) fn answer(
        &mut self,
        method: &str,
        request: &[u8],
        now: Instant,
    ) -> Result<Vec<u8>, Refusal> {
        Ok(match method {
            "NodeGroups" => {
                self.said.push(CloudAnswer::Groups(
                    self.groups.iter().map(|it| it.id.clone()).collect(),
                ));
                wire::Groups { groups: self.groups.iter().map(describe).collect() }.encode_to_vec()
            }
            "NodeGroupForNode" => {
                wire::Groups { groups: vec![self.group_of(&decode(request)?)?] }.encode_to_vec()
            }
            "GPULabel" => wire::Text { text: GPU_TYPE.into() }.encode_to_vec(),
            "GetAvailableGPUTypes" => {
                let has_gpus = self.groups.iter().any(|it| it.spec.gpus > Some(0));
                wire::GpuTypes {
                    types: has_gpus.then(|| ("fake".to_owned(), ())).into_iter().collect(),
                }
                .encode_to_vec()
            }
            "Refresh" => Vec::new(),
            "Cleanup" => {
                self.groups
                    .iter_mut()
                    .flat_map(|it| &mut it.instances)
                    .for_each(|it| it.1 = State::Stopping(now));
                Vec::new()
            }
            "NodeGroupTargetSize" => {
                let pool = self.group(&decode::<wire::Text>(request)?.text)?;
                let (group, size) = (pool.name.clone(), pool.target() as u32);
                self.said.push(CloudAnswer::TargetSize { group, size });
                wire::Size { nodes: size as i32, id: String::new() }.encode_to_vec()
            }
            "NodeGroupIncreaseSize" => self.increase(decode(request)?, now).map(|()| Vec::new())?,
            "NodeGroupDeleteNodes" => self.delete(&decode(request)?, now).map(|()| Vec::new())?,
            "NodeGroupDecreaseTargetSize" => match decode(request)? {
                wire::Size { nodes: change @ ..0, id } => self
                    .group(&id)?
                    .cancel(change.unsigned_abs() as usize, now)
                    .map(|()| Vec::new())?,
                _ => return Err((Code::InvalidArgument, "a decrease must be negative".into())),
            },
            "NodeGroupNodes" => {
                self.instances(&decode::<wire::Text>(request)?.text)?.encode_to_vec()
            }
            "NodeGroupTemplateNodeInfo" => {
                self.template(&decode::<wire::Text>(request)?.text)?.encode_to_vec()
            }
            // Old autoscalers log an error if this is not offered.
            "NodeGroupGetOptions" => {
                let wire::OptionsRequest { id, defaults } = decode(request)?;
                self.group(&id)
                    .map(|_| wire::Options { options: Some(defaults) }.encode_to_vec())?
            }
            // With this, the autoscaler does without prices.
            _ => return Err((Code::Unimplemented, format!("{method} is not offered"))),
        })
    }

    fn group_of(&self, wire::Nodes { nodes, .. }: &wire::Nodes) -> Result<wire::Group, Refusal> {
        let node = nodes.first().cloned().unwrap_or_default();
        match self
            .groups
            .iter()
            .find(|it| it.instances.iter().any(|(name, _)| provider_id(name) == node.provider_id))
        {
            None if self.faults.contains(&Fault::UngroupedNodeFatal) => {
                Err((Code::Internal, format!("the node {} is in no group", node.name)))
            }
            pool => Ok(pool.map(describe).unwrap_or_default()),
        }
    }

    fn increase(
        &mut self,
        wire::Size { nodes, id }: wire::Size,
        now: Instant,
    ) -> Result<(), Refusal> {
        let by = usize::try_from(nodes).ok().filter(|&by| by > 0);
        let (by, pool) = (
            by.ok_or_else(|| (Code::InvalidArgument, "an increase must be positive".into()))?,
            self.group(&id)?,
        );
        let (group, (instances, refusal)) = (pool.name.clone(), pool.increase(by, now));
        self.said.push(CloudAnswer::Increased {
            group,
            instances,
            refusal: refusal.clone().map(|it| it.1),
        });
        refusal.map_or(Ok(()), Err)
    }

    /// Deletes those that it can, and tells of the first that it cannot.
    fn delete(
        &mut self,
        wire::Nodes { nodes, id }: &wire::Nodes,
        now: Instant,
    ) -> Result<(), Refusal> {
        let drifts = self.faults.contains(&Fault::TargetSizeDrift);
        let pool = self.group(id)?;
        let (before, prefix) = (pool.target(), provider_id(""));
        let results =
            Vec::from_iter(nodes.iter().map(|node| match node.provider_id.strip_prefix(&prefix) {
                Some(name) => pool.delete(name, now),
                None => Err((Code::NotFound, format!("{} is not this cloud's", node.name))),
            }));
        pool.drift += if drifts { before - pool.target() } else { 0 };
        results.into_iter().collect()
    }

    fn instances(&mut self, id: &str) -> Result<wire::Instances, Refusal> {
        let pool = self.group(id)?;
        let instances = pool.instances.iter().map(|(name, state)| instance(name, *state)).collect();
        let (changing, failed) = (
            pool.names(|it| it != State::Running).len() as u32,
            pool.names(|it| matches!(it, State::Failed { .. })),
        );
        let group = pool.name.clone();
        self.said.push(CloudAnswer::Instances { group, changing, failed });
        Ok(wire::Instances { instances })
    }

    fn template(&mut self, id: &str) -> Result<wire::Template, Refusal> {
        let (name, spec) = self.group(id).map(|pool| (pool.name.clone(), pool.spec.clone()))?;
        let node = self.blueprint.node(&format!("{name}-template"), &name, &spec);
        let node: wire::Node =
            serde_json::from_value(node).map_err(|error| (Code::Internal, error.to_string()))?;
        Ok(wire::Template { node_info: node.clone(), node_bytes: node })
    }
}
