//! Checks on how evenly pods came and went.

use std::time::Duration;

use super::{Check, pods::selected, samples};
use crate::{
    base::{plural, units::duration::rounded},
    history::Moment,
    measure::{Measurements, Window},
    scenario::{Expectation, Statistic, legs::Route},
};

const SECOND: Duration = Duration::from_secs(1);

/// The most that finished in one second, over the most that were asked for in one.
pub(super) fn bunching(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    route: Route,
    thousandths: u64,
) -> Check {
    let journeys = Vec::from_iter(selected(measured, expectation, window, route));
    let asked = busiest(journeys.iter().map(|it| (it.asked(), it.asked().plus(SECOND))));
    let done = || journeys.iter().filter_map(|it| it.marks[route.total().to]);
    // One that was seen in a gap may have happened at any time since the gap began.
    let earliest = |seen| measured.gaps.earliest(seen);
    let seen = busiest(done().map(|seen| (seen, seen.plus(SECOND))));
    let least = busiest(done().map(|seen| (seen, earliest(seen).plus(SECOND))));
    let most = busiest(done().map(|seen| (earliest(seen), seen.plus(SECOND))));
    if seen == 0 {
        return Check::inconclusive(expectation, "no pod finished");
    }
    let verdict = expectation.that.comparison.judge(
        least * 1000,
        most * 1000,
        thousandths.saturating_mul(asked),
    );
    let (ratio, did) = (
        seen as f64 / asked as f64,
        if route == Route::Startup { "turned Ready" } else { "went away" },
    );
    let message = format!(
        "{ratio:.2}, limit {}: {} {did} in one second, and at most {asked} were asked for in one",
        expectation.that.limit_text(),
        plural(seen, "pod")
    );
    let lag = (verdict == crate::base::Verdict::Inconclusive).then(|| {
        format!("the harness's own lag or a watch gap leaves it between {least} and {most} pods")
    });
    Check {
        value: Some(ratio),
        limit: Some(thousandths as f64 / 1000.0),
        samples: Some(done().count() as u64),
        ..Check::new(expectation, verdict, message)
    }
    .doubted(lag.as_deref())
    .doubted(measured.missing_pods(&window.time))
}

/// The most of `spans` that share a moment. Each leaves out its end.
pub(crate) fn busiest(spans: impl Iterator<Item = (Moment, Moment)>) -> u64 {
    let mut edges = Vec::from_iter(
        spans.filter(|span| span.0 < span.1).flat_map(|(from, to)| [(from, 1), (to, -1)]),
    );
    edges.sort_unstable();
    let depths = edges.into_iter().scan(0, |depth: &mut u64, (_, step)| {
        *depth = depth.saturating_add_signed(step);
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// The times from one pod's creation, or delete request, to the next one's.
pub(super) fn interval(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    route: Route,
    bar: (Statistic, Duration),
) -> Check {
    let first_mark = route.parts().next().map_or(0, |leg| leg.to);
    let mut pods = Vec::from_iter(
        selected(measured, expectation, window, route)
            .filter_map(|it| Some((it.marks[first_mark]?, &it.pod?.name))),
    );
    pods.sort();
    let samples = Vec::from_iter(
        pods.windows(2).map(|pair| (measured.gaps.time(pair[0].0, pair[1].0, false), pair)),
    );
    let counted =
        format!("{} between {}", plural(samples.len(), "interval"), plural(pods.len(), "pod"));
    let did = if route == Route::Startup { "created" } else { "told to go" };
    samples::judge(expectation, samples, bar, &counted, |(sample, pair)| {
        format!("{} was {did} {} after {}", pair[1].1, rounded(sample.seen), pair[0].1)
    })
    .doubted(measured.missing_pods(&window.time))
}
