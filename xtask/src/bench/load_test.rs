//! The built-in `load` against ClusterLoader2's own load test on kwok.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use serde_json::json;
use xshell::{Shell, cmd};

use super::{
    daemons::{self, Contender},
    drivers::{CLUSTERLOADER_FLAGS, measurement},
    load, meter,
    rig::{KUBEGALE, Rig, Trial, wait_for},
    sheet::Sheet,
};

const NODES: u32 = 100;
/// The pace of our `load`.
const PODS_PER_SECOND: u32 = 50;
const CPU: &str = "All CPU but the control plane's, s";
const TIME: &str = "Time, s";

pub(super) fn race(rig: &Rig<'_>) -> Result<Sheet> {
    let (Some(driver), Some(test), Some(_)) =
        (&rig.plan.clusterloader2, &rig.plan.clusterloader2_load, &rig.plan.kwok)
    else {
        return Ok(Sheet::new(
            "Not run: it needs --clusterloader2, --clusterloader2-load and --kwok.",
        ));
    };
    let mut sheet = Sheet::new(
        "The load test on 100 nodes. ClusterLoader2 times pod starts, with no Prometheus and no \
         probes, and kwok has its fast stages. kubegale's figures include a boot, its report, and \
         every write of a kubelet.",
    );
    let kwoks = daemons::kwoks(rig, false)?;
    let name_of = |kwok: &Contender| format!("ClusterLoader2 and {}", kwok.name);
    let contenders = Vec::from_iter([None].into_iter().chain(kwoks.iter().map(Some)));
    for contender in rig.turns(&contenders) {
        let name = contender.map_or(KUBEGALE.to_owned(), name_of);
        let trial = rig.trial(&format!("load: {name}"))?;
        let samples = match contender {
            Some(kwok) => peers(rig, &trial, driver, test, kwok)?,
            None => {
                let arguments = ["run", "load", "--set", &format!("nodes={NODES}")];
                let spent = trial.measure(trial.command(&rig.kubegale)?.args(arguments))?;
                vec![(CPU, spent.cpu_seconds), (TIME, spent.seconds)]
            }
        };
        sheet.add(&name, samples);
    }
    sheet.limit_ratio(KUBEGALE, &Vec::from_iter(kwoks.iter().map(name_of)), CPU, 0.25);
    Ok(sheet)
}

/// kubegale only keeps the control plane up and binds claims, which is counted for nobody.
fn peers(
    rig: &Rig<'_>,
    trial: &Trial,
    driver: &Path,
    test: &Path,
    kwok: &Contender,
) -> Result<Vec<(&'static str, f64)>> {
    let (shell, copy) = (Shell::new()?, trial.0.join("load"));
    cmd!(shell, "cp -R {test} {copy}").quiet().run()?;
    let timing =
        json!({"action": "{{.action}}", "labelSelector": "group = load", "threshold": "1h"});
    let mut step = measurement("PodStartupLatency", timing);
    // The test's latency pods have a measurement by that name, and would end this one with theirs.
    step["measurements"][0]["Identifier"] = json!("LoadPodStartupLatency");
    let measurements = json!({"steps": [step]});
    fs::write(copy.join("modules/measurements.yaml"), format!("{measurements:#}"))?;
    trial.write("overrides.yaml", &format!("CL2_LOAD_TEST_THROUGHPUT: {PODS_PER_SECOND}\n"))?;

    let mut scenario = load::scenario(NODES, &kwok.command, &[], &[]);
    scenario["processes"]["daemon"]["env"] = daemons::kwok_environment(rig);
    let mut cluster = rig.cluster_of(
        trial,
        &[&trial.write("scenario.json", &format!("{scenario:#}"))?.to_string_lossy()],
    )?;
    wait_for("the cluster", || cluster.is_up())?;
    let mut command = trial.command(driver)?;
    command.args(CLUSTERLOADER_FLAGS).args([
        "--kubeconfig=kubeconfig",
        "--testconfig=load/config.yaml",
        "--testoverrides=overrides.yaml",
        &format!("--nodes={NODES}"),
    ]);
    let spent = trial.measure(&mut command)?;
    let daemon =
        meter::cpu_seconds_below(cluster.process.id(), "kwok").context("kwok has ended")?;
    Ok(vec![
        (CPU, spent.cpu_seconds + daemon),
        ("The driver's part, s", spent.cpu_seconds),
        (TIME, spent.seconds),
    ])
}
