use std::time::Duration;

use kubegale::{Daemon, scenario::NodeGroup};

use crate::{
    args::NodeArgs,
    interrupt::Interrupt,
    outcome::{Failure, Status},
};

/// A signal is how a daemon is meant to end, so it exits 0.
pub(crate) async fn node(args: NodeArgs) -> Result<Status, Failure> {
    let mut interrupt = Interrupt::listen()?;
    let daemon = Daemon {
        kubeconfig: args.access.kubeconfig,
        context: args.access.context,
        shard: args.shard.unwrap_or_default(),
        own: Some(("kubegale".to_owned(), NodeGroup::new(args.nodes).pods(args.max_pods))),
        all_nodes: args.manage_all_nodes.unwrap_or(false),
        single_node: args.manage_single_node,
        label_selector: args.manage_nodes_with_label_selector,
        annotation_selector: args.manage_nodes_with_annotation_selector,
        behaviour: args.pods.behaviour(),
        traffic: args.pods.traffic.unwrap_or_default(),
        pod_network: args.cidr,
        server_address: args.server_address,
        seed: args.pods.seed,
        lease_duration: args.node_lease_duration_seconds.map(|it| Duration::from_secs(it.into())),
    };
    daemon.run(interrupt.wait()).await?;
    Ok(Status::Pass)
}
