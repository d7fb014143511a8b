//! The steps that wait for objects of any kind, and patch them.

use kubegale_model::{
    history::{Moment, Verb},
    scenario::{Objects, Owner, Patch, Until, Wait},
};
use serde_json::json;

use super::{
    apply::{note_statuses, state},
    choice::{list, locate},
};
use crate::{
    client::{
        ApiError, Call, Kind, answer, is_built_in, manifest,
        objects::{Dynamic, Header, Meta},
        selector,
    },
    error::{Context, Error, Result},
    exec::context::OpContext,
    observe::Scope,
};

pub(super) async fn wait(context: &OpContext<'_>, wait: &Wait) -> Result<()> {
    let (kind, path) = locate(context.connection, &wait.objects(), "").await?;
    // A watch would only try a bad selector again and again.
    let found = list::<Header>(context.connection, &wait.objects(), &path).await?;
    if let (Some(name), None, true) =
        (&wait.name, &wait.namespace, found.is_empty() && wait.until == Some(Until::GONE))
    {
        let anywhere =
            selector::narrowed(&kind.collection(""), "", &format!("metadata.name={name}"));
        if let Some(it) = list::<Header>(context.connection, &wait.objects(), &anywhere)
            .await?
            .first()
            .filter(|_| kind.namespaced)
        {
            return Err(Error::bad_input(format!(
                "{} is not in the namespace default, but in {}: say which is meant",
                wait.objects(),
                it.metadata.namespace
            )));
        }
    }
    let until = wait.until.clone().unwrap_or_else(|| Until::default_for(kind.group(), &kind.kind));
    context.watch(&kind, path, Scope::All, until).await?;
    context.set_under_way();
    Ok(())
}

pub(super) async fn rollout(context: &OpContext<'_>, workload: &str) -> Result<()> {
    let owner = Owner::of(workload);
    let objects = Objects::of(owner.kind).name(owner.name).namespace(owner.namespace);
    let (_, path) = locate(context.connection, &objects, "").await?;
    for Dynamic { value, .. } in list(context.connection, &objects, &path).await? {
        let (spec, strategy) = (&value["spec"], &value["spec"]["updateStrategy"]);
        let replicas = spec["replicas"].as_u64().unwrap_or(1);
        if spec["paused"] == true {
            return Err(Error::bad_input(format!(
                "a rollout of {workload} would replace no pod: it is paused"
            )));
        }
        if strategy["type"] == "OnDelete"
            || strategy["rollingUpdate"]["partition"]
                .as_u64()
                .is_some_and(|it| it >= replicas.max(1))
        {
            return Err(Error::bad_input(format!(
                "a rollout of {workload} would replace no pod: its update strategy is {strategy}"
            )));
        }
    }
    let annotations =
        json!({"kubectl.kubernetes.io/restartedAt": jiff::Timestamp::now().to_string()});
    let patch = Patch::new(
        objects,
        json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}),
    );
    self::patch(context, &patch).await
}

pub(super) async fn patch(context: &OpContext<'_>, patch: &Patch) -> Result<()> {
    let (connection, objects) = (context.connection, patch.objects());
    let (kind, path) = locate(connection, &objects, &connection.tenancy.selector()).await?;
    let chosen = Vec::from_iter(
        list::<Header>(connection, &objects, &path).await?.into_iter().map(|it| it.metadata),
    );
    let until = patch.until.clone().unwrap_or_else(|| Until::default_for(kind.group(), &kind.kind));
    if until == Until::EXISTS {
        note_statuses(context, &kind, &path).await;
    } else if patch.expect_refusal.is_none() {
        // The objects are followed by their names, since the patch may change their labels.
        let keys = chosen.iter().map(|it| kind.key(&it.namespace, &it.name)).collect();
        let path = kind.collection(objects.namespace.as_deref().unwrap_or_default());
        context.watch(&kind, path, Scope::Only(keys), until).await?;
    }
    context
        .paced(chosen.len(), |index, due| patch_one(context, &kind, &chosen[index], patch, due))
        .await?;
    context.set_under_way();
    Ok(())
}

async fn patch_one(
    context: &OpContext<'_>,
    kind: &Kind,
    meta: &Meta,
    patch: &Patch,
    due: Moment,
) -> Result<()> {
    let (api, Patch { with, subresource, until, .. }) = (&context.connection.api, patch);
    let (object, own_path) =
        (kind.key(&meta.namespace, &meta.name), kind.path(&meta.namespace, &meta.name));
    context.request(
        &object,
        Some(Verb::Patch),
        due,
        state(context, until.as_ref(), kind, &object) != Until::EXISTS,
    );
    let path = subresource
        .iter()
        .fold(own_path.clone(), |path, subresource| format!("{path}/{subresource}"));
    // A misspelt field would be dropped, and the step would pass.
    let path = format!("{path}?fieldValidation=Strict");
    // Only built-in kinds know how to merge their lists.
    let merge = Call::merge_patch(&path, with).unread();
    let first =
        if is_built_in(kind.group()) { Call::patch(&path, with).unread() } else { merge.clone() };
    let answer = match api.send(&first).await {
        Err(error) if error.code() == Some(415) => api.send(&merge).await,
        answer => answer,
    };
    let version = match answer.map(|body| answer::version(&body).unwrap_or_default()) {
        answer if patch.expect_refusal.is_some() => return context.answered(&object, answer),
        Err(ApiError::Refused { code: 400 | 403..=405 | 422, message }) => {
            return Err(Error::bad_input(format!("{object}: {message}")));
        }
        answer => answer.could_not(format!("change {object}"))?,
    };
    if manifest::lost_tolerance(api, kind, &own_path, with).await? {
        return Err(Error::bad_input(format!("{object}: {}", manifest::NO_TOLERANCE)));
    }
    context.written(&object, version);
    Ok(())
}
