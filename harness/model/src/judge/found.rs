//! What a measure found in a whole run. Checks, tables and comparisons all take their figures from it.

use std::time::Duration;

use super::{Check, node_times, objects, pods, trips};
use crate::{
    base::{Unit, Verdict},
    history::SeriesKind,
    measure::{Course, Figure, Measurements, Scraped, Waits, Window, levels, placement},
    scenario::{Aggregate, Expectation, Filter, Form, Measure},
};

pub(crate) enum Found {
    Times(Waits),
    Level(Course),
    Scraped(Scraped),
}

impl Found {
    /// `None` for a measure that has only its own check. The error says why there is no figure.
    pub(crate) fn of(
        measured: &Measurements<'_>,
        it: &Expectation,
        filter: &Filter,
    ) -> Option<Result<Self, String>> {
        let (name, level) = (it.that.measure_name(), Self::Level);
        Some(match it.that.measure() {
            Measure::Custom => match it.that.custom(measured.scenario)?.form() {
                Form::Latency => trips::waits(measured, it, filter).map(Self::Times),
                Form::Count => levels::objects(measured, name, filter).map(level),
                Form::Metric(_) => Scraped::of(measured, name, filter).map(Self::Scraped),
            },
            Measure::EndpointLatency => trips::waits(measured, it, filter).map(Self::Times),
            Measure::PodLatency(leg) => Ok(Self::Times(pods::waits(measured, it, leg))),
            Measure::ObjectLatency => Ok(Self::Times(objects::waits(measured, it))),
            Measure::NodeScaleUp(leg) => {
                Ok(Self::Times(node_times::scale_up_waits(measured, it, leg)))
            }
            Measure::Failover => Ok(Self::Times(super::failovers::waits(measured, it))),
            Measure::Preemptions => pods::preemptions(measured, it).map(Self::Times),

            Measure::PodLevel(of) => Ok(level(levels::pods(measured, it, filter, of))),
            Measure::NodeLevel => levels::nodes(measured, it, filter).map(level),
            Measure::TopologySkew => placement::skew(measured, it, filter).map(level),
            Measure::RequestedShare(of) => {
                placement::requested_share(measured, it, filter, of).map(level)
            }
            Measure::PhaseDuration
            | Measure::PodCount(_)
            | Measure::PodInterval(_)
            | Measure::Bunching(_)
            | Measure::Hpa(_)
            | Measure::NotReadyNodes
            | Measure::NodeGroups(_)
            | Measure::NodeTime
            | Measure::NodeScaleDown
            | Measure::ApiLatency(_)
            | Measure::ApiResponseTime(_)
            | Measure::Traffic(_)
            | Measure::CallLatency
            | Measure::ErrorLogs
            | Measure::Warnings
            | Measure::CpuTime
            | Measure::PeakMemory => return None,
        })
    }

    pub(crate) fn figure(
        &self,
        measured: &Measurements<'_>,
        aggregate: Aggregate,
        window: &Window,
    ) -> Result<Figure, String> {
        match self {
            Self::Times(waits) if waits.is_empty() && aggregate == Aggregate::Count => {
                Ok(Figure::exact(0.0, 0, String::new())
                    .or_more(Some("there was none in the whole run")))
            }
            Self::Times(waits) => waits.figure(measured, aggregate, window),
            Self::Level(course) => {
                // The list after a lost watch makes the last value right again.
                let end = window.time.end.min(measured.end);
                let time = if aggregate == Aggregate::Final {
                    end.minus(Duration::from_nanos(1))..window.time.end
                } else {
                    window.time.clone()
                };
                course.figure(measured, aggregate, window, measured.missing_pods(&time))
            }
            Self::Scraped(scraped) => scraped.figure(measured, aggregate, window),
        }
    }
}

pub(super) fn check(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
) -> Check {
    let Expectation { that, .. } = expectation;
    let (custom, filter) =
        (that.custom(measured.scenario), Filter::of(expectation, measured.scenario));
    let judged = || {
        let found = Found::of(measured, expectation, &filter).ok_or("it was not measured")??;
        let limit = that.amount(custom).map_err(|it| it.to_string())?;
        Ok::<_, String>((found.figure(measured, that.aggregate, window)?, found, limit))
    };
    let (figure, found, limit) = match judged() {
        Ok(judged) => judged,
        Err(reason) => return Check::inconclusive(expectation, reason),
    };
    let Figure { low, seen, mut high, samples, basis, doubt } = figure;
    let unit = that.unit(custom);
    match (&found, that.aggregate) {
        // No time lies exactly on a bucket's edge.
        (Found::Scraped(it), Aggregate::Rank(_))
            if it.kind == SeriesKind::Histogram
                && unit == Unit::Seconds
                && low < high
                && high.is_finite() =>
        {
            high = high.next_down()
        }
        // A burst between two scrapes can have been any faster, which matters only to a lower limit.
        (Found::Scraped(_), Aggregate::Rate)
            if doubt.is_some() && !that.comparison.is_ceiling() =>
        {
            high = f64::INFINITY
        }
        _ => {}
    }
    let verdict = that.comparison.judge(low, high, limit);
    let message = format!(
        "{}, limit {}",
        format!("{} {basis}", unit.show_beside(seen, limit)).trim_end(),
        that.limit_text()
    );
    let evidence = match &found {
        Found::Level(course) => {
            let peak = course
                .peak(measured, that.aggregate, window)
                .filter(|_| that.measure() == Measure::TopologySkew);
            let spread = peak.map(|at| placement::spread_at(measured, expectation, &filter, at));
            let aggregate =
                if that.aggregate == Aggregate::Final { Aggregate::Mean } else { that.aggregate };
            let values = course.values(measured, aggregate, window);
            [path(values.into_iter().map(|it| unit.show(it)))]
                .into_iter()
                .chain(spread)
                .filter(|it| !it.is_empty())
                .collect()
        }
        Found::Times(_) | Found::Scraped(_) => Vec::new(),
    };
    Check {
        value: Some(seen).filter(|it| it.is_finite()),
        limit: Some(limit),
        samples: Some(samples),
        ..Check::new(expectation, verdict, message)
    }
    .doubted(doubt.as_deref().filter(|_| verdict == Verdict::Inconclusive))
    .quoting(evidence.into_iter())
}

/// Such as `it went 4 → 8 → 16`.
pub(super) fn path(values: impl ExactSizeIterator<Item = String>) -> String {
    const MOST: usize = 20;
    let (count, shown) = (values.len(), Vec::from_iter(values.take(MOST)).join(" → "));
    match count {
        0 => String::new(),
        1 => format!("it stayed at {shown}"),
        2..=MOST => format!("it went {shown}"),
        _ => format!(
            "it went {shown}, with {} after that",
            crate::base::plural(count - MOST, "change")
        ),
    }
}
