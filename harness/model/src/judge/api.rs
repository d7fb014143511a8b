//! The check on API latency, for each kind of call on its own.

use std::{cmp::Reverse, time::Duration};

use super::{Check, seconds};
use crate::{
    base::{
        Verdict, plural,
        units::duration::{Exact, rounded},
    },
    history::ApiCall,
    measure::{Clock, Histogram, Measurements, NEVER, Window, api_calls},
    scenario::{Aggregate, CallClass, Expectation, Objective, Statistic},
};

/// Below this, two histograms of the same calls differ by chance.
const NOTICEABLE: Duration = Duration::from_millis(100);

struct Judged<'h> {
    call: &'h ApiCall,
    histogram: Histogram,
    verdict: Verdict,
    too_few: bool,
    above: Duration,
    at_most: Duration,
}

pub(super) fn check(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    class: CallClass,
    clock: Clock,
) -> Check {
    let limit = expectation.that.time();
    let calls = match api_calls(measured, window, clock) {
        Ok(calls) => calls,
        Err(reason) => return Check::inconclusive(expectation, reason),
    };
    let mut kinds = judge_all(calls, expectation, class);
    let Some(worst) = kinds.first() else {
        return Check::inconclusive(expectation, "no such call was made");
    };
    let total: u64 = kinds.iter().map(|kind| kind.histogram.count).sum();
    let mut message = format!(
        "{} ({}), limit {}, {} of {}",
        worst.range(),
        worst.name(),
        expectation.that.limit_text(),
        plural(total, "call"),
        plural(kinds.len(), "kind"),
    );
    let slowest = kinds.iter().map(|it| it.at_most).max().unwrap_or_default();
    let with_waits = judge_all(
        api_calls(measured, window, Clock::WithWaits).unwrap_or_default(),
        expectation,
        class,
    );
    if let Some(it) = with_waits
        .iter()
        .filter(|it| it.above >= slowest.max(NOTICEABLE))
        .max_by_key(|it| it.at_most)
        && clock == Clock::Own
    {
        message += &format!("; with queues and webhooks, {} ({})", it.span(), it.name());
    }
    let doubt = match worst.verdict {
        Verdict::Inconclusive if worst.too_few && worst.above >= limit => Some(format!(
            "`{}` needs {} calls of a kind",
            expectation.that.name,
            expectation.that.statistic().samples_needed()
        )),
        Verdict::Inconclusive => {
            Some("the limit lies inside a bucket of the API server's histogram".to_owned())
        }
        _ => None,
    };
    let check = Check {
        value: seconds(worst.at_most),
        limit: seconds(limit),
        samples: Some(total),
        ..Check::new(expectation, worst.verdict, message)
    };
    kinds.retain(|kind| kind.verdict != Verdict::Pass);
    check.doubted(doubt.as_deref()).quoting(kinds.iter().map(|kind| {
        let (slow, all) = (kind.histogram.slower_than(limit), plural(kind.histogram.count, "call"));
        format!(
            "{}: {}; at least {slow} of {all} took over {}",
            kind.name(),
            kind.range(),
            Exact(limit)
        )
    }))
}

/// The chosen kinds of call, the worst first.
fn judge_all<'h>(
    calls: Vec<(&'h ApiCall, Histogram)>,
    expectation: &Expectation,
    class: CallClass,
) -> Vec<Judged<'h>> {
    let selected = calls.into_iter().filter(|(call, _)| {
        call.is_list() == (class == CallClass::List)
            && expectation.verb.as_ref().is_none_or(|verb| verb.eq_ignore_ascii_case(&call.verb))
            && expectation.covers_resource(&call.group, &call.path())
    });
    let mut kinds =
        Vec::from_iter(selected.map(|(call, histogram)| judge(call, histogram, &expectation.that)));
    kinds.sort_by_key(|kind| Reverse((kind.verdict, kind.at_most, kind.histogram.count)));
    kinds
}

fn judge<'h>(call: &'h ApiCall, histogram: Histogram, objective: &Objective) -> Judged<'h> {
    let (statistic, limit) = (objective.statistic(), objective.time());
    // A rare call has no percentile. It passes if every call met the limit.
    let too_few = histogram.count < statistic.samples_needed();
    let (above, at_most) = match objective.aggregate {
        Aggregate::Mean => histogram.mean.map_or((Duration::ZERO, NEVER), |mean| (mean, mean)),
        _ => histogram.edges(if too_few { Statistic::MAX } else { statistic }),
    };
    let verdict = if at_most <= limit {
        Verdict::Pass
    } else if above >= limit && !too_few {
        Verdict::Fail
    } else {
        Verdict::Inconclusive
    };
    Judged { call, histogram, verdict, too_few, above, at_most }
}

impl Judged<'_> {
    fn name(&self) -> String {
        // Events are the one built-in resource that two groups serve.
        let group = if self.call.group == "events.k8s.io" { " (events.k8s.io)" } else { "" };
        format!("{} {}{group}", self.call.verb, self.call.path())
    }

    fn range(&self) -> String {
        match self.verdict {
            Verdict::Pass if self.above < self.at_most => {
                format!("at most {}", Exact(self.at_most))
            }
            _ => self.span(),
        }
    }

    fn span(&self) -> String {
        match self.at_most {
            NEVER => format!("over {}", Exact(self.above)),
            mean if mean == self.above => rounded(mean),
            at_most => format!("{} to {}", Exact(self.above), Exact(at_most)),
        }
    }
}
