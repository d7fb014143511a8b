//! How kubegale's own cost grows with ten times as much of each thing that a scenario can have.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    meter::Spent,
    rig::{MEGABYTE, Rig, Trial},
    sheet::Sheet,
};

const CPU: &str = "CPU, s";
const MEMORY: &str = "Peak memory, MB";
const MOST_GROWTH: f64 = 12.0;
const MOST_MEGABYTES: f64 = 150.0;
/// Each error line has 100 bytes.
const ERROR_LINES: u32 = 2_000_000;

type Measure = fn(&Rig<'_>, &Trial, u32) -> Result<Spent>;

pub(super) fn tenfold(rig: &Rig<'_>) -> Result<Sheet> {
    let mut sheet = Sheet::new("kubegale's own process, with its boot and its reports.");
    let things: [(&str, u32, Measure); 5] = [
        ("steps", 20_000, steps),
        ("processes", 100, processes),
        ("copies", 20_000, copies),
        ("error lines", ERROR_LINES, error_lines),
        ("compared runs", 1000, compared_runs),
    ];
    let mut add = |name: &str, spent: Spent| {
        sheet.add(name, [(CPU, spent.cpu_seconds), (MEMORY, spent.peak_bytes / MEGABYTE)])
    };
    for (thing, most, measure) in things {
        for count in rig.turns(&[most / 10, most]) {
            let name = format!("{count} {thing}");
            add(&name, measure(rig, &rig.trial(&name)?, *count)?);
        }
    }
    // At 10 a second they would take over five hours. The pace changes nothing that is kept.
    let paced = "200000 paced copies";
    let apply = json!({"apply": {"objects": [config_map()], "copies": 200_000, "rate": "1000/s", "timeout": "1h"}});
    add(paced, rig.play(&rig.trial(paced)?, &scenario(json!([apply])))?.spent);

    for (thing, most, _) in things {
        sheet.limit_ratio(
            &format!("{most} {thing}"),
            &[format!("{} {thing}", most / 10)],
            CPU,
            MOST_GROWTH,
        );
    }
    sheet.limit(paced, MEMORY, MOST_MEGABYTES);
    sheet.limit(&format!("{ERROR_LINES} error lines"), MEMORY, MOST_MEGABYTES);
    Ok(sheet)
}

fn scenario(steps: Value) -> Value {
    json!({
        "version": 1, "name": "growth", "nodes": {"n": {"count": 1}}, "workloads": {"web": {"replicas": 2}},
        "phases": [{"name": "all", "steps": steps}], "expect": ["podStartup.max < 1m"],
    })
}

fn config_map() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c-${{ copy }}"}, "data": {"a": "x".repeat(1000)}})
}

fn steps(rig: &Rig<'_>, trial: &Trial, count: u32) -> Result<Spent> {
    let wait = json!({"wait": {"workload": "web", "ready": 2, "within": "1m"}});
    Ok(rig.play(trial, &scenario(vec![wait; count as usize].into()))?.spent)
}

fn processes(rig: &Rig<'_>, trial: &Trial, count: u32) -> Result<Spent> {
    let mut scenario = scenario(json!([{"sleep": "1s"}]));
    scenario["processes"] =
        (0..count).map(|it| (format!("p{it}"), json!({"command": ["sleep", "600"]}))).collect();
    Ok(rig.play(trial, &scenario)?.spent)
}

fn copies(rig: &Rig<'_>, trial: &Trial, count: u32) -> Result<Spent> {
    Ok(rig
        .play(trial, &scenario(json!([{"apply": {"objects": [config_map()], "copies": count}}])))?
        .spent)
}

fn error_lines(rig: &Rig<'_>, trial: &Trial, count: u32) -> Result<Spent> {
    let line = format!("level=error msg=\"{}\" id=%08.0f", "x".repeat(69));
    let script = format!("seq -f '{line}' {count}; touch logged; exec sleep 600");
    let mut scenario = scenario(
        json!([{"run": {"command": ["sh", "-c", "until [ -e logged ]; do sleep 0.1; done"]}}]),
    );
    scenario["processes"] = json!({"noisy": {"command": ["sh", "-c", script]}});
    scenario["expect"] =
        json!([{"that": format!("errorLogs.count == {count}"), "component": "noisy"}]);
    let run = rig.play(trial, &scenario)?;
    fs::remove_file(run.dir.join("logs/noisy.log"))?;
    Ok(run.spent)
}

/// Each run is a copy of one real run, with a seed of its own.
fn compared_runs(rig: &Rig<'_>, trial: &Trial, count: u32) -> Result<Spent> {
    let run = rig.play(trial, &scenario(json!([{"scale": {"workload": "web", "to": 0}}])))?;
    let history = fs::read_to_string(run.dir.join("history.jsonl"))?;
    let (header, records) = history.split_once('\n').unwrap_or_default();
    let mut header: Value = serde_json::from_str(header)?;
    for index in 0..count {
        let dir = trial.0.join(format!("sets/{}/{index}", ["base", "new"][index as usize % 2]));
        header["seed"] = index.into();
        fs::create_dir_all(&dir)?;
        fs::write(dir.join("history.jsonl"), format!("{header}\n{records}"))?;
    }
    let spent =
        trial.measure(trial.command(&rig.kubegale)?.args(["compare", "sets/base", "sets/new"]))?;
    fs::remove_dir_all(trial.0.join("sets"))?;
    Ok(spent)
}
