//! From the command to a cluster that runs pods.

use std::{path::Path, time::Instant};

use anyhow::Result;

use super::{
    kwokctl::{Kwokctl, Programs},
    load,
    rig::{KUBEGALE, Rig, Trial, wait_for},
    sheet::Sheet,
};

const KWOKCTL: &str = "kwokctl";
const DONE: &str = "Until it says that the cluster is up, s";
const FIRST_POD: &str = "Until a Deployment's pod is Ready, s";
const AFTER_API: &str = "From the API server's readiness to schedulable, s";

pub(super) fn race(rig: &Rig<'_>) -> Result<Sheet> {
    let mut sheet =
        Sheet::new("A warm boot with one node, on the same programs. Lifecycle: instant.");
    let programs = Programs::find(rig)?;
    let contenders = Vec::from_iter([None].into_iter().chain(rig.plan.kwok.as_deref().map(Some)));
    for contender in rig.turns(&contenders) {
        match contender {
            None => ours(rig, &programs, &mut sheet)?,
            Some(kwok) => kwoks(rig, kwok, &programs, &mut sheet)?,
        }
    }
    sheet.limit_ratio(KUBEGALE, &[KWOKCTL], DONE, 1.0);
    sheet.limit_ratio(KUBEGALE, &[KWOKCTL], FIRST_POD, 1.0);
    sheet.limit(KUBEGALE, AFTER_API, 1.0);
    Ok(sheet)
}

fn ours(rig: &Rig<'_>, programs: &Programs, sheet: &mut Sheet) -> Result<()> {
    let (trial, began) = (rig.trial("boot: kubegale")?, Instant::now());
    let mut cluster = rig.cluster(&trial, &["--nodes=1"])?;
    wait_for("the API server", || {
        Ok(cluster.is_up()? | trial.output()?.contains("starting the controllers"))
    })?;
    let api_ready = began.elapsed().as_secs_f64();
    wait_for("the cluster", || cluster.is_up())?;
    let done = began.elapsed().as_secs_f64();
    run_a_pod(&trial, programs)?;
    sheet.add(
        KUBEGALE,
        [(DONE, done), (FIRST_POD, began.elapsed().as_secs_f64()), (AFTER_API, done - api_ready)],
    );
    Ok(())
}

fn kwoks(rig: &Rig<'_>, kwok: &Path, programs: &Programs, sheet: &mut Sheet) -> Result<()> {
    let trial = rig.trial("boot: kwokctl")?;
    let (kwokctl, began) = (Kwokctl::new(kwok, programs, &trial)?, Instant::now());
    let done = trial.measure(&mut kwokctl.create()?)?.seconds;
    trial.measure(&mut kwokctl.command(&["scale", "node", "--replicas=1"])?)?;
    run_a_pod(&trial, programs)?;
    sheet.add(KWOKCTL, [(DONE, done), (FIRST_POD, began.elapsed().as_secs_f64())]);
    Ok(())
}

fn run_a_pod(trial: &Trial, programs: &Programs) -> Result<()> {
    trial.write("first.json", &load::deployment("first", 1).to_string())?;
    let kubectl = |args: [&str; 3]| {
        trial.measure(trial.command(&programs.kubectl)?.arg("--cache-dir=cache").args(args))
    };
    kubectl(["create", "--validate=false", "--filename=first.json"])?;
    kubectl(["wait", "--for=condition=Available", "deployment/first"]).map(drop)
}
