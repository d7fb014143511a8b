//! The API server's own latency histograms, cut down to a window.

use std::{collections::BTreeMap, time::Duration};

use super::{Measurements, NEVER, Outage, Window};
use crate::{
    base::names::API_SERVER,
    history::{ApiCall, ApiSeries, Event, Period},
    scenario::Statistic,
};

/// Which of a call's time counts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Clock {
    /// The API server's own, as in Kubernetes' SLOs.
    Own,
    /// That in queues and webhooks too.
    WithWaits,
}

/// The calls of one kind in one window.
#[derive(Debug, Clone)]
pub(crate) struct Histogram {
    pub(crate) count: u64,
    buckets: Vec<(Duration, u64)>,
    pub(crate) mean: Option<Duration>,
}

impl Histogram {
    /// The edges around a statistic: it is above the first and at most the second.
    pub(crate) fn edges(&self, statistic: Statistic) -> (Duration, Duration) {
        let rank = statistic.rank(self.count);
        let (below, rest) =
            self.buckets.split_at(self.buckets.partition_point(|bucket| bucket.1 < rank));
        (
            below.last().map_or(Duration::ZERO, |bucket| bucket.0),
            rest.first().map_or(NEVER, |bucket| bucket.0),
        )
    }

    /// A statistic in seconds as Prometheus estimates it, with the calls spread evenly in each
    /// bucket. No verdict may rest on this.
    pub(crate) fn estimate(&self, statistic: Statistic) -> f64 {
        let rank = statistic.share() * self.count as f64;
        let mut below = (0.0, 0.0);
        for (edge, calls) in
            self.buckets.iter().map(|&(edge, calls)| (edge.as_secs_f64(), calls as f64))
        {
            if calls >= rank {
                return below.0 + (edge - below.0) * (rank - below.1) / (calls - below.1);
            }
            below = (edge, calls);
        }
        below.0
    }

    /// How many calls certainly took longer than `limit`.
    pub(crate) fn slower_than(&self, limit: Duration) -> u64 {
        let first_edge_past = self.buckets.iter().find(|bucket| bucket.0 >= limit);
        first_edge_past.map_or(0, |bucket| self.count.saturating_sub(bucket.1))
    }
}

/// Each kind of call that was made in `window`, or why that is not known.
pub(crate) fn api_calls<'h>(
    measured: &Measurements<'h>,
    window: &Window,
    clock: Clock,
) -> Result<Vec<(&'h ApiCall, Histogram)>, String> {
    let restarted = || "the API server's counters went back: it restarted".to_owned();
    // Its new counts can have passed the old ones.
    let began_anew =
        |it: &Outage| it.component == API_SERVER && it.is_new_process && window.covers(it.first);
    if measured.outages.iter().any(began_anew) {
        return Err("the API server was restarted: check another phase with `during`".to_owned());
    }
    let mut before: BTreeMap<&ApiCall, &ApiSeries> = scrape(measured, window.after, clock)?
        .iter()
        .map(|series| (&series.call, series))
        .collect();
    let mut calls = Vec::new();
    for series in scrape(measured, window.last, clock)? {
        let earlier = before.remove(&series.call);
        let count = series.count.checked_sub(earlier.map_or(0, |earlier| earlier.count));
        let buckets = series.buckets.iter().enumerate().map(|(index, &(edge, calls))| {
            let earlier =
                earlier.and_then(|earlier| earlier.buckets.get(index)).map_or(0, |bucket| bucket.1);
            Some((Duration::from_millis(edge), calls.checked_sub(earlier)?))
        });
        let (count, buckets) = count.zip(buckets.collect()).ok_or_else(restarted)?;
        if count > 0 {
            let seconds =
                series.seconds.map(|it| it - earlier.and_then(|it| it.seconds).unwrap_or(0.0));
            let mean = seconds.and_then(|it| Duration::try_from_secs_f64(it / count as f64).ok());
            calls.push((&series.call, Histogram { count, buckets, mean }));
        }
    }
    if before.is_empty() { Ok(calls) } else { Err(restarted()) }
}

fn scrape<'h>(
    measured: &Measurements<'h>,
    wanted: Period,
    clock: Clock,
) -> Result<&'h [ApiSeries], String> {
    let found = measured.events().find_map(|event| match event {
        Event::ApiScraped { period, series, with_waits } if *period == wanted => {
            Some(Ok(if clock == Clock::Own { series } else { with_waits }.as_slice()))
        }
        Event::ApiScrapeFailed { period, reason } if *period == wanted => {
            Some(Err(format!("the API server's metrics could not be read: {reason}")))
        }
        _ => None,
    });
    found.unwrap_or_else(|| {
        Err("the run ended before the API server's metrics were read".to_owned())
    })
}

impl ApiCall {
    /// Whether it works on a whole collection.
    pub(crate) fn is_list(&self) -> bool {
        self.verb == "LIST" || (self.verb.starts_with("DELETE") && self.scope != "resource")
    }

    /// Such as `pods` or `pods/status`.
    pub(crate) fn path(&self) -> String {
        match self.subresource.as_str() {
            "" => self.resource.clone(),
            subresource => format!("{}/{subresource}", self.resource),
        }
    }
}
