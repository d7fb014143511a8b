//! The steps that fail, drain and restore nodes. Each is a change that kubectl could make too.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use kubegale_model::{
    history::ClusterState,
    plan::{Disruption, Effect},
    scenario::{Nodes, Trouble},
};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::pods::pod_path;
use crate::{
    client::{
        Api, ApiError, Call, Connection,
        names::{FAILURE, NODE_GROUP, RUN},
        objects::Header,
        selector,
    },
    error::{Context, Error, Result},
    exec::{Runner, context::OpContext, runner::STANDSTILL},
    observe::Recorder,
    sim::kubelet::Failure,
};

const ZONE: &str = "topology.kubernetes.io/zone";
/// How soon an eviction that a disruption budget refused is asked for again.
const EVICTION_PERIOD: Duration = Duration::from_millis(200);

/// The nodes that a selector chooses now, in the order of their groups and numbers.
pub(super) async fn select(
    runner: &Runner<'_>,
    connection: &Connection,
    choice: &Nodes,
    disruption: Disruption,
) -> Result<BTreeSet<String>> {
    // The run's label keeps real nodes out of reach.
    let terms = [
        (RUN, connection.tenancy.run()),
        (NODE_GROUP, choice.group.as_deref()),
        (ZONE, choice.zone.as_deref()),
    ];
    let terms = terms.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?)));
    let labels = Vec::from_iter(terms.chain(choice.selector.clone())).join(",");
    let parsed = selector::parse(&labels).map_err(Error::bad_input)?;
    let path = selector::narrowed("/api/v1/nodes", &labels, "");
    let mut names = connection
        .api
        .list(&path, |it: Header| Some(it.metadata.name))
        .await
        .could_not("list the nodes")?;
    if disruption == Disruption::Restored {
        // A node that was removed is in no list.
        for name in Nodes::all().among(&runner.scenario.nodes) {
            let labels = as_declared(runner, &name).map(|mut it| it["metadata"]["labels"].take());
            let labels: BTreeMap<String, String> =
                labels.and_then(|it| serde_json::from_value(it).ok()).unwrap_or_default();
            if parsed.matches(&labels) && !runner.recorder.state().borrow().has_node(&name) {
                names.push(name);
            }
        }
    }
    names.retain(|name| choice.names.as_ref().is_none_or(|all| all.contains(name)));
    names.sort_by_cached_key(|name| {
        (name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned(), name.len(), name.clone())
    });
    let count = choice.count.map_or(names.len(), |count| count as usize);
    if (1..count).contains(&names.len()) {
        return Err(Error::bad_input(format!(
            "{choice}: there are only {} to choose from",
            names.len()
        )));
    }
    Ok(names.into_iter().take(count).collect())
}

/// The manifest of a node of one of the scenario's groups.
fn as_declared(runner: &Runner<'_>, name: &str) -> Option<Value> {
    let (group, _) = name.rsplit_once('-')?;
    Some(runner.environment.simulators.blueprint.node(
        name,
        group,
        runner.scenario.nodes.get(group)?,
    ))
}

pub(super) async fn disrupt(context: &OpContext<'_>) -> Result<()> {
    let Some(Effect::Disrupted { nodes, disruption }) = &context.op.effect else { return Ok(()) };
    let failure =
        |failure: Option<Failure>| json!({"annotations": {FAILURE: failure.map(Failure::name)}});
    let patch = match disruption {
        Disruption::Silenced => Some(json!({"metadata": failure(Some(Failure::Silent))})),
        Disruption::MarkedNotReady => Some(json!({"metadata": failure(Some(Failure::NotReady))})),
        Disruption::Cordoned | Disruption::Drained => {
            Some(json!({"spec": {"unschedulable": true}}))
        }
        Disruption::Restored => {
            Some(json!({"metadata": failure(None), "spec": {"unschedulable": null}}))
        }
        Disruption::Removed => None,
    };
    let (api, patch, names) = (&context.connection.api, patch.as_ref(), &Vec::from_iter(nodes));
    let change = |index: usize, _| async move {
        let path = format!("/api/v1/nodes/{}", names[index]);
        let call =
            patch.map_or_else(|| Call::delete(&path, None), |patch| Call::patch(&path, patch));
        let answer = match api.send(&call).await {
            // An earlier step removed it.
            Err(ApiError::Refused { code: 404, .. }) => {
                match as_declared(context.runner, names[index]) {
                    Some(node) if *disruption == Disruption::Restored => {
                        api.send(&Call::create("/api/v1/nodes", &node)).await
                    }
                    _ => return Ok(()),
                }
            }
            answer => answer,
        };
        answer.map(drop).could_not(&context.op.label)
    };
    context.all_at_once(names.len(), change).await?;
    if *disruption == Disruption::Drained {
        evict(nodes, api, context.runner.recorder).await
    } else {
        Ok(())
    }
}

pub(super) async fn set_trouble(context: &OpContext<'_>, trouble: &Trouble) -> Result<()> {
    let Runner { environment, recorder, .. } = context.runner;
    let reclaimed = environment.simulators.cloud()?.set_trouble(environment.api(), trouble).await?;
    let are_gone = |state: &ClusterState| state.nodes().all(|node| !reclaimed.contains(&node.name));
    let _ = timeout(STANDSTILL, recorder.state().wait_for(are_gone)).await.map(drop);
    Ok(())
}

/// Returns once every pod of the scenario on `nodes` has been told to go.
async fn evict(nodes: &BTreeSet<String>, api: &Api, recorder: &Recorder) -> Result<()> {
    loop {
        let staying = Vec::from_iter(
            recorder.state().borrow().pods_on(nodes).filter(|pod| !pod.deleting).cloned(),
        );
        if staying.is_empty() {
            return Ok(());
        }
        // One at a time, since evictions under one budget conflict with each other.
        for pod in staying {
            // With no `apiVersion`, each release takes it for its own.
            let eviction = json!({
            "metadata": {"name": pod.name},
                "deleteOptions": {"preconditions": {"uid": pod.uid}},
            });
            let call = Call::create(format!("{}/eviction", pod_path(&pod)), &eviction);
            match api.send(&call).await {
                Err(ApiError::Refused { code: 404 | 409 | 429, .. }) => {}
                answer => drop(answer.could_not(call)?),
            }
        }
        sleep(EVICTION_PERIOD).await;
    }
}
