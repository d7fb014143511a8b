//! Records what the API server shows of the scenario's pods and workloads, and where a check needs
//! them, of its nodes, HPAs and warnings.

use std::collections::BTreeSet;

use futures::{FutureExt, future::try_join_all};
use kubegale_model::{
    base::digest,
    history::{Event, NodeState, PodState, Subject, autoscaling::Amounts},
    scenario::{Owner, Scenario},
};
use tokio::{sync::oneshot, time::timeout};
use tracing::Dispatch;

use super::{
    Recorder, autoscalers,
    feed::{Reading, follow},
    services, workloads,
};
use crate::{
    backend::ControlPlane,
    client::{
        Api,
        names::{BEHAVIOUR, FAILURE, NODE_GROUP, workload_of},
        objects::{Dynamic, Header, Node, Pod},
        selector,
    },
    error::{Error, Result},
    os::{
        wait::{BOOT_PATIENCE, first_to_end},
        worker::Worker,
    },
    sim::{behaviours, watch_for_stalls},
};

/// Returns once the watches are open.
pub(crate) async fn observe(
    control_plane: &ControlPlane,
    scenario: &Scenario,
    subjects: &[Subject],
    recorder: &Recorder,
) -> Result<Worker> {
    let mut opened = Vec::new();
    let mut open = || {
        let (open, done) = oneshot::channel();
        opened.push(done);
        open
    };
    let ([pods, namespaces], kinds) =
        ([(); 2].map(|()| open()), workloads::KINDS.map(|kind| (kind, open())));
    let [nodes, warnings, hpas, refusals] =
        [Subject::Nodes, Subject::Warnings, Subject::Autoscalers, Subject::Refusals]
            .map(|it| subjects.contains(&it).then(&mut open));
    let routing = subjects.contains(&Subject::Endpoints).then(|| [open(), open()]);
    let has_room = subjects.contains(&Subject::Requests);
    let slices = match routing {
        Some(_) => {
            control_plane
                .connection
                .discovery
                .first_of(services::SLICE_VERSIONS, "EndpointSlice")
                .await
        }
        None => "",
    };
    let hpa_path = format!(
        "/apis/{}/horizontalpodautoscalers",
        control_plane.connection.discovery.hpa_version().await
    );
    let own = BTreeSet::from_iter(scenario.workloads.keys().cloned());
    let (identity, tenancy, ours) = (
        control_plane.observer.clone(),
        control_plane.connection.tenancy.clone(),
        recorder.clone(),
    );
    let worker =
        Worker::spawn("observer", &control_plane.health, Dispatch::none(), move || async move {
            let (api, recorder, has_requests) = (identity.connect()?, ours, hpas.is_some());
            let path = |path: &str| selector::narrowed(path, &tenancy.selector(), "");
            let (api, recorder, tenancy) = (&api, &recorder, &tenancy);
            let specs = kinds.map(|((kind, root, labels), opened)| {
                let labels = [&tenancy.selector(), labels].join(",");
                let path =
                    selector::narrowed(&format!("{root}/{kind}s"), labels.trim_matches(','), "");
                let read = move |it: Dynamic| {
                    workloads::read(kind, &it, recorder).filter(|_| tenancy.measures(&it.metadata))
                };
                async move { follow(api, &path, recorder, opened, read).await }.boxed_local()
            });
            let namespaces_path = path("/api/v1/namespaces");
            let (pods_path, read) = (path("/api/v1/pods"), |pod: Pod| {
                let requests =
                    if has_requests { autoscalers::requests(&pod) } else { Amounts::new() };
                let (labels, reserved) = (
                    recorder.labels(pod.metadata.labels.iter()),
                    has_room.then(|| pod.reserved().into()),
                );
                tenancy.measures(&pod.metadata).then(|| {
                    read_pod(pod, PodState { requests, labels, reserved, ..PodState::default() })
                })
            });
            let our_nodes = selector::narrowed("/api/v1/nodes", &tenancy.node_selector(), "");
            let (events, hpa_path) =
                (selector::narrowed("/api/v1/events", "", "type=Warning"), path(&hpa_path));
            let nodes = nodes.map(|open| {
                follow(api, &our_nodes, recorder, open, |it| read_node(it, has_room, recorder))
            });
            let routing =
                routing.map(|opened| services::follow_all(api, slices, tenancy, recorder, opened));
            let warnings = warnings.map(|open| {
                follow(api, &events, recorder, open, |it: Dynamic| {
                    read_warning(&it).filter(|_| tenancy.measures(&it.metadata))
                })
            });
            let hpas = hpas.map(|open| {
                follow(api, &hpa_path, recorder, open, |it| autoscalers::read(&it, &own))
            });
            let turned_down = selector::narrowed("/api/v1/events", "", "reason=NotTriggerScaleUp");
            let refusals =
                refusals.map(|open| follow(api, &turned_down, recorder, open, read_refusal));
            let always = [
                follow(api, &pods_path, recorder, pods, read).boxed_local(),
                follow(api, &namespaces_path, recorder, namespaces, read_namespace).boxed_local(),
                watch_for_stalls(Some(recorder)).boxed_local(),
            ];
            let optional = [
                refusals.map(FutureExt::boxed_local),
                nodes.map(FutureExt::boxed_local),
                warnings.map(FutureExt::boxed_local),
                routing.map(FutureExt::boxed_local),
                hpas.map(FutureExt::boxed_local),
            ];
            match first_to_end(
                always.into_iter().chain(specs).chain(optional.into_iter().flatten()),
            )
            .await {}
        })?;
    all_open(opened, "pods and workloads").await?;
    subjects.iter().for_each(|&subject| _ = recorder.record(Event::Watching(subject)));
    Ok(worker)
}

/// Runs `watch` on a thread of its own, and returns once it says that it is open.
pub(super) async fn watch_apart(
    control_plane: &ControlPlane,
    recorder: &Recorder,
    what: &str,
    watch: impl AsyncFnOnce(&Api, &Recorder, oneshot::Sender<()>) -> ! + Send + 'static,
) -> Result<Worker> {
    let ((open, opened), identity, recorder) =
        (oneshot::channel(), control_plane.observer.clone(), recorder.clone());
    let worker = Worker::spawn(
        "observer of objects",
        &control_plane.health,
        Dispatch::none(),
        move || async move {
            let api = identity.connect()?;
            tokio::select! {
                never = watch(&api, &recorder, open) => never,
                never = watch_for_stalls(Some(&recorder)) => never,
            }
        },
    )?;
    all_open(vec![opened], what).await.map(|()| worker)
}

async fn all_open(watches: Vec<oneshot::Receiver<()>>, what: &str) -> Result<()> {
    match timeout(BOOT_PATIENCE, try_join_all(watches)).await {
        Ok(Ok(_)) => Ok(()),
        _ => Err(Error::environment(format!("the API server did not let us watch {what}"))),
    }
}

/// `asked` has the fields that only some checks need.
pub(super) fn read_pod(pod: Pod, asked: PodState) -> (Event, Option<Event>) {
    let workload = workload_of(&pod.metadata);
    let behaviour =
        pod.metadata.annotations.get(BEHAVIOUR).filter(|_| Owner::parse(&workload).is_some());
    let labels = &pod.metadata.labels;
    let revision = labels.get("pod-template-hash").or(labels.get("controller-revision-hash"));
    let state = PodState {
        revision: revision.unwrap_or_default().to_owned(),
        delays: pod.delays(),
        ready: pod.is_ready(),
        deleting: pod.metadata.is_deleting(),
        has_crashed: pod.has_crashed(),
        is_preempted: pod.is_preempted(),
        unschedulable: pod.unschedulable().map(str::to_owned),
        behaviour: behaviour.and_then(|text| behaviours::read(text).ok()),
        phase: pod.status.phase,
        node: pod.spec.node_name,
        uid: pod.metadata.uid.clone(),
        name: pod.metadata.name,
        workload,
        ..asked
    };
    (Event::PodSeen(state.into()), Some(Event::PodGone { uid: pod.metadata.uid }))
}

fn read_namespace(Header { metadata }: Header) -> Reading {
    let seen =
        |is_terminating| Event::NamespaceSeen { name: metadata.name.clone(), is_terminating };
    Some((seen(metadata.is_deleting()), Some(seen(true))))
}

fn read_node(node: Node, has_room: bool, recorder: &Recorder) -> Reading {
    let name = node.metadata.name.clone();
    let state = NodeState {
        placement: digest(0, &format!("{:?}{:?}", node.metadata.labels, node.spec.taints)),
        name: name.clone(),
        group: node.metadata.labels.get(NODE_GROUP).unwrap_or_default().to_owned(),
        ready: node.is_ready(),
        labels: recorder.labels(node.metadata.labels.iter()),
        allocatable: has_room.then(|| node.allocatable()),
        is_starting: node.is_starting(),
        is_doomed: node.spec.taints.iter().any(|taint| taint.key.ends_with("ClusterAutoscaler")),
        is_told_to_fail: node.metadata.annotations.get(FAILURE).is_some(),
    };
    Some((Event::NodeSeen(state.into()), Some(Event::NodeGone { name })))
}

fn read_warning(Dynamic { value, .. }: &Dynamic) -> Reading {
    let text = |pointer| value.pointer(pointer).and_then(|it| it.as_str());
    let [kind, name, reason, message] =
        ["/involvedObject/kind", "/involvedObject/name", "/reason", "/message"]
            .map(|it| text(it).unwrap_or_default());
    let object =
        Owner { namespace: text("/involvedObject/namespace").unwrap_or("default"), kind, name };
    // kind's real node complains about its machine, which is not the scenario's doing.
    if kind == "Node" && text("/source/component") == Some("kubelet") {
        return None;
    }
    Some((
        Event::Warned {
            object: object.to_string(),
            reason: reason.into(),
            message: message.into(),
        },
        None,
    ))
}

/// The autoscaler writes this Event for a group that is only full, or in back-off, too.
fn read_refusal(Dynamic { value, .. }: Dynamic) -> Reading {
    const PASSING: [&str; 5] =
        ["backoff", "max node group size", "max cluster", "max total", "not ready"];
    let reason =
        value["message"].as_str()?.trim_start_matches("pod didn't trigger scale-up:").trim();
    let event = Event::NoGroupFits {
        uid: value["involvedObject"]["uid"].as_str()?.into(),
        reason: reason.into(),
    };
    (!reason.is_empty() && !PASSING.iter().any(|it| reason.contains(it))).then_some((event, None))
}
