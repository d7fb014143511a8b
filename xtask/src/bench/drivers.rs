//! kubegale against ClusterLoader2 and kube-burner, at driving and timing pod starts.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{
    load::{self, REPLICAS},
    meter::Spent,
    rig::{KUBEGALE, MEGABYTE, Rig, Trial, items, named, number, read_json, wait_for},
    sheet::Sheet,
};

const CLUSTERLOADER: &str = "ClusterLoader2";
const KUBE_BURNER: &str = "kube-burner";
const NODES: u32 = 100;
const PODS: u32 = 5000;
/// Deployments a second.
const RATE: u32 = 2;
/// Without its Events, kube-burner times no pod.
const WITH_EVENTS: &str = "--behaviour={events: true}";
/// Events lag on a full machine, and kube-burner drops the pods whose Events it has yet to see.
const WAIT_FOR_EVENTS: &str = "3m";
const CPU: &str = "CPU, s";
const OUR_TEST: &str = "--testconfig=test.json";
/// Its own server takes a free port on loopback.
pub(super) const CLUSTERLOADER_FLAGS: [&str; 4] =
    ["--provider=skeleton", "--enable-exec-service=false", "--port=0", "--report-dir=measured"];

pub(super) fn race(rig: &Rig<'_>) -> Result<Sheet> {
    let mut sheet = Sheet::new(
        "5,000 pods of 50 Deployments are started on 100 nodes, and timed. The node daemon is \
         counted for none, and kubegale's figures alone include a boot. kube-burner's time includes \
         its wait for Events. Lifecycle: instant, with Events.",
    );
    let given = [
        (KUBEGALE, Some(&rig.kubegale)),
        (CLUSTERLOADER, rig.plan.clusterloader2.as_ref()),
        (KUBE_BURNER, rig.plan.kube_burner.as_ref()),
    ];
    let contenders =
        Vec::from_iter(given.into_iter().filter_map(|(name, program)| Some((name, program?))));
    for &(name, program) in rig.turns(&contenders) {
        let trial = rig.trial(&format!("driver: {name}"))?;
        let spent = match name {
            KUBEGALE => {
                let expect = [format!("podStartup.count == {PODS}")];
                let daemon = [load::our_daemon(program), vec![WITH_EVENTS.into()]].concat();
                let scenario = load::scenario(NODES, &daemon, &[load::up(PODS, RATE)], &expect);
                rig.play(&trial, &scenario)?.spent
            }
            _ => {
                let mut cluster = rig.cluster(
                    &trial,
                    &[&format!("--nodes={NODES}"), "--profile=large", WITH_EVENTS],
                )?;
                wait_for("the cluster", || cluster.is_up())?;
                if name == CLUSTERLOADER {
                    clusterloader(&trial, program)?
                } else {
                    kube_burner(&trial, program)?
                }
            }
        };
        sheet.add(
            name,
            [
                (CPU, spent.cpu_seconds),
                ("Peak memory, MB", spent.peak_bytes / MEGABYTE),
                ("Time, s", spent.seconds),
            ],
        );
    }
    sheet.limit_ratio(KUBEGALE, &[CLUSTERLOADER], CPU, 0.4);
    sheet.limit_ratio(KUBEGALE, &[KUBE_BURNER], CPU, 1.0 / 3.0);
    Ok(sheet)
}

pub(super) fn measurement(method: &str, params: Value) -> Value {
    json!({"name": method, "measurements": [{"Identifier": method, "Method": method, "Params": params}]})
}

/// A test that times the pods with `selector` during `steps`.
fn clusterloader_test(
    trial: &Trial,
    selector: &str,
    namespaces: Value,
    steps: &[Value],
) -> Result<()> {
    let start = measurement(
        "PodStartupLatency",
        json!({"action": "start", "labelSelector": selector, "threshold": "1h"}),
    );
    let gather = measurement("PodStartupLatency", json!({"action": "gather"}));
    let test = json!({
        "name": "bench", "namespace": namespaces, "steps": ([&[start], steps, &[gather]].concat()),
        "tuningSets": [{"name": "paced", "qpsLoad": {"qps": RATE}}],
    });
    trial.write("test.json", &format!("{test:#}")).map(drop)
}

fn clusterloader(trial: &Trial, program: &Path) -> Result<Spent> {
    trial.write("deployment.json", &format!("{:#}", load::deployment("{{.Name}}", REPLICAS)))?;
    let wait = |params| measurement("WaitForControlledPodsRunning", params);
    let steps = [
        wait(
            json!({"action": "start", "apiVersion": "apps/v1", "kind": "Deployment", "labelSelector": "group=bench", "operationTimeout": "10m"}),
        ),
        json!({"name": "up", "phases": [{
            "namespaceRange": {"min": 1, "max": 10}, "replicasPerNamespace": PODS / REPLICAS / 10, "tuningSet": "paced",
            "objectBundle": [{"basename": "web", "objectTemplatePath": "deployment.json"}],
        }]}),
        wait(json!({"action": "gather"})),
    ];
    clusterloader_test(
        trial,
        "group=bench",
        json!({"number": 10, "deleteAutomanagedNamespaces": false}),
        &steps,
    )?;
    let spent = trial.measure(
        trial
            .command(program)?
            .args(CLUSTERLOADER_FLAGS)
            .args(["--kubeconfig=kubeconfig", OUR_TEST]),
    )?;
    clusterloader_figures(trial).map(|_| spent)
}

/// Its p50 and p99 of `pod_startup`, in milliseconds.
fn clusterloader_figures(trial: &Trial) -> Result<[f64; 2]> {
    let summary = measured(trial, "PodStartupLatency_")?;
    let figures = items(&summary["dataItems"]).find(|it| it["labels"]["Metric"] == "pod_startup");
    let figures = &figures.context("ClusterLoader2 gave no pod_startup")?["data"];
    let figures = [number(figures, "Perc50")?, number(figures, "Perc99")?];
    ensure!(figures[1] > 0.0, "ClusterLoader2 timed no pod");
    Ok(figures)
}

fn measured(trial: &Trial, prefix: &str) -> Result<Value> {
    let mut files = fs::read_dir(trial.0.join("measured"))?.flatten();
    let file = files.find(|it| it.file_name().to_string_lossy().starts_with(prefix));
    read_json(
        &file
            .with_context(|| format!("there is no measured/{prefix}* in {}", trial.0.display()))?
            .path(),
    )
}

fn kube_burner(trial: &Trial, program: &Path) -> Result<Spent> {
    trial.write(
        "deployment.json",
        &format!("{:#}", load::deployment("web-{{.Iteration}}", REPLICAS)),
    )?;
    let config = json!({
        "metricsEndpoints": [{"indexer": {"type": "local", "metricsDirectory": "measured"}}],
        "global": {"gc": false, "measurements": [{"name": "podLatency"}]},
        "jobs": [{
            "name": "up", "jobIterations": PODS / REPLICAS, "qps": RATE, "burst": 1,
            "namespace": "bench", "namespacedIterations": true, "iterationsPerNamespace": PODS / REPLICAS / 10,
            "waitWhenFinished": true, "preLoadImages": false, "cleanup": false, "verifyObjects": false,
            "jobPause": WAIT_FOR_EVENTS,
            "objects": [{"objectTemplate": "deployment.json", "replicas": 1}],
        }],
    });
    trial.write("test.json", &format!("{config:#}"))?;
    let spent = trial.measure(trial.command(program)?.args([
        "init",
        "--config=test.json",
        "--kubeconfig=kubeconfig",
        "--skip-log-file",
    ]))?;
    let timed = items(&measured(trial, "podLatencyMeasurement")?).count();
    ensure!(timed == PODS as usize, "kube-burner timed {timed} pods of {PODS}");
    Ok(spent)
}

/// kubegale drives, and ClusterLoader2 only watches.
pub(super) fn agreement(rig: &Rig<'_>) -> Result<Sheet> {
    const PACED_PODS: u32 = 2000;
    const FIGURES: [[&str; 3]; 2] = [
        ["p50", "p50, ms", "Gap at p50, in tolerances"],
        ["p99", "p99, ms", "Gap at p99, in tolerances"],
    ];
    let Some(program) = &rig.plan.clusterloader2 else {
        return Ok(Sheet::new("Not run: it needs --clusterloader2."));
    };
    let mut sheet = Sheet::new(
        "Both time 2,000 pods, at 50 a second, from first sight to Running. The tolerance is 10% \
         or 20 ms. Lifecycle: kubelet, with no delay.",
    );
    // A process that ends by itself would fail the run.
    let mut command = load::command("sh".as_ref(), &["-c", r#""$@" && exec sleep 3600"#, "sh"]);
    command.extend(
        load::command(program, &CLUSTERLOADER_FLAGS)
            .into_iter()
            .chain(["--kubeconfig=$KUBECONFIG".into(), OUR_TEST.into()]),
    );
    let marker = |until: &str| json!({"wait": {"kind": "ConfigMap", "name": "watching-0", "namespace": "peer-1", "until": until, "within": "5m"}});
    let scenario = json!({
        "version": 1, "name": "agreement",
        "nodes": {"workers": {"count": NODES}},
        "workloads": {"web": {"replicas": 0}},
        "processes": {"clusterloader2": {"command": command}},
        "phases": [
            load::phase("meet", marker("exists")),
            load::phase("up", json!({"scale": {"workload": "web", "to": PACED_PODS, "rate": "50/s", "within": "5m"}})),
            load::phase("part", marker("gone")),
        ],
        "expect": [format!("podStartup.count == {PACED_PODS}")],
    });
    for _ in 0..rig.plan.rounds {
        let (trial, selector) = (rig.trial("agreement")?, "kubegale.io/workload=web");
        // It makes this once it watches, and deletes it with its namespace once it has reported.
        let marker =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "{{.Name}}"}});
        trial.write("marker.json", &format!("{marker:#}"))?;
        let steps = [
            json!({"name": "mark", "phases": [{
                "namespaceRange": {"min": 1, "max": 1}, "replicasPerNamespace": 1, "tuningSet": "paced",
                "objectBundle": [{"basename": "watching", "objectTemplatePath": "marker.json"}],
            }]}),
            measurement(
                "WaitForRunningPods",
                json!({"desiredPodCount": PACED_PODS, "labelSelector": selector, "timeout": "5m"}),
            ),
        ];
        clusterloader_test(&trial, selector, json!({"number": 1, "prefix": "peer"}), &steps)?;
        let run = rig.play(&trial, &scenario)?;
        let leg = named(&run.item("phases", "up")?["podStartup"], "upstream")?;
        for ([key, measure, gap], theirs) in FIGURES.into_iter().zip(clusterloader_figures(&trial)?)
        {
            let ours = number(leg, key)? * 1000.0;
            sheet.add(
                KUBEGALE,
                [(measure, ours), (gap, (ours - theirs).abs() / (theirs / 10.0).max(20.0))],
            );
            sheet.add(CLUSTERLOADER, [(measure, theirs)]);
        }
    }
    FIGURES.iter().for_each(|[_, _, gap]| sheet.limit(KUBEGALE, gap, 1.0));
    Ok(sheet)
}
