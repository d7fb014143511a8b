//! Takes one operation: starts its clock, makes its requests, and waits for it until its deadline.

use std::{collections::BTreeSet, sync::atomic::Ordering, time::Duration};

use kubegale_model::{
    history::{ClusterState, Event},
    plan::{Op, OpId, Target, WaitCondition},
    scenario::Owner,
};
use tokio::time::{sleep, timeout};
use tracing::{Instrument, info, info_span, instrument::WithSubscriber, warn};

use super::{
    Runner, actions,
    actions::Prepared,
    context::OpContext,
    interpreter::{Executor, Stop},
    runner::{AFTERMATH, GLANCE},
};
use crate::{client::Retries, error::Result};

impl Executor for Runner<'_> {
    async fn execute(&self, op: Op, stop: Stop) -> Result<()> {
        let title = op.place.title(&self.scenario.phases[op.place.phase].name, &op.label);
        self.environment.options.stage(&title);
        let span = tracing::dispatcher::with_default(&self.log, || info_span!("op", ?title));
        Box::pin(self.take(op, stop).instrument(span).with_subscriber(self.log.clone())).await
    }
}

impl Runner<'_> {
    async fn take(&self, mut op: Op, stop: Stop) -> Result<()> {
        let retries = op.retries_refusals.then(Retries::default);
        let connection = self.environment.connection().fork(retries.clone());
        let prepared = actions::prepare(self, &connection, &mut op).await?;
        let id = OpId(self.ops_begun.fetch_add(1, Ordering::Relaxed));
        let context = OpContext::begin(self, &connection, &op, id, stop);
        info!(id = id.0, "began");
        let timed_out = match &op.target {
            Some(target) => pursue(&context, prepared, target).await?,
            None => actions::take(&context, prepared).await.map(|()| false)?,
        };
        if timed_out {
            warn!("gave up");
            let mut late = context.read_state(|state| {
                BTreeSet::from_iter(state.unfinished_objects(id).map(str::to_owned))
            });
            late.extend(op.target.as_ref().and_then(Target::workload).map(str::to_owned));
            late.retain(|it| Owner::of(it).is_watched());
            drop(context);
            self.give_up(late).await;
        } else {
            drop(context);
        }
        if let Some((count, last_refusal)) = retries.and_then(|it| it.take()) {
            self.recorder.record(Event::CallsRetried { op: id, count, last_refusal });
        }
        self.recorder.record(Event::OpEnded { op: id, timed_out });
        info!("ended");
        Ok(())
    }
}

/// Takes an operation that waits, and returns whether it timed out.
async fn pursue(context: &OpContext<'_>, prepared: Prepared, target: &Target) -> Result<bool> {
    // A command in the background that need not finish runs until the phase ends.
    let is_open_ended = target.condition == WaitCondition::Exited
        && context.op.place.is_background
        && !target.outlives_its_phase();
    let deadline = || {
        context.start.plus(if is_open_ended {
            Duration::MAX
        } else {
            target.give_up_after(context.pacing())
        })
    };
    let give_up = async {
        while context.now() < deadline()
            && context.read_state(|it| it.obstacle(context.id, context.now())).is_none()
        {
            sleep(deadline().since(context.now()).min(AFTERMATH)).await;
        }
        // A kind that the cluster lacks is a mistake in the scenario, and no missed deadline.
        while context.connection.discovery.is_waiting() && !context.op.retries_refusals {
            sleep(GLANCE).await;
        }
    };
    let work = async {
        actions::take(context, prepared).await?;
        if target.condition != WaitCondition::Exited {
            reach(context, target).await;
        }
        Ok(())
    };
    tokio::select! { biased;
        result = Box::pin(work) => result.map(|()| false),
        () = give_up => Ok(true),
    }
}

async fn reach(context: &OpContext<'_>, target: &Target) {
    let (op, mut state) = (context.id, context.runner.recorder.state());
    // A patch or a delete that found no object will not find one by waiting.
    let is_over = |state: &ClusterState| {
        state.has_reached(op) || state.progress(op).is_some_and(|it| it.wrote_nothing())
    };
    while !is_over(&state.borrow_and_update()) {
        // What has been written stays so, and a long wait for it can bear to end a little late.
        let waited = match target.condition {
            WaitCondition::Written | WaitCondition::Answered => context.now().since(context.start),
            _ => Duration::ZERO,
        };
        sleep((waited / 100).clamp(GLANCE, 5 * GLANCE)).await;
        let _ = state.changed().await;
    }
    if let Some(hold) = target.hold {
        let held =
            async { drop(timeout(hold, state.wait_for(|state| !state.has_reached(op))).await) };
        if !context.stop.allows(held).await {
            context.cut_short(None);
        }
    }
    let Some((workload, rest)) = target.workload().zip(target.rest) else { return };
    while !context
        .read_state(|it| it.has_reached(op) && it.counts(workload).has_rested(rest, context.now()))
    {
        sleep(GLANCE).await;
    }
}
