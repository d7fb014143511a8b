//! The step `apply`.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use kubegale_model::{
    history::{Event, Moment, Verb},
    scenario::{Apply, Until},
};
use tokio::time::sleep;

use crate::{
    client::{
        Call, Kind, is_built_in,
        manifest::{Bundle, Placed, Wave, Writer},
        objects::{Dynamic, List},
    },
    error::Result,
    exec::{Runner, context::OpContext},
    observe::{Recorder, Scope},
    sim::Sink,
};

/// The API server takes up a webhook's configuration a moment after it is written.
const WEBHOOK_LAG: Duration = Duration::from_millis(200);
/// `kubegale validate` names all the objects that were changed in a snapshot.
const MOST_NAMED: usize = 3;

pub(super) async fn apply(
    context: &OpContext<'_>,
    apply: &Apply,
    mut bundle: Bundle,
) -> Result<()> {
    bundle.changes.lines(MOST_NAMED).for_each(|it| context.record(Event::Skipped(it)));
    leave_out_webhooks(context, &mut bundle)?;
    let until = |it: &Placed| {
        state(
            context,
            apply.until.as_ref().filter(|_| !it.manifest.is_groundwork()),
            &it.kind,
            &it.key,
        )
    };
    let mut writer = Writer::new(context.connection);
    for wave in bundle.waves() {
        open_watches(context, &mut writer, &wave, &until).await?;
        let made = context
            .paced(wave.units(), |index, due| {
                write_unit(context, &writer, &wave, index, due, &until)
            })
            .await?;
        if made < wave.units() {
            break;
        }
    }
    context.set_under_way();
    Ok(())
}

/// The state that each object is to reach.
pub(super) type StateOf<'s> = dyn Fn(&Placed) -> Until + Sync + 's;

/// Prepares `wave`, and watches those of its objects that have a state to reach.
pub(super) async fn open_watches(
    context: &OpContext<'_>,
    writer: &mut Writer<'_>,
    wave: &Wave<'_>,
    until: &StateOf<'_>,
) -> Result<()> {
    let (mut awaited, mut unawaited) = (HashMap::new(), HashSet::new());
    let note = |it: &Placed| match until(it) {
        Until::EXISTS => _ = unawaited.insert(Arc::clone(&it.kind)),
        until => {
            let (_, keys) = awaited.entry(Arc::clone(&it.kind)).or_insert((until, HashSet::new()));
            keys.insert(it.key.clone());
        }
    };
    writer.prepare(wave, note).await?;
    // A measure must be watching before the first object of a new kind is made.
    context.runner.followers.catch_up().await?;
    for kind in unawaited {
        note_statuses(context, &kind, &kind.collection("")).await;
    }
    if context.op.expected_refusal.is_none() {
        for (kind, (until, keys)) in awaited {
            context.watch(&kind, kind.collection(""), Scope::Only(keys), until).await?;
        }
    }
    Ok(())
}

pub(super) async fn write_unit(
    context: &OpContext<'_>,
    writer: &Writer<'_>,
    wave: &Wave<'_>,
    index: usize,
    due: Moment,
    until: &StateOf<'_>,
) -> Result<()> {
    for placed in writer.place(wave, index)? {
        context.request(&placed.key, Some(Verb::Apply), due, until(&placed) != Until::EXISTS);
        match context.op.expected_refusal {
            Some(_) => context.answered(&placed.key, writer.try_write(&placed).await?)?,
            None => context.written(&placed.key, writer.write(&placed).await?),
        }
        if placed.manifest.has_webhook() {
            if let Some(certificates) = &context.runner.certificates {
                certificates.catch_up().await?;
            }

            sleep(WEBHOOK_LAG).await;
        }
    }
    Ok(())
}

/// What to wait for in the object `key`.
pub(super) fn state(
    context: &OpContext<'_>,
    given: Option<&Until>,
    kind: &Kind,
    key: &str,
) -> Until {
    let scenario = &context.runner.scenario;
    match given {
        Some(until) => until.clone(),
        None if scenario.lets_stay_pending(scenario.workload_named(key)) => Until::EXISTS,
        None => Until::default_for(kind.group(), &kind.kind),
    }
}

/// A later `wait` must not take what custom resources say now for the answer to this step.
pub(super) async fn note_statuses(context: &OpContext<'_>, kind: &Kind, path: &str) {
    // What cannot be listed cannot be waited for either.
    if !is_built_in(kind.group())
        && let Ok(List::<Dynamic> { items, .. }) =
            context.runner.environment.api().fetch(&Call::get(path)).await
    {
        items.iter().for_each(|it| context.runner.recorder.earlier_statuses.note(it));
    }
}

/// Leaves out what a pod would have to serve, and records what that was. Unless the scenario says
/// that a webhook may be left out, our stub takes its calls, so that they are known.
fn leave_out_webhooks(context: &OpContext<'_>, bundle: &mut Bundle) -> Result<()> {
    let Runner { scenario, environment, recorder, .. } = context.runner;
    let mut failure = Ok(());
    let skipped = bundle.leave_out_webhooks(scenario, |webhook| {
        if scenario.lets_leave_out(webhook) {
            return None;
        }
        if !context.connection.tenancy.is_owner() {
            let detail = "on an existing cluster, its calls cannot be seen".to_owned();
            recorder.record(Event::WebhookMissed { webhook: webhook.to_owned(), detail });
            return None;
        }
        let sink: Sink = Arc::new(Recorder::clone(recorder));
        let stub = environment.simulators.webhook_stub(&environment.control_plane, &sink);
        Some(stub.map_err(|error| failure = Err(error)).ok()?.client_config(webhook))
    });
    skipped.into_iter().for_each(|what| context.record(Event::Skipped(what)));
    failure
}
