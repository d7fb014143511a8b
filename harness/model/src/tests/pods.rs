use proptest::prelude::*;

use super::*;
use crate::base::Verdict::{Fail, Inconclusive, Pass};

/// Asks for `asked` pods, of which the first `started` are Ready after 100 ms.
fn burst(expression: &str, asked: u32, started: u32) -> Run {
    let mut run = Run::expecting(expression);
    run.scale(0, asked);
    for pod in 0..started {
        run.started(50, 100, pod);
    }
    run
}

#[test]
fn the_clock_starts_at_the_request() {
    let history = |expression| {
        let mut run = Run::expecting(expression);
        run.scale(0, 1).pod(9000, 0, |_| {}).started(9100, 9400, 0).check("podStartup")
    };
    let total = history("podStartup.max < 5s");
    assert_eq!((total.verdict, total.value), (Fail, Some(9.4)));
    assert_eq!(
        total.evidence,
        ["kubegale/web-0 on n-0: 9.40s (create 9.00s, schedule 100ms, run 300ms, ready 0.0ms)"]
    );
    let upstream = history("podStartup.upstream.max < 5s");
    assert_eq!((upstream.verdict, upstream.value), (Pass, Some(0.4)));
}

#[test]
fn the_kth_pod_matches_the_kth_request() {
    let mut run = Run::expecting("podStartup.max < 5s");
    run.scale(0, 1).scale(3000, 2).started(4000, 4000, 7).started(6000, 6000, 3);
    assert_eq!(run.check("podStartup").value, Some(4.0));
}

#[test]
fn deletion_runs_from_the_request_to_removal() {
    let mut run = burst("podDeletion.max < 5s", 1, 1);
    let check = run.scale(1000, 0).marked(5000, 0).gone(7000, 0).check("podDeletion");
    assert_eq!(check.evidence, ["kubegale/web-0 on n-0: 6.00s (mark 4.00s, remove 2.00s)"]);
}

#[test]
fn a_controllers_change_is_timed_from_the_spec() {
    let mut run = Run::expecting("podStartup.max < 5s");
    assert_eq!(run.spec(2000, 1).started(2500, 3000, 0).check("podStartup").value, Some(1.0));
}

#[test]
fn one_stuck_pod_in_100_passes_p99_but_fails_the_run_by_name() {
    let mut run = burst("podStartup.p99 < 5s", 100, 99);
    run.bound(50, 99);
    assert_eq!(run.check("p99").verdict, Pass);
    assert_eq!(run.check("accounted").evidence, ["kubegale/web-99 on n-0: never started"]);
    assert_eq!(run.report().verdict, Fail);
}

#[test]
fn pods_that_never_appear_are_slower_than_any_limit() {
    let check = burst("podStartup.p99 < 5s", 100, 98).check("p99");
    assert_eq!((check.verdict, check.value), (Fail, None));
    assert!(check.evidence[0].ends_with("never appeared"), "{check:?}");
}

#[test]
fn a_pod_that_never_goes_away_fails_the_run() {
    let mut run = burst("podStartup.max < 5s", 1, 1);
    let check = run.scale(1000, 0).marked(1100, 0).check("accounted");
    assert_eq!(check.verdict, Fail);
    assert_eq!(check.evidence, ["kubegale/web-0 on n-0: never went away"]);
}

#[test]
fn too_few_samples_are_inconclusive() {
    for (pods, verdict) in [(0, Inconclusive), (5, Inconclusive), (99, Inconclusive), (100, Pass)] {
        assert_eq!(burst("podStartup.p99 < 5s", pods, pods).report().verdict, verdict, "{pods}");
    }
}

#[test]
fn scaling_a_pod_away_excuses_it_only_before_its_limit() {
    for (scaled_away, verdict) in [(4000, Pass), (6000, Fail)] {
        let mut run = burst("podStartup.max < 5s", 2, 1);
        run.bound(50, 1).scale(scaled_away, 1).marked(scaled_away, 1).gone(scaled_away, 1);
        assert_eq!(run.check("podStartup").verdict, verdict);
        assert_eq!(run.check("accounted").verdict, verdict);
    }
}

#[test]
fn a_sample_touched_by_a_gap_is_an_interval() {
    for (ready, verdict) in [(4000, Pass), (6000, Inconclusive), (8000, Fail)] {
        let mut run = Run::expecting("podStartup.max < 5s");
        run.scale(0, 1).gap(1000, 2000, GapCause::Stall).started(ready, ready, 0);
        assert_eq!(run.report().verdict, verdict, "{ready}");
    }
}

#[test]
fn a_start_seen_late_cannot_shorten_a_leg() {
    let mut run = Run::expecting("podStartup.run.max < 1s");
    run.scale(0, 1).gap(100, 3000, GapCause::WatchResumed).started(3001, 3002, 0);
    assert_eq!(run.report().verdict, Inconclusive);
}

#[test]
fn lost_events_never_pass() {
    let mut run = burst("podStartup.max < 5s", 1, 1);
    assert_eq!(run.gap(200, 210, GapCause::WatchLost).report().verdict, Inconclusive);
}

#[test]
fn the_limit_itself_is_judged_exactly() {
    assert_eq!(burst("podStartup.max < 100ms", 1, 1).report().verdict, Fail);
    assert_eq!(burst("podStartup.max <= 100ms", 1, 1).report().verdict, Pass);
}

#[test]
fn filters_narrow_a_check_to_one_phase() {
    let mut run = Run::of(
        "phases: [{name: a, steps: [sleep: 1s]}, {name: b, steps: [sleep: 1s]}]
expect: [{that: podStartup.max < 1s, during: a}, {that: podStartup.max < 1s, during: b}]",
    );
    run.at(0, Event::PhaseStarted { phase: 0 }).scale(10, 1).started(20, 30, 0);
    run.at(100, Event::PhaseStarted { phase: 1 }).scale(110, 2).started(120, 3000, 1);
    assert_eq!((run.check("during a").verdict, run.check("during b").verdict), (Pass, Fail));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_percentile_is_the_nearest_rank(mut times in prop::collection::vec(1..9000u64, 10..40)) {
        let mut run = Run::expecting("podStartup.p90 < 5s");
        run.scale(0, times.len() as u32);
        for (pod, &time) in (0..).zip(&times) {
            run.started(0, time, pod);
        }
        times.sort_unstable();
        let expected = times[(times.len() * 9).div_ceil(10) - 1];
        let check = run.check("p90");
        prop_assert_eq!((check.value.unwrap() * 1000.0).round() as u64, expected);
        prop_assert_eq!(check.verdict, if expected < 5000 { Pass } else { Fail });
    }

    #[test]
    fn a_gap_never_turns_a_fail_into_a_pass_or_the_reverse(
        bound in 0..8000u64,
        run_time in 0..8000u64,
        from in 0..16_000u64,
        length in 1..8000u64,
        cause in prop::sample::select(&[GapCause::Stall, GapCause::WatchResumed, GapCause::WatchLost][..]),
        expression in r"podStartup(\.run)?\.max [<>] 5s",
    ) {
        let mut run = Run::expecting(&expression);
        let before = run.scale(0, 1).started(bound, bound + run_time, 0).report().verdict;
        let after = run.gap(from, from + length, cause).report().verdict;
        prop_assert!(after == before || after == Inconclusive, "{before} became {after}");
    }
}
