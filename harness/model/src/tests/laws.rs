//! What holds of every history.

use proptest::prelude::*;

use super::*;
use crate::base::Verdict;

/// How long a pod takes to be bound, to turn Ready, to be marked and to go, in milliseconds.
type Legs = [u64; 4];

/// Of each pod, the first so many sightings are kept.
fn verdict(expression: &str, pods: &[(Legs, usize)], stall: Option<(u64, u64)>) -> Verdict {
    const DOWN: u64 = 100_000;
    let mut run = Run::expecting(expression);
    run.scale(0, pods.len() as u32).scale(DOWN, 0);
    for (pod, &([bind, ready, mark, go], kept)) in (0..).zip(pods) {
        let before = run.records.len();
        run.started(bind, bind + ready, pod).marked(DOWN + mark, pod).gone(DOWN + mark + go, pod);
        run.records.truncate(before + kept);
    }
    stall.into_iter().for_each(|(from, length)| _ = run.gap(from, from + length, GapCause::Stall));
    run.report().verdict
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_slower_or_a_lost_sample_never_turns_a_fail_into_a_pass(
        expression in r"(podStartup(\.run|\.upstream)?|podDeletion(\.remove)?)\.(min|p50|p90|max) <=? [1-6]s",
        pods in prop::collection::vec(([1..3000_u64, 1..3000, 1..3000, 1..3000], Just(4)), 10..20),
        stall in prop::option::of((0..6000_u64, 30..500_u64)),
        (pod, leg, delay, kept) in (any::<prop::sample::Index>(), 0..4_usize, 1..60_000_u64, 0..4_usize),
    ) {
        prop_assume!(verdict(&expression, &pods, stall) == Verdict::Fail);
        let (mut slower, mut lost) = (pods.clone(), pods);
        pod.get_mut(&mut slower).0[leg] += delay;
        // A pod that never came to be is a start that is lost, but has no deletion to lose.
        pod.get_mut(&mut lost).1 = kept.max(usize::from(expression.starts_with("podDeletion")));
        prop_assert_ne!(verdict(&expression, &slower, stall), Verdict::Pass);
        prop_assert_ne!(verdict(&expression, &lost, stall), Verdict::Pass);
    }
}
