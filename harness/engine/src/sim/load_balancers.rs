//! Stands in for a cloud's load balancers: gives each such Service an address that leads nowhere.

use std::{
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

use futures::{StreamExt, channel::mpsc};
use serde_json::json;
use tracing::{Dispatch, warn};

use crate::{
    client::{Call, Change, Identity, objects::Dynamic},
    error::Result,
    os::{health::Health, worker::Worker},
};

pub(super) fn start(identity: Identity, health: &Health, log: Dispatch) -> Result<Worker> {
    Worker::spawn("load balancer", health, log, move || async move {
        let (api, (queue, calls)) = (identity.connect()?, mpsc::unbounded());
        let watch = api.watch("/api/v1/services", |_, change: Change<Dynamic>| {
            let services = match change {
                Change::Listed(all) => all,
                Change::Applied(service) => vec![service],
                Change::Deleted(_) | Change::Broke(_) | Change::Watching => return,
            };
            services.iter().filter_map(assignment).for_each(|it| _ = queue.unbounded_send(it));
        });
        let work = calls.for_each(async |call| {
            // Any other refusal means that the Service has changed, and the watch shows how.
            while let Err(error) = api.send(&call).await
                && error.will_pass()
            {
                warn!("{call}: {error}");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        tokio::select! {
            never = watch => never,
            () = work => Ok(()),
        }
    })
}

/// A Service with a class is left to the controller of that class.
fn assignment(Dynamic { metadata, value }: &Dynamic) -> Option<Call> {
    let spec = &value["spec"];
    if spec["type"] != "LoadBalancer"
        || !spec["loadBalancerClass"].is_null()
        || !value["status"]["loadBalancer"]["ingress"].is_null()
    {
        return None;
    }
    let [.., a, b, c] = match spec["clusterIP"].as_str()?.parse().ok()? {
        IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
        IpAddr::V6(address) => address.octets(),
    };
    // This network is reserved, and the cluster IP makes the address unique.
    let ours = IpAddr::from(Ipv4Addr::new(241, a, b, c));
    let asked = spec["loadBalancerIP"].as_str().and_then(|it| it.parse().ok());
    let status = json!({"loadBalancer": {"ingress": [{"ip": asked.unwrap_or(ours)}]}});
    Some(Call::merge_patch(
        format!("/api/v1/namespaces/{}/services/{}/status", metadata.namespace, metadata.name),
        &json!({"metadata": {"resourceVersion": metadata.resource_version}, "status": status}),
    ))
}
