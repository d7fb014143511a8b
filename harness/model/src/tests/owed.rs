//! The pods that controllers owe, when their clocks start, and how a run ends.

use super::*;
use crate::{
    base::Verdict::{Fail, Inconclusive, Pass},
    history::{JobSpec, Strategy, Verb, WorkloadSpec},
};

const JOB: &str = "shop/job/work";

impl Run {
    fn workload(&mut self, time: u64, name: &str, replicas: u32, spec: WorkloadSpec) -> &mut Self {
        self.at(time, Event::SpecSeen { workload: name.into(), replicas, spec: Some(spec.into()) })
    }

    fn asks(&mut self, time: u64, verb: Verb, object: &str) -> &mut Self {
        let (object, verb) = (object.to_owned(), Some(verb));
        self.of_op(time, |op| Event::ObjectRequested {
            op,
            object: object.clone(),
            due: ms(time),
            is_awaited: false,
            verb,
        });
        self.of_op(time + 1, |op| Event::ObjectWritten { op, object, version: 1 })
    }

    fn made(&mut self, time: u64, pod: u32, workload: &str) -> &mut Self {
        self.pod(time, pod, |pod| pod.workload = workload.into())
    }

    fn job(&mut self, parallelism: u32, completions: u32) -> &mut Self {
        let job = Some(JobSpec { completions: Some(completions), is_past_deadline: false });
        self.asks(0, Verb::Apply, JOB).workload(
            5,
            JOB,
            parallelism,
            WorkloadSpec { version: 1, job, ..WorkloadSpec::default() },
        )
    }
}

#[test]
fn pods_that_are_never_made_fail_the_run_with_the_refusal() {
    for name in [JOB, "replicaset/bare", "daemonset/agent", "statefulset/db"] {
        let mut run = Run::expecting("podDeletion.count == 0");
        run.workload(5, name, 2, WorkloadSpec::default());
        run.at(10, Event::AwaitingPods { is_end: true })
            .at(30_000, Event::GaveUp(vec![name.into()]));
        run.at(
            30_001,
            Event::Obstacle { workload: name.into(), pod: None, message: "exceeded quota".into() },
        );
        let check = run.check("accounted");
        assert_eq!(check.verdict, Fail, "{name}");
        assert!(check.evidence[0].contains("exceeded quota"), "{check:?}");
    }
}

#[test]
fn a_jobs_pods_are_timed_from_the_job_and_from_the_pod_before() {
    let mut run = Run::expecting("podStartup.max < 5s");
    run.job(1, 2).made(2000, 0, JOB).started(2010, 2020, 0);
    run.pod(3000, 0, |pod| (pod.phase, pod.ready) = (PodPhase::Succeeded, false));
    assert_eq!(run.check("podStartup").verdict, Fail, "the second pod is owed");
    run.made(9000, 1, JOB).started(9010, 9020, 1);
    let check = run.check("podStartup");
    assert_eq!((check.verdict, check.value), (Fail, Some(6.02)));
}

#[test]
fn a_replacement_is_timed_from_the_deletion() {
    let mut run = Run::expecting("podStartup.max < 5s");
    run.scale(0, 1).started(10, 20, 0).marked(1000, 0).gone(1100, 0).started(9000, 9010, 1);
    assert_eq!(run.check("podStartup").value, Some(8.01));
}

#[test]
fn a_rollout_owes_its_new_pods_from_the_change_of_template() {
    let strategy = Strategy::RollingUpdate { surge: 1, unavailable: 0, partition: 0 };
    let spec = |template| WorkloadSpec {
        template,
        version: template,
        strategy,
        ..WorkloadSpec::default()
    };
    let mut run = Run::expecting("podStartup.max < 5s");
    run.workload(0, WEB, 1, spec(1)).started(10, 20, 0).workload(1000, WEB, 1, spec(2));
    run.pod(8000, 1, |pod| pod.revision = "new".into())
        .started(8010, 8020, 1)
        .marked(8030, 0)
        .gone(8040, 0);
    assert_eq!(run.check("podStartup").value, Some(7.02));
}

#[test]
fn a_pod_is_due_to_go_with_its_namespace() {
    let mut run = Run::expecting("podDeletion.max < 1s");
    run.job(1, 1).made(10, 0, JOB).started(20, 30, 0).asks(1000, Verb::Delete, "namespace/shop");
    run.marked(6000, 0).gone(6100, 0);
    assert_eq!(run.check("podDeletion").value, Some(5.1));
}

#[test]
fn a_paused_deployment_owes_nothing() {
    let mut run = Run::expecting("podStartup.count == 0");
    let spec =
        WorkloadSpec { is_paused: true, has_no_replica_set: true, ..WorkloadSpec::default() };
    assert_eq!(run.workload(0, "deployment/idle", 3, spec).report().verdict, Pass);
}

#[test]
fn a_pod_whose_cause_was_not_seen_passes_no_limit() {
    let mut run = Run::expecting("podStartup.max < 5s");
    run.made(1000, 0, "cloneset/web").started(1010, 1020, 0);
    assert_eq!(run.check("podStartup").verdict, Inconclusive);
}

#[test]
fn only_a_pod_that_was_begun_after_the_last_step_is_counted_apart() {
    let verdict = |end| {
        let mut run = Run::expecting("podStartup.max < 5s");
        // The run ends a second after the second pod falls due.
        run.scale(0, 1).started(10, 20, 0).spec(599_000, 2).bound(599_010, 1);
        run.at(end, Event::AwaitingPods { is_end: true });
        run.records.sort_by_key(|record| record.at);
        run.report().verdict
    };
    assert_eq!([598_900, 599_100].map(verdict), [Pass, Fail]);
}

#[test]
fn the_rest_of_a_rollout_is_not_begun_too_late() {
    let spec = |template| WorkloadSpec {
        template,
        version: template,
        strategy: Strategy::Recreate,
        ..WorkloadSpec::default()
    };
    let mut run = Run::expecting("podDeletion.count == 1");
    run.workload(0, WEB, 1, spec(1)).started(10, 20, 0).workload(1000, WEB, 1, spec(2));
    run.marked(1010, 0).at(1020, Event::AwaitingPods { is_end: true }).gone(3000, 0);
    assert_eq!(run.at(30_000, Event::GaveUp(vec![WEB.into()])).check("accounted").verdict, Fail);
}

#[test]
fn a_job_that_reaches_its_deadline_excuses_only_a_pod_that_had_no_time() {
    let verdict = |succeeds_at: Option<u64>| {
        let mut run = Run::expecting("podDeletion.count == 0");
        run.job(1, 9);
        if let Some(time) = succeeds_at {
            run.made(10, 0, JOB).started(20, 30, 0);
            run.pod(time, 0, |pod| (pod.phase, pod.ready) = (PodPhase::Succeeded, false));
        }
        let job = Some(JobSpec { completions: Some(9), is_past_deadline: true });
        run.workload(10_000, JOB, 0, WorkloadSpec { version: 2, job, ..WorkloadSpec::default() });
        run.check("accounted").verdict
    };
    assert_eq!([None, Some(1000), Some(8000)].map(verdict), [Fail, Fail, Pass]);
}

#[test]
fn a_cron_job_that_was_refused_its_job_does_not_pass() {
    let refusal = Event::Obstacle {
        workload: "cronjob/nightly".into(),
        pod: None,
        message: "exceeded quota".into(),
    };
    let check = Run::expecting("podStartup.count == 0").at(10, refusal).check("accounted");
    assert!(check.verdict == Inconclusive && check.message.contains("exceeded quota"), "{check:?}");
}

#[test]
fn a_pod_may_stay_pending_only_where_the_scenario_says_so_and_no_node_has_it() {
    let verdict = |allowed: &str, is_bound: bool| {
        let mut run =
            Run::of(&format!("mayStayPending: [{allowed}]\nexpect: [podDeletion.count == 0]"));
        run.scale(0, 1).pod(10, 0, |pod| pod.unschedulable = Some("Insufficient cpu".into()));
        if is_bound {
            run.pod(20, 0, |pod| pod.unschedulable = None).bound(20, 0);
        }
        run.report().verdict
    };
    assert_eq!(
        [verdict("web", false), verdict("job/*", false), verdict("web", true)],
        [Pass, Fail, Fail]
    );
}
