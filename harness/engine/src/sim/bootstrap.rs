//! Takes a bare control plane to one that is ready to be measured.

use std::collections::{BTreeSet, HashSet};

use kubegale_model::{base::yaml, scenario::Scenario};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{sync::watch, time::timeout};

use crate::{
    client::{
        Api, ApiError, Call, Change, Identity,
        names::{FAKE, NAMESPACE, SYSTEM_NAMESPACE},
        objects::{List, Node, Pod},
        selector,
    },
    error::{Context, Error, Result},
    os::wait::{BOOT_PATIENCE, eventually},
};

pub(super) struct Identities {
    pub(super) fake_node: Identity,
    pub(super) heartbeat: Identity,
    pub(super) observer: Identity,
    pub(super) metrics_api: Identity,
    pub(super) volumes: Identity,
    pub(super) cloud: Identity,
}

fn manifest<T: serde::de::DeserializeOwned>(text: &str) -> T {
    yaml::parse(text).expect("every boot reads this file")
}

/// Applies what profile `fast` needs beyond flags, and says what that is.
pub(super) async fn bound_bursts(api: &Api) -> Result<&'static str> {
    for object in manifest::<Vec<Value>>(include_str!("../../manifests/cluster/fast-profile.yaml"))
    {
        api.apply(&object).await?;
    }
    Ok("the ReplicaSet controller's pod writes queue for about 30 seats")
}

/// Makes a class for each driver's devices, with the driver's name.
pub(super) async fn device_classes(api: &Api, scenario: &Scenario) -> Result<()> {
    for driver in BTreeSet::from_iter(scenario.nodes.values().flat_map(|it| it.devices.keys())) {
        let selector = json!({"cel": {"expression": format!("device.driver == '{driver}'")}});
        let class = json!({"metadata": {"name": driver}, "spec": {"selectors": [selector]}});
        api.must::<IgnoredAny>(Call::create("/apis/resource.k8s.io/v1/deviceclasses", &class))
            .await?;
    }
    Ok(())
}

pub(crate) async fn token(api: &Api, namespace: &str, account: &str) -> Result<String, ApiError> {
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
    let request = json!({"spec": {"expirationSeconds": 365 * 24 * 3600}});
    let answer: Value = api.fetch(&Call::create(path, &request)).await?;
    Ok(answer["status"]["token"].as_str().unwrap_or_default().to_owned())
}

pub(super) async fn identities(api: &Api, admin: &Identity) -> Result<Identities> {
    for object in manifest::<Vec<Value>>(include_str!("../../manifests/cluster/bootstrap.yaml")) {
        api.apply(&object).await?;
    }
    // RBAC takes up a new binding a moment after it is written, so each is tried out.
    let identity = async |name: &'static str, allowed: &str| {
        let identity = admin.counted_as(name).with_token(
            token(api, SYSTEM_NAMESPACE, name)
                .await
                .could_not(format!("get a token for {name}"))?,
        );
        let (client, call) = (identity.connect()?, Call::get(allowed));
        let accepted = async || match client.send(&call).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        };
        eventually(&format!("the rights of {name}"), accepted).await?;
        Ok::<_, Error>(identity)
    };
    let pods = "/api/v1/pods?limit=1";
    Ok(Identities {
        fake_node: identity("fake-node", pods).await?,
        heartbeat: identity(
            "heartbeat",
            "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/none",
        )
        .await?,
        observer: identity("observer", pods).await?,
        metrics_api: identity("metrics-api", pods).await?,
        cloud: identity("cloud", "/api/v1/nodes?limit=1").await?,
        volumes: identity("volumes", "/api/v1/persistentvolumeclaims?limit=1").await?,
    })
}

/// Waits until a new pod would be created and bound without delay.
pub(super) async fn schedulable(api: &Api, nodes: u32, scheduler: &str) -> Result<()> {
    let accounts = async {
        for namespace in ["default", NAMESPACE] {
            let call = Call::get(format!("/api/v1/namespaces/{namespace}/serviceaccounts/default"));
            eventually("the controller manager", || api.send(&call)).await?;
        }
        Ok(())
    };
    tokio::try_join!(accounts, canary(api, scheduler), untainted(api, FAKE, nodes as usize))
        .map(drop)
}

async fn canary(api: &Api, scheduler: &str) -> Result<()> {
    let mut canary: Value = manifest(include_str!("../../manifests/cluster/canary.yaml"));
    canary["spec"]["template"]["spec"]["schedulerName"] = json!(scheduler);
    api.apply(&canary).await?;
    let call = Call::get(format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods"));
    let pods = async || {
        api.fetch(&call).await.map(|list: List<Pod>| list.items).map_err(|error| error.to_string())
    };
    eventually("the controllers and the scheduler", async || match pods().await?.first() {
        Some(pod) if pod.unschedulable().is_some() => Ok(()),
        Some(_) => Err("the scheduler has not looked at a trial pod".to_owned()),
        None => Err("the controller manager has not created a trial pod".to_owned()),
    })
    .await?;
    let path = format!("/apis/apps/v1/namespaces/{SYSTEM_NAMESPACE}/deployments/canary");
    api.must::<IgnoredAny>(Call::delete(path, None)).await?;
    eventually("the garbage collector", async || match pods().await?.is_empty() {
        true => Ok(()),
        false => Err("a trial pod is still there".to_owned()),
    })
    .await
}

/// Waits until so many nodes can take pods.
pub(super) async fn untainted(api: &Api, labels: &str, wanted: usize) -> Result<()> {
    let (count, mut counts) = watch::channel(0);
    let mut names = HashSet::new();
    let path = selector::narrowed("/api/v1/nodes", labels, "");
    let follow = api.watch(&path, |_, change: Change<Node>| {
        let nodes = match change {
            Change::Listed(nodes) => nodes,
            Change::Applied(node) => vec![node],
            _ => return,
        };
        let clear = nodes.into_iter().filter(|node| !node.is_starting());
        names.extend(clear.map(|node| node.metadata.name));
        count.send_replace(names.len());
    });
    // At stock rate limits this goes at 10 nodes a second, so only standing still is a failure.
    let progress = async {
        let mut done = 0;
        while done < wanted {
            let Ok(Ok(more)) = timeout(BOOT_PATIENCE, counts.wait_for(|&now| now > done)).await
            else {
                return Err(Error::environment(format!(
                    "only {done} of {wanted} fake nodes became schedulable"
                )));
            };
            done = *more;
        }
        Ok(())
    };
    tokio::select! {
        never = follow => never,
        result = progress => result,
    }
}
