//! The steps `load` and `hpa`: the demand on a workload, and its autoscaler.

use std::{path::Path, time::Duration};

use kubegale_model::scenario::{Hpa, Levels, Load, Series, Trace};
use tokio::time::{Instant, sleep};

use crate::{
    client::manifest::{Bundle, Manifest, Writer},
    error::{Error, Result},
    exec::{context::OpContext, manifests},
    os::user_file,
};

const TICK: Duration = Duration::from_millis(50);

pub(crate) fn read_trace(load: &Load, folder: &Path) -> Result<Option<Trace>> {
    let Some(path) = load.trace.as_ref().map(|path| folder.join(path)) else { return Ok(None) };
    user_file::read(&path, Trace::LARGEST, |bytes| Trace::parse(bytes, load.container.as_ref()))
        .map(Some)
}

/// Everything that it gives an amount.
pub(crate) fn series(load: &Load, trace: Option<&Trace>) -> impl Iterator<Item = Series> + use<> {
    load.levels_at(Duration::ZERO, &Levels::new(), trace).into_keys()
}

pub(super) async fn autoscale(context: &OpContext<'_>, hpa: &Hpa) -> Result<()> {
    context.runner.find(&hpa.workload).await?;
    let object = manifests::autoscaler(hpa, &context.connection.discovery).await;
    Writer::new(context.connection)
        .replacing()
        .write_all(&Bundle::of([Manifest::ours(object)]))
        .await
}

pub(super) async fn play(context: &OpContext<'_>, load: &Load) -> Result<()> {
    context.runner.find(&load.workload).await?;
    let api = context
        .runner
        .environment
        .simulators
        .metrics_api
        .as_ref()
        .ok_or_else(|| Error::bad_input("a load needs our metrics API"))?;
    let trace = read_trace(load, context.runner.scenario.folder())?;
    api.offer(&context.connection.api, series(load, trace.as_ref())).await?;
    let (before, start, length) = (api.begin(load)?, Instant::now(), load.length(trace.as_ref()));
    loop {
        let time = start.elapsed();
        api.set_levels(&load.workload, load.levels_at(time, &before, trace.as_ref()));
        if time >= length || context.stop.is_set() {
            return Ok(());
        }
        sleep(TICK.min(length - time)).await;
    }
}
