//! What all of kubegale, with its fakes and its report, takes of the scale suite.

use std::fs;

use anyhow::{Result, ensure};

use super::{
    rig::{BASE, KUBEGALE, MEGABYTE, MOST_OVER_BASE, Rig, Run, items, number},
    sheet::Sheet,
};

const TIME: &str = "Whole run, s";
const SHARE: &str = "Share of the CPU time, %";
const MEMORY: &str = "Peak memory, MB";
const CPU_PER_POD: &str = "CPU per pod, ms";
const MEMORY_PER_POD: &str = "Memory per pod, kB";

fn record(sheet: &mut Sheet, name: &str, run: &Run, pods: f64) -> Result<()> {
    let (ours, others) = (&run.spent, run.others_cpu_seconds()?);
    let control_plane = items(&run.report["processes"]).filter(|it| it["name"] != KUBEGALE);
    let their_bytes = control_plane.map(|it| number(it, "peakBytes")).sum::<Result<f64>>()?;
    sheet.add(
        name,
        [
            (TIME, ours.seconds),
            (SHARE, 100.0 * ours.cpu_seconds / (ours.cpu_seconds + others)),
            (CPU_PER_POD, ours.cpu_seconds * 1000.0 / pods),
            (MEMORY, ours.peak_bytes / MEGABYTE),
            (MEMORY_PER_POD, ours.peak_bytes / 1000.0 / pods),
            ("Control plane's CPU per pod, ms", others * 1000.0 / pods),
            ("Control plane's memory, MB", their_bytes / MEGABYTE),
            ("Writes per pod, by all clients", run.pod_writes()? / pods),
        ],
    );
    Ok(())
}

pub(super) fn density(rig: &Rig<'_>) -> Result<Sheet> {
    const NAME: &str = "density-1k";
    let mut sheet =
        Sheet::new("kubegale's boot counts, and the control plane's does not. Lifecycle: instant.");
    let builds = Vec::from_iter(
        [(NAME, &rig.kubegale)].into_iter().chain(rig.plan.base.iter().map(|it| (BASE, it))),
    );
    for (name, kubegale) in rig.turns(&builds) {
        record(
            &mut sheet,
            name,
            &Rig::run_with(kubegale, &rig.trial(name)?, NAME.as_ref())?,
            10_000.0,
        )?;
    }
    for measure in [CPU_PER_POD, MEMORY] {
        sheet.limit_ratio(NAME, &[BASE], measure, MOST_OVER_BASE);
    }
    sheet.limit(NAME, SHARE, 4.0);
    Ok(sheet)
}

pub(super) fn kubelets(rig: &Rig<'_>) -> Result<Sheet> {
    const NODES: &str = "{count: 1000}";
    const PER_NODE: &str = "Memory per node, MB";
    let mut sheet = Sheet::new("density-1k, with each kind of `traffic`. Lifecycle: instant.");
    let density =
        fs::read_to_string(crate::workspace().join("manifests/scenarios/density-1k.yaml"))?;
    ensure!(density.contains(NODES), "density-1k no longer has `{NODES}`");
    for traffic in rig.turns(&["kubelet", "shared"]) {
        let (trial, text) = (
            rig.trial(traffic)?,
            density.replace(NODES, &format!("{{count: 1000, traffic: {traffic}}}")),
        );
        let run = rig.run(&trial, &trial.write("scenario.yaml", &text)?)?;
        record(&mut sheet, traffic, &run, 10_000.0)?;
        let server = run.item("processes", "kube-apiserver")?;
        sheet.add(
            traffic,
            [
                (PER_NODE, run.spent.peak_bytes / MEGABYTE / 1000.0),
                ("API server's CPU, s", number(server, "cpuSeconds")?),
                ("API server's memory, MB", number(server, "peakBytes")? / MEGABYTE),
            ],
        );
    }
    sheet.limit("kubelet", PER_NODE, 1.0);
    sheet.limit("kubelet", SHARE, 10.0);
    Ok(sheet)
}

pub(super) fn envelope(rig: &Rig<'_>) -> Result<Sheet> {
    const WHOLE: &str = "envelope-5k";
    const TENTH: &str = "a tenth of it";
    const CHECK: &str = "kubegale check, s";
    let mut sheet = Sheet::new("A run passes only if no Lease lapsed. Lifecycle: instant.");
    let whole = read_envelope()?;
    let contenders = [(TENTH, edited(&whole, &A_TENTH)?, 5_000.0), (WHOLE, whole, 50_000.0)];
    for (name, scenario, pods) in rig.turns(&contenders) {
        let trial = rig.trial(name)?;
        let run = rig.run(&trial, &trial.write("scenario.yaml", scenario)?)?;
        record(&mut sheet, name, &run, *pods)?;
        let check = trial.measure(trial.command(&rig.kubegale)?.arg("check").arg(&run.dir))?;
        sheet.add(name, [(CHECK, check.seconds)]);
    }
    sheet.limit_ratio(WHOLE, &[TENTH], CPU_PER_POD, 1.3);
    sheet.limit_ratio(WHOLE, &[TENTH], MEMORY_PER_POD, 1.3);
    for (measure, most) in [(TIME, 900.0), (MEMORY, 400.0), (CHECK, 5.0)] {
        sheet.limit(WHOLE, measure, most);
    }
    Ok(sheet)
}

/// The most nodes and pods that Kubernetes is published to carry.
pub(super) fn limit(rig: &Rig<'_>) -> Result<Sheet> {
    const NAME: &str = "150,000 pods";
    let mut sheet =
        Sheet::new("envelope-5k with three times the pods, up and down. Lifecycle: instant.");
    let scenario = edited(&read_envelope()?, &THREEFOLD)?;
    for _ in 0..rig.plan.rounds {
        let trial = rig.trial(NAME)?;
        let run = rig.run(&trial, &trial.write("scenario.yaml", &scenario)?)?;
        record(&mut sheet, NAME, &run, 150_000.0)?;
    }
    sheet.limit(NAME, MEMORY, 700.0);
    Ok(sheet)
}

const A_TENTH: [[&str; 2]; 4] = [
    ["count: 5000", "count: 500"],
    ["copies: 200", "copies: 20"],
    ["namespaces: 50", "namespaces: 5"],
    ["count == 50000", "count == 5000"],
];
const THREEFOLD: [[&str; 2]; 3] = [
    ["copies: 200", "copies: 600"],
    ["within: 15m", "within: 60m"],
    ["count == 50000", "count == 150000"],
];

fn read_envelope() -> Result<String> {
    Ok(fs::read_to_string(crate::workspace().join("manifests/scenarios/envelope-5k.yaml"))?)
}

fn edited(envelope: &str, edits: &[[&str; 2]]) -> Result<String> {
    let mut text = envelope.to_owned();
    for [before, after] in edits {
        ensure!(text.contains(before), "envelope-5k no longer has `{before}`");
        text = text.replace(before, after);
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_envelope_can_still_be_resized() {
        let resized = |edits| edited(&read_envelope().unwrap(), edits).unwrap();
        let tenth = resized(&A_TENTH);
        assert!(
            tenth.contains("{count: 500}") && tenth.contains("podDeletion.count == 5000\n"),
            "{tenth}"
        );
        assert!(resized(&THREEFOLD).contains("podDeletion.count == 150000\n"));
    }
}
