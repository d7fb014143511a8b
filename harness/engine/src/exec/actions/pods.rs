//! The steps that change a workload's pods: scale and churn.

use std::time::Duration;

use kubegale_model::{
    history::{Event, PodState, Sighting, Verb},
    scenario::{Churn, Owner, Scale},
};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    client::{ApiError, Call, objects::Dynamic},
    error::{Context, Error, Result},
    exec::context::OpContext,
};

/// How often a scale subresource is read. It cannot be watched.
const SCALE_PERIOD: Duration = Duration::from_millis(50);

pub(super) fn pod_path(pod: &PodState) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", Owner::of(&pod.workload).namespace, pod.name)
}

/// Keeps to the schedule. After a slow answer, the requests that have fallen due go out as one,
/// and their pods are still timed from when they were due.
pub(super) async fn scale(context: &OpContext<'_>, scale: &Scale) -> Result<()> {
    let (api, workload) = (&context.connection.api, &scale.workload);
    let (path, from) = find_scale(context, workload).await?;
    if context.op.expected_refusal.is_some() {
        context.request(workload, None, context.start, false);
        let answer =
            api.send(&Call::merge_patch(&path, &json!({"spec": {"replicas": scale.to}}))).await;
        context.answered(workload, answer.map(|_| 0))?;
        context.set_under_way();
        return Ok(());
    }
    let (schedule, is_followed) =
        (scale.schedule(from, context.seed()), Owner::has_replicas(workload));
    let (mut schedule, mut asked) = (&schedule[..], scale.to);
    if !is_followed {
        context.request(workload, Some(Verb::Patch), context.start, true);
    }
    while let Some(&(next, _)) = schedule.first() {
        if !context.wait_until(context.start.plus(next)).await && !next.is_zero() {
            context.cut_short(Some(asked));
            break;
        }
        let elapsed = context.now().since(context.start).max(next);
        let due = schedule
            .split_off(..schedule.partition_point(|&(due, _)| due <= elapsed))
            .unwrap_or_default();
        for &(due, to) in due.iter().filter(|_| Owner::of(workload).is_sized_by_replicas()) {
            context.record(Event::ScaleRequested {
                workload: workload.clone(),
                to,
                due: context.start.plus(due),
            });
        }
        asked = due.last().map_or(asked, |&(_, to)| to);
        let patch = json!({"spec": {"replicas": asked}});
        let call = Call::merge_patch(&path, &patch);
        // Old releases pass their own race with the controller on to us. The time counts all the same.
        while let Err(error) = api.send(&call).await {
            if error.code() != Some(409) {
                return Err(error).could_not(call);
            }
        }
    }
    if is_followed {
        return Ok(());
    }
    context.written(workload, 0);
    context.set_under_way();
    loop {
        let present =
            api.must::<Value>(Call::get(&path)).await?["status"]["replicas"].as_u64().unwrap_or(0);
        let (is_met, shown) = (present == u64::from(asked), format!("it has {present} replicas"));
        context.record(Event::ObjectSeen(Sighting {
            labels: Default::default(),
            op: context.id,
            object: workload.clone(),
            version: 0,
            is_met,
            is_gone: false,
            is_stale: false,
            shown,
        }));
        if is_met {
            return Ok(());
        }
        sleep(SCALE_PERIOD).await;
    }
}

/// The path of a workload's scale subresource, and its replicas now.
async fn find_scale(context: &OpContext<'_>, workload: &str) -> Result<(String, u32)> {
    let (api, Owner { namespace, kind, name }) = (&context.connection.api, Owner::of(workload));
    let path = match Owner::has_replicas(workload) {
        true => format!("/apis/apps/v1/namespaces/{namespace}/{kind}s/{name}"),
        false => context.connection.discovery.named(kind).await?.path(namespace, name),
    };
    let read = async |path: &str, lack: &str| match api.fetch::<Dynamic>(&Call::get(path)).await {
        Err(error) if error.code() == Some(404) => {
            Err(Error::bad_input(format!("{workload} {lack}")))
        }
        answer => answer.could_not(format!("read {workload}")),
    };
    if !context.connection.tenancy.may_change(&read(&path, "does not exist").await?.metadata) {
        return Err(Error::bad_input(format!(
            "this run did not make {workload}, and so may not scale it"
        )));
    }
    let path = format!("{path}/scale");
    let replicas =
        read(&path, "has no scale subresource").await?.value["spec"]["replicas"].as_u64();
    Ok((path, replicas.unwrap_or(0) as u32))
}

pub(super) async fn churn(context: &OpContext<'_>, churn: &Churn) -> Result<()> {
    let is_chosen = |pod: &&PodState| pod.workload == churn.workload && pod.is_replica();
    let mut pods =
        context.read_state(|state| Vec::from_iter(state.pods().filter(is_chosen).cloned()));
    if pods.is_empty() {
        return Err(Error::bad_input(format!("{} has no pod to churn", churn.workload)));
    }
    super::choice::keep_share(&mut pods, churn.share, context.seed(), |pod| pod.name.clone());
    let pods = &pods;
    let delete = |index: usize, due| async move {
        let pod = &pods[index];
        context.record(Event::PodDeleteRequested { op: context.id, uid: pod.uid.clone(), due });
        let call =
            Call::delete(pod_path(pod), Some(&json!({"preconditions": {"uid": pod.uid}}))).unread();
        match context.connection.api.send(&call).await {
            Err(ApiError::Refused { code: 404 | 409, .. }) => Ok(()),
            answer => answer.map(drop).could_not(call),
        }
    };
    context.paced(pods.len(), delete).await?;
    context.set_under_way();
    Ok(())
}
