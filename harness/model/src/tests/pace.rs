use super::*;
use crate::base::Verdict::{Fail, Inconclusive, Pass};

/// Twenty pods, deleted at two a second from 1 s on. `gone` gives the time of each removal.
fn turnover(expression: &str, gone: impl Fn(u64) -> u64) -> Run {
    let mut run =
        Run::of(&format!("phases: [{{name: p, steps: [sleep: 1s]}}]\nexpect: ['{expression}']"));
    run.scale(0, 20);
    (0..20).for_each(|pod| _ = run.started(10, 20, pod));
    run.at(500, Event::PhaseStarted { phase: 0 });
    for pod in 0..20 {
        let due = 1000 + u64::from(pod) * 500;
        run.of_op(due, |op| Event::PodDeleteRequested {
            op,
            uid: format!("uid-{pod}"),
            due: ms(due),
        });
        run.marked(due + 10, pod).gone(gone(due), pod).started(due + 20, due + 700, 20 + pod);
    }
    run
}

#[test]
fn a_herd_is_bunched_and_a_steady_delay_is_not() {
    let check = |gone: fn(u64) -> u64| turnover("podDeletion.bunching < 3", gone).check("bunching");
    let (steady, herd) = (check(|due| due + 5000), check(|_| 30_000));
    assert_eq!(
        [(steady.verdict, steady.value), (herd.verdict, herd.value)],
        [(Pass, Some(1.0)), (Fail, Some(10.0))]
    );
}

#[test]
fn our_own_stall_is_no_herd() {
    let mut run = turnover("podDeletion.bunching < 3", |_| 30_000);
    assert_eq!(run.gap(1000, 29_999, GapCause::Stall).check("bunching").verdict, Inconclusive);
}

#[test]
fn the_interval_runs_from_one_delete_request_to_the_next() {
    let verdict = |expression| turnover(expression, |_| 30_000).check("interval").verdict;
    assert_eq!(
        [verdict("podDeletion.interval.min >= 500ms"), verdict("podDeletion.interval.min > 500ms")],
        [Pass, Fail]
    );
}

#[test]
fn the_floor_is_the_lowest_moment_after_the_set_up() {
    let mut run = turnover("readyPods.min >= 18", |due| due + 100);
    assert_eq!((run.check("readyPods").verdict, run.check("readyPods").value), (Pass, Some(18.0)));
    assert_eq!(run.gap(2000, 2100, GapCause::WatchLost).check("readyPods").verdict, Inconclusive);
    let mut run = turnover("replicas.max <= 20", |due| due + 100);
    assert_eq!(
        run.spec(40_000, 21).spec(40_001, 20).check("replicas").evidence,
        ["it went 20 → 21 → 20"]
    );
}
