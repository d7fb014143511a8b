//! Signs that a controller's work queue, or a webhook, held things up.

use std::{cmp::Reverse, time::Duration};

use super::{finding, percent};
use crate::{
    base::{plural, units::duration::rounded},
    measure::{Measurements, QueueLoad, Window},
    report::{Cause, Finding},
};

/// A healthy queue hands an item to a worker within milliseconds.
const LONG_WAIT: Duration = Duration::from_millis(500);
/// Fewer items than this make no backlog.
const FEWEST_WAITING: u64 = 20;
const LONG_WORK: Duration = Duration::from_secs(2);
/// A chore such as making certificates takes seconds, but holds up no other item.
const FEWEST_WORKED_ON: u64 = 5;
/// A worker that has had one item for this long is stuck on it.
const STUCK: Duration = Duration::from_secs(10);
const SLOW_WEBHOOK: Duration = Duration::from_millis(250);
const MOST_NAMED: usize = 2;

pub(super) fn queues(measured: &Measurements<'_>, window: &Window) -> Vec<Finding> {
    // An outage makes every queue wait.
    if measured.outages.iter().any(|it| it.touches(&window.time)) {
        return Vec::new();
    }
    let mut loads = measured.queues(window);
    loads
        .sort_by_key(|it| Reverse(it.totals.waited_micros.saturating_add(it.totals.worked_micros)));
    loads.iter().filter_map(explain).take(MOST_NAMED).collect()
}

fn explain(load: &QueueLoad<'_>) -> Option<Finding> {
    let QueueLoad { component, name, totals } = load;
    let (wait, work, longest) =
        (load.mean_wait(), load.mean_work(), Duration::from_micros(totals.longest_micros));
    let waiting = totals.waited_micros as f64
        / (totals.waited_micros as f64 + totals.worked_micros as f64).max(1.0);
    let story = if wait >= LONG_WAIT && totals.taken >= FEWEST_WAITING && wait > work {
        format!("{} of its items' time was waiting for a worker, and not working", percent(waiting))
    } else if work >= LONG_WORK && totals.done >= FEWEST_WORKED_ON {
        format!(
            "{} of its items' time was working, and not waiting for a worker",
            percent(1.0 - waiting)
        )
    } else if longest >= STUCK {
        format!("a worker was working on one item for {}", rounded(longest))
    } else {
        return None;
    };
    let depth = match totals.depth {
        0 => "was empty at each scrape".to_owned(),
        depth => format!("reached a depth of {depth}"),
    };
    let message = format!("The work queue `{name}` of {component} was slow, and {depth}: {story}.");
    let means = format!(
        "On average, each of {} waited {} and was worked on for {}.",
        plural(totals.taken, "item"),
        rounded(wait),
        rounded(work)
    );
    Some(finding(Cause::WorkQueue, message, [means]))
}

pub(super) fn webhooks(measured: &Measurements<'_>, window: &Window) -> Vec<Finding> {
    let (mut all, ignored) = (measured.webhooks(window), measured.failed_open(window));
    all.sort_by_key(|it| Reverse(it.2));
    let slow = all
        .into_iter()
        .map(|(name, calls, time)| (name, calls, time.div_f64(calls as f64)))
        .filter(|it| it.2 >= SLOW_WEBHOOK);
    let findings = slow.take(MOST_NAMED).map(|(name, calls, mean)| {
        let outcome = if ignored.get(name) < Some(&calls) { "answer" } else { "time out on" };
        let message = format!(
            "The webhook {name} took {} on average to {outcome} {}.",
            rounded(mean),
            plural(calls, "call")
        );
        finding(
            Cause::SlowWebhook,
            message,
            ["`apiLatency` leaves that time out, and `apiResponseTime` has it.".to_owned()],
        )
    });
    findings.collect()
}
