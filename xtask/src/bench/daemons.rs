//! Our node daemon against kwok, each as a process on the same control plane.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    kwokctl::{Kwokctl, Programs},
    load,
    load::{LEASE_FLAG, phase},
    rig::{BASE, KUBEGALE, MEGABYTE, MOST_OVER_BASE, Rig, Run, number},
    sheet::Sheet,
};

const PODS: u32 = 10_000;
const CPU: &str = "Daemon's CPU per pod, ms";
const MEMORY: &str = "Daemon's peak memory, MB";
const TERMS: &str =
    "Lifecycle: instant, and kwok's fast stages. Leases last 200 s. Neither logs its routine work.";

pub(super) struct Contender {
    pub(super) name: String,
    pub(super) command: Vec<String>,
}

/// Ours comes first.
fn contenders(rig: &Rig<'_>) -> Result<Vec<Contender>> {
    let mut all =
        vec![Contender { name: KUBEGALE.into(), command: load::our_daemon(&rig.kubegale) }];
    all.extend(
        rig.plan
            .base
            .iter()
            .map(|it| Contender { name: BASE.into(), command: load::our_daemon(it) }),
    );
    all.extend(kwoks(rig, true)?);
    Ok(all)
}

/// kwok would else read the user's own configuration too.
pub(super) fn kwok_environment(rig: &Rig<'_>) -> Value {
    json!({"KWOK_WORKDIR": rig.dir.join("kwok")})
}

/// One for each number of workers. `ends_jobs` keeps the stage that ends a Job's pods at once.
pub(super) fn kwoks(rig: &Rig<'_>, ends_jobs: bool) -> Result<Vec<Contender>> {
    let mut all = Vec::new();
    let Some(kwok) = &rig.plan.kwok else { return Ok(all) };
    let (programs, trial) = (Programs::find(rig)?, rig.trial("kwok's stages")?);
    let kwokctl = Kwokctl::new(kwok, &programs, &trial)?;
    trial.measure(&mut kwokctl.create()?)?;
    let mut stages = kwokctl.stages()?;
    stages.retain(|it| ends_jobs || !it.contains("name: pod-complete"));
    for workers in &rig.plan.kwok_workers {
        let options = json!({
            "podPlayStageParallelism": workers, "nodePlayStageParallelism": workers, "nodeLeaseParallelism": workers,
        });
        let config = format!(
            "apiVersion: config.kwok.x-k8s.io/v1alpha1\nkind: KwokConfiguration\noptions: {options}\n---\n{}",
            stages.join("\n---\n")
        );
        let config =
            format!("--config={}", trial.write(&format!("{workers}.yaml"), &config)?.display());
        let flags = [
            "--kubeconfig=$KUBECONFIG",
            &config,
            "--manage-all-nodes",
            "--v=WARN",
            "--cidr=198.18.0.0/15",
            "--node-ip=127.1.0.1",
            LEASE_FLAG,
        ];
        all.push(Contender {
            name: format!("kwok, {workers} workers"),
            command: load::command(kwok, &flags),
        });
    }
    Ok(all)
}

/// Returns the names of the peers.
fn race(
    rig: &Rig<'_>,
    sheet: &mut Sheet,
    nodes: u32,
    phases: &[Value],
    times: impl Fn(&Run) -> Result<Vec<(&'static str, f64)>>,
) -> Result<Vec<String>> {
    let contenders = contenders(rig)?;
    let expect = ["podStartup", "podDeletion"].map(|it| format!("{it}.count == {PODS}"));
    for Contender { name, command } in rig.turns(&contenders) {
        let mut scenario = load::scenario(nodes, command, phases, &expect);
        scenario["processes"]["daemon"]["env"] = kwok_environment(rig);
        let run = rig.play(&rig.trial(&format!("daemon: {name}"))?, &scenario)?;
        let (daemon, pods) = (run.item("processes", "daemon")?, f64::from(PODS));
        let [api_server, controllers] = ["kube-apiserver", "kube-controller-manager"]
            .map(|name| number(run.item("processes", name)?, "cpuSeconds"));
        sheet.add(name, times(&run)?);
        sheet.add(
            name,
            [
                (CPU, number(daemon, "cpuSeconds")? * 1000.0 / pods),
                (MEMORY, number(daemon, "peakBytes")? / MEGABYTE),
                ("API server's CPU per pod, ms", api_server? * 1000.0 / pods),
                ("Controller manager's CPU per pod, ms", controllers? * 1000.0 / pods),
                ("Writes per pod, by all clients", run.pod_writes()? / pods),
            ],
        );
    }
    for measure in [CPU, MEMORY] {
        sheet.limit_ratio(KUBEGALE, &[BASE], measure, MOST_OVER_BASE);
    }
    Ok(contenders.into_iter().skip(1).map(|it| it.name).filter(|it| it != BASE).collect())
}

pub(super) fn under_deployments(rig: &Rig<'_>) -> Result<Sheet> {
    let mut sheet = Sheet::new(format!(
        "1,000 nodes; 10,000 pods of 100 Deployments are started and deleted. {TERMS}"
    ));
    let down = json!({"kind": "Deployment", "selector": "group=bench", "with": {"spec": {"replicas": 0}}, "rate": "3/s", "within": "10m"});
    let phases = [load::up(PODS, 3), phase("down", json!({"patch": down}))];
    let others =
        race(rig, &mut sheet, 1000, &phases, |run| Ok(vec![("Whole run, s", run.spent.seconds)]))?;
    sheet.limit_ratio(KUBEGALE, &others, CPU, 0.22);
    sheet.limit_ratio(KUBEGALE, &others, MEMORY, 0.18);
    Ok(sheet)
}

/// The stages of kwok's own benchmark, in which all pods are on one node.
pub(super) fn on_bare_pods(rig: &Rig<'_>) -> Result<Sheet> {
    const STAGES: [(&str, &str); 3] = [
        ("nodes", "5,000 nodes Ready, s"),
        ("start", "10,000 pods Ready, s"),
        ("delete", "10,000 pods gone, s"),
    ];
    let mut sheet = Sheet::new(format!(
        "kwok's own benchmark: nodes, and then bare pods on one of them. {TERMS}"
    ));
    let room = json!({"cpu": "32", "memory": "256Gi", "pods": PODS.to_string()});
    let node = json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": "fake-$COPY", "annotations": {"kwok.x-k8s.io/node": "fake"}},
        "status": {"capacity": room, "allocatable": room},
    });
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare-$COPY"}, "spec": load::pod_spec()});
    pod["spec"]["nodeName"] = json!("fake-1");
    let apply = |object, copies: u32| json!({"apply": {"objects": [object], "copies": copies, "until": "Ready", "within": "10m"}});
    let steps = [
        apply(node, 5000),
        apply(pod, PODS),
        json!({"delete": {"kind": "Pod", "namespace": "default", "within": "10m"}}),
    ];
    let phases =
        Vec::from_iter(STAGES.iter().zip(steps).map(|((name, _), step)| phase(name, step)));
    let times = |run: &Run| {
        STAGES
            .iter()
            .map(|&(name, measure)| Ok((measure, number(run.item("phases", name)?, "seconds")?)))
            .collect()
    };
    let others = race(rig, &mut sheet, 1, &phases, times)?;
    STAGES.iter().for_each(|(_, measure)| sheet.limit_ratio(KUBEGALE, &others, measure, 1.0));
    Ok(sheet)
}
