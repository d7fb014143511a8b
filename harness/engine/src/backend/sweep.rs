//! Removes what runs have left.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{existing::Access, kind_claim, run_lease};
use crate::{
    client::{
        Api, Call, Discovery, Kind, is_built_in,
        names::{FAKE, RUN},
        objects::{Header, Meta, Pod},
        selector,
    },
    error::{Context, Error, Result},
    options::{Options, Progress},
    os::private_dir,
};

/// How long the number of leftovers may stand still.
const PATIENCE: Duration = Duration::from_secs(90);
const MOST_LISTED: usize = 20;

/// Removes what killed runs left, and returns a line for each thing.
///
/// With [`Options::existing`], that is every object in that cluster with the label of a run that has
/// ended, on any machine. Without, it is the folders and the kind clusters of runs on this machine
/// that have ended.
pub async fn clean(options: &Options) -> Result<Vec<String>> {
    match options.kubeconfig {
        Some(_) => {
            let api = Access::read(options).await?.identity.connect()?.patient();
            with_deletable_kinds(&api, |kinds| remove_ended_runs(&api, kinds, options)).await
        }
        None => {
            Ok([private_dir::remove_abandoned()?, kind_claim::remove_abandoned().await?].concat())
        }
    }
}

/// Deletes each object with `labels`, and waits until all are gone.
pub(super) async fn sweep(api: &Api, labels: &str, options: &Options) -> Result<Vec<String>> {
    with_deletable_kinds(api, |kinds| remove_all(api, labels, kinds, options)).await
}

async fn remove_ended_runs(
    api: &Api,
    mut kinds: Vec<Kind>,
    options: &Options,
) -> Result<Vec<String>> {
    // A run creates its Lease first, so each active run that is found here has one by now.
    let objects = find(api, RUN, &mut kinds, options).await?;
    let labels = objects.iter().filter_map(|(_, object)| object.metadata.labels.get(RUN));
    let runs = BTreeSet::from_iter(labels.map(str::to_owned));
    let active_runs = run_lease::find_active_runs(api, &runs).await?;
    for run in &active_runs {
        let warning = format!("the run {run} is still active, so its objects were not removed");
        options.tell(Progress::Warning(warning));
    }
    let ended_runs = Vec::from_iter(runs.difference(&active_runs).map(String::as_str));
    if ended_runs.is_empty() {
        return Ok(Vec::new());
    }
    remove_all(api, &format!("{RUN} in ({})", ended_runs.join(",")), kinds, options).await
}

/// Calls `remove` with the kinds that can be listed and deleted. It is an error, afterwards, if an
/// API could not be discovered.
async fn with_deletable_kinds<F: Future<Output = Result<Vec<String>>>>(
    api: &Api,
    remove: impl FnOnce(Vec<Kind>) -> F,
) -> Result<Vec<String>> {
    let discovered = Discovery::new(api).discover().await?;
    let mut kinds = discovered.preferred();
    kinds.retain(|kind| {
        !kind.is_subresource()
            && ["list", "delete"].iter().all(|verb| kind.verbs.iter().any(|it| it == verb))
    });
    let failures: String = discovered.failures.iter().map(|it| format!("\n  {it}")).collect();
    let blind = format!(
        "the kinds of these APIs could not be discovered, so objects of theirs may be left; \
         `kubegale clean --kubeconfig FILE` tries again:{failures}"
    );
    match remove(kinds).await {
        result if failures.is_empty() => result,
        Ok(_) => Err(Error::environment(blind)),
        Err(error) => Err(Error::environment(format!("{error}\n{blind}"))),
    }
}

/// The objects with `labels`. A custom kind that cannot be listed is dropped from `kinds`, as
/// when its conversion webhook is down.
async fn find(
    api: &Api,
    labels: &str,
    kinds: &mut Vec<Kind>,
    options: &Options,
) -> Result<Vec<(Kind, Header)>> {
    let mut found = Vec::new();
    for kind in std::mem::take(kinds) {
        let path = selector::narrowed(&kind.collection(""), labels, "");
        let name = format!("{}.{}", kind.resource, kind.group());
        match api.list(&path, Some).await {
            // Its CRD is gone, or we could not have made one either.
            Err(error) if matches!(error.code(), Some(403..=405)) => continue,
            Err(error) if !is_built_in(kind.group()) => {
                options.tell(Progress::Warning(format!(
                    "{name} could not be listed, so some may be left: {error}"
                )));
                continue;
            }
            list => {
                let list = list.could_not(format!("list {}", name.trim_end_matches('.')))?;
                found.extend(list.into_iter().map(|it| (kind.clone(), it)));
            }
        }
        kinds.push(kind);
    }
    Ok(found)
}

async fn remove_all(
    api: &Api,
    labels: &str,
    mut kinds: Vec<Kind>,
    options: &Options,
) -> Result<Vec<String>> {
    let (mut removed, mut nodes, mut fewest) =
        (BTreeSet::new(), HashSet::new(), (usize::MAX, Instant::now()));
    let mut refusals: HashMap<String, String> = HashMap::new();
    loop {
        let mut left = find(api, labels, &mut kinds, options).await?;
        let is_node = |kind: &Kind| kind.group().is_empty() && kind.kind == "Node";
        let fakes =
            left.iter().filter(|(kind, it)| is_node(kind) && it.metadata.labels.contains_key(FAKE));
        nodes.extend(fakes.map(|(_, node)| node.metadata.name.clone()));
        let stranded = pods_on(api, &nodes).await?;
        let count = left.len() + stranded.len();
        if count == 0 {
            return Ok(removed.into_iter().collect());
        }
        fewest = if count < fewest.0 { (count, Instant::now()) } else { fewest };
        let key = |(kind, it): &(Kind, Header)| kind.key(&it.metadata.namespace, &it.metadata.name);
        if fewest.1.elapsed() > PATIENCE {
            let line = |object: &(Kind, Header)| {
                let Header { metadata } = &object.1;
                let why = match refusals.get(&key(object)) {
                    Some(refusal) if !metadata.is_deleting() => refusal.clone(),
                    _ if metadata.finalizers.is_empty() => "it waits for what it holds".to_owned(),
                    _ => format!("held by {}", metadata.finalizers.join(", ")),
                };
                format!("\n  {}: {why}", key(object))
            };
            // The causes come first.
            left.sort_by_key(|(_, it)| it.metadata.finalizers.is_empty());
            let mut lines: String = left.iter().take(MOST_LISTED).map(line).collect();
            if left.len() > MOST_LISTED {
                lines += &format!("\n  and {} more", left.len() - MOST_LISTED);
            }
            return Err(Error::environment(format!(
                "{} could not be removed; `kubegale clean --kubeconfig FILE` tries again:{lines}",
                if count == 1 { "1 object".to_owned() } else { format!("{count} objects") }
            )));
        }
        // A namespace or an owner takes its contents along, and in good order.
        let spaces: HashSet<&String> = left
            .iter()
            .filter(|(kind, _)| kind.kind == "Namespace")
            .map(|(_, it)| &it.metadata.name)
            .collect();
        let mut calls = Vec::new();
        for object @ (kind, Header { metadata }) in &left {
            if !metadata.is_deleting()
                && !spaces.contains(&metadata.namespace)
                && (metadata.owner_references.is_empty() || fewest.1.elapsed() > PATIENCE / 3)
            {
                let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": metadata.uid}});
                let path = kind.path(&metadata.namespace, &metadata.name);
                calls.push((key(object), Call::delete(path, Some(&options))));
                removed.insert(key(object));
            }
        }
        calls.extend(stranded.into_iter().map(|call| (call.to_string(), call)));
        let sends = Vec::from_iter(calls.into_iter().map(|(key, call)| async move {
            api.send(&call).await.err().map(|error| (key, error.to_string()))
        }));
        // Whatever is refused is still there at the next look.
        let answers = stream::iter(sends).buffer_unordered(16).collect::<Vec<_>>().await;
        refusals.extend(answers.into_iter().flatten());
        sleep(Duration::from_secs(1)).await;
    }
}

/// The calls that remove the pods of nodes that are gone or going. No kubelet is left to do it.
async fn pods_on(api: &Api, nodes: &HashSet<String>) -> Result<Vec<Call>> {
    if nodes.is_empty() {
        return Ok(Vec::new());
    }
    let is_on_them = |pod: &Pod| pod.spec.node_name.as_ref().is_some_and(|it| nodes.contains(it));
    let pods = api
        .list("/api/v1/pods", |it| Some(it).filter(is_on_them))
        .await
        .could_not("list the pods")?
        .into_iter();
    let remove = |Pod { metadata: Meta { namespace, name, uid, .. }, .. }| {
        Call::remove_pod(format!("/api/v1/namespaces/{namespace}/pods/{name}"), &uid)
    };
    Ok(pods.map(remove).collect())
}
