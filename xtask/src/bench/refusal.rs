//! What it costs to refuse a manifest that is over the limit on values.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{
    load, meter,
    rig::{MEGABYTE, Rig},
    sheet::Sheet,
};

const TIME: &str = "Time, s";
const MEMORY: &str = "Peak memory, MB";
const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: large}\ndata:";

pub(super) fn cost(rig: &Rig<'_>) -> Result<Sheet> {
    let mut sheet = Sheet::new("`kubegale validate` on YAML manifests of 12 million values.");
    let shapes = [
        ("A list of numbers", format!("{HEAD}\n{}", "- 1\n".repeat(12_000_000))),
        ("A list of mappings", format!("{HEAD}\n{}", "- a: b\n".repeat(4_000_000))),
        ("The same on one line", format!("{HEAD} [{}]\n", "{a: b},".repeat(4_000_000))),
    ];
    let apply = json!({"apply": {"files": ["large.yaml"], "within": "1m"}});
    let scenario = json!({"version": 1, "name": "large", "phases": [load::phase("apply", apply)]});
    for (name, manifest) in rig.turns(&shapes) {
        let trial = rig.trial(name)?;
        let (file, scenario) = (
            trial.write("large.yaml", manifest)?,
            trial.write("scenario.json", &scenario.to_string())?,
        );
        let (status, spent) =
            meter::run(trial.command(&rig.kubegale)?.arg("validate").arg(scenario))?;
        std::fs::remove_file(file)?;
        let said = trial.output()?;
        ensure!(status.code() == Some(2) && said.contains("10000000 values"), "{status}: {said}");
        sheet.add(name, [(TIME, spent.seconds), (MEMORY, spent.peak_bytes / MEGABYTE)]);
    }
    for (name, _) in &shapes {
        sheet.limit(name, TIME, 2.0);
        sheet.limit(name, MEMORY, 300.0);
    }
    Ok(sheet)
}
