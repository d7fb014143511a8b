use super::*;
use crate::{
    base::Verdict::{Fail, Inconclusive, Pass},
    history::{ApiCall, ApiSeries, Period},
};

/// `quick` calls of under 500 ms, and `slow` ones of 1 to 2 s.
fn calls(verb: &str, quick: u64, slow: u64) -> ApiSeries {
    let scope = if verb == "LIST" { "cluster" } else { "resource" }.into();
    let call = ApiCall { verb: verb.into(), resource: "pods".into(), scope, ..ApiCall::default() };
    let count = quick + slow;
    ApiSeries {
        call,
        count,
        seconds: Some(quick as f64 * 0.1 + slow as f64 * 1.5),
        buckets: vec![(500, quick), (1000, quick), (2000, count)],
    }
}

fn judged(expression: &str, at_boot: &[ApiSeries], at_end: &[ApiSeries]) -> Check {
    let mut run = Run::expecting(expression);
    run.at(
        0,
        Event::ApiScraped {
            period: Period::Boot,
            series: at_boot.to_vec(),
            with_waits: Vec::new(),
        },
    );
    run.at(
        1,
        Event::ApiScraped {
            period: Period::Setup,
            series: at_end.to_vec(),
            with_waits: Vec::new(),
        },
    );
    run.check("apiLatency")
}

const SLO: &str = "apiLatency.object.p99 <= 1s";

#[test]
fn p99_is_the_share_of_calls_past_the_limit() {
    assert_eq!(judged(SLO, &[], &[calls("PUT", 990, 10)]).verdict, Pass);
    assert_eq!(judged(SLO, &[], &[calls("PUT", 989, 11)]).verdict, Fail);
}

#[test]
fn a_busy_quick_call_does_not_hide_a_slow_one() {
    let check = judged(SLO, &[], &[calls("GET", 100_000, 0), calls("DELETE", 95, 5)]);
    assert_eq!(check.evidence, ["DELETE pods: 1s to 2s; at least 5 of 100 calls took over 1s"]);
}

#[test]
fn lists_have_their_own_limit() {
    assert_eq!(judged(SLO, &[], &[calls("GET", 100, 0), calls("LIST", 0, 100)]).verdict, Pass);
}

#[test]
fn calls_before_the_window_do_not_count() {
    assert_eq!(judged(SLO, &[calls("PUT", 0, 50)], &[calls("PUT", 100, 50)]).verdict, Pass);
}

#[test]
fn a_rare_call_passes_only_if_every_call_met_the_limit() {
    assert_eq!(judged(SLO, &[], &[calls("PUT", 5, 0)]).verdict, Pass);
    assert_eq!(judged(SLO, &[], &[calls("PUT", 5, 1)]).verdict, Inconclusive);
}

#[test]
fn what_the_histogram_cannot_tell_is_inconclusive() {
    let inside_a_bucket = judged("apiLatency.object.p99 <= 1.5s", &[], &[calls("PUT", 0, 100)]);
    let restarted = judged(SLO, &[calls("PUT", 500, 0)], &[calls("PUT", 100, 0)]);
    let no_calls = judged(SLO, &[], &[]);
    let never_read = Run::expecting(SLO).check("apiLatency");
    for check in [inside_a_bucket, restarted, no_calls, never_read] {
        assert_eq!(check.verdict, Inconclusive, "{check:?}");
    }
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    // No slow call can be lost: the API server counts each one, and its counts only rise.
    #[test]
    fn a_slower_or_a_lost_quick_call_never_turns_a_fail_into_a_pass(quick in 100..400_u64, slow in 5..9_u64, moved in 1..100_u64) {
        let verdict = |quick, slow| judged(SLO, &[], &[calls("PUT", quick, slow)]).verdict;
        assert_eq!(verdict(quick, slow), Fail);
        assert_eq!(verdict(quick - moved, slow + moved), Fail);
        assert_ne!(verdict(quick - moved, slow), Pass);
    }
}
