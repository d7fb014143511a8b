//! The step `churn` on objects of any kind: deletes a share, and has them made again.

use std::{collections::HashSet, sync::Arc};

use kubegale_model::{
    base::names::CONTROLLER_MANAGER,
    scenario::{Churn, Until},
};
use tokio::time::sleep;

use super::{
    apply::{open_watches, state, write_unit},
    choice::{keep_share, list, listable_kinds, locate},
    delete::{Victim, delete_one, watch_until_gone},
};
use crate::{
    client::{
        Call, Connection, Kind,
        manifest::{Bundle, Manifest, Placed, Writer, for_recreation},
        names::SYSTEM_NAMESPACE,
        objects::{Dynamic, Header},
    },
    error::{Context, Result},
    exec::{context::OpContext, runner::GLANCE},
    observe::Scope,
};

/// Without these, there is no cluster to go on with.
const VITAL: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];

pub(super) struct Victims {
    kind: Arc<Kind>,
    /// Where all that the step chooses from are listed, and their UIDs.
    path: String,
    known: HashSet<String>,
    /// Each with the manifests that make it and its contents again, or none if its controller will.
    chosen: Vec<(Victim, Vec<Manifest>)>,
}

pub(super) async fn choose(connection: &Connection, churn: &Churn, seed: u64) -> Result<Victims> {
    let (kind, path) = locate(connection, &churn.objects(), &connection.tenancy.selector()).await?;
    let (kind, mut all) =
        (Arc::new(kind), list::<Header>(connection, &churn.objects(), &path).await?);
    let (known, is_namespace) =
        (all.iter().map(|it| it.metadata.uid.clone()).collect(), kind.kind == "Namespace");
    let is_vital = |name: &str| is_namespace && (VITAL.contains(&name) || name == SYSTEM_NAMESPACE);
    all.retain(|it| {
        !it.metadata.is_deleting()
            && !is_vital(&it.metadata.name)
            && it.metadata.namespace != SYSTEM_NAMESPACE
    });
    // An object's UID would give another choice in each run.
    keep_share(&mut all, churn.share, seed, |it| {
        kind.key(&it.metadata.namespace, &it.metadata.name)
    });
    let kinds = if is_namespace { listable_kinds(connection).await? } else { Vec::new() };
    let mut chosen = Vec::new();
    for Header { metadata } in all {
        let mut manifests = Vec::new();
        if metadata.owner_references.iter().all(|it| !it.controller) {
            let object = connection
                .api
                .must(Call::get(kind.path(&metadata.namespace, &metadata.name)))
                .await?;
            manifests.push(for_recreation(&kind, object));
            manifests.extend(contents(connection, &kinds, &metadata.name).await?);
        }
        chosen.push((Victim::new(&kind, metadata), manifests));
    }
    Ok(Victims { kind, path, known, chosen })
}

/// What somebody put into a namespace, without what controllers made of it.
async fn contents(
    connection: &Connection,
    kinds: &[Kind],
    namespace: &str,
) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for kind in kinds {
        let keep = |Dynamic { metadata, value }| {
            let is_derived = !metadata.owner_references.is_empty()
                || (!metadata.managed_fields.is_empty()
                    && metadata.managed_fields.iter().all(|it| it.manager == CONTROLLER_MANAGER))
                || (kind.kind == "ServiceAccount" && metadata.name == "default");
            (!is_derived && !metadata.is_deleting()).then(|| for_recreation(kind, value))
        };
        if kind.namespaced {
            let found = connection.api.list(&kind.collection(namespace), keep).await;
            manifests.extend(found.could_not(format!("list each {} in {namespace}", kind.kind))?);
        }
    }
    Ok(manifests)
}

pub(super) async fn churn(context: &OpContext<'_>, churn: &Churn, victims: Victims) -> Result<()> {
    let Victims { kind, path, known, mut chosen } = victims;
    let successor = |victim: &Victim| format!("{}'s replacement", victim.key());
    let awaited =
        Vec::from_iter(chosen.iter().filter(|it| it.1.is_empty()).map(|it| successor(&it.0)));
    if !awaited.is_empty() {
        let default = if kind.kind == "Pod" { "Ready".parse().ok() } else { None };
        let until = churn
            .until
            .clone()
            .or(default)
            .unwrap_or_else(|| Until::default_for(kind.group(), &kind.kind));
        context.watch(&kind, path, Scope::replacements(known, awaited), until).await?;
    }
    let watches = watch_until_gone(context, &Vec::from_iter(chosen.iter().map(|it| &it.0))).await?;
    let all = &chosen;
    let delete = |index: usize, due| async move {
        let (victim, manifests) = &all[index];
        if manifests.is_empty() {
            context.request(&successor(victim), None, due, true);
            context.written(&successor(victim), 0);
        }
        delete_one(context, victim, due).await
    };
    let deleted = context.paced(chosen.len(), delete).await?;
    while !context
        .read_state(|state| state.progress(context.id).is_some_and(|it| it.has_no_open_write()))
    {
        sleep(GLANCE).await;
    }
    drop(watches);

    chosen.truncate(deleted);
    let (bundle, mut writer) =
        (Bundle::of(chosen.into_iter().flat_map(|it| it.1)), Writer::new(context.connection));
    let until = |it: &Placed| {
        state(
            context,
            churn.until.as_ref().filter(|_| it.kind.kind == kind.kind),
            &it.kind,
            &it.key,
        )
    };
    for wave in bundle.waves() {
        open_watches(context, &mut writer, &wave, &until).await?;
        let write = |index, due| write_unit(context, &writer, &wave, index, due, &until);
        // The rate counts the chosen objects, and not what a namespace holds.
        match wave.headers(0)?.iter().any(|it| it.kind() == kind.kind) {
            true => context.paced_to_the_end(wave.units(), write).await?,
            false => context.all_at_once(wave.units(), write).await?,
        }
    }
    context.set_under_way();
    Ok(())
}
