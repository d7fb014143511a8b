//! Lays out charts. Places are percentages, so that a chart stretches and its text does not.

use std::{fmt::Write, ops::Range};

use askama::Template;
use kubegale::report::{Curve, Unit};
use kubegale_model::report::{
    detail::{Band, BandKind, Detail, Distribution, Lane, Line, Track},
    trend,
};

use crate::words;

#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Chart {
    title: String,
    x_title: &'static str,
    y_title: &'static str,
    x_ticks: Vec<Mark>,
    y_ticks: Vec<Mark>,
    /// Each line's name and path, in a box of 1,000 by 1,000.
    lines: Vec<(String, String)>,
    shades: Vec<Span>,
    limits: Vec<Mark>,
}

struct Mark {
    at: String,
    label: String,
}

pub(super) struct Span {
    pub(super) from: String,
    pub(super) width: String,
    pub(super) class: &'static str,
    pub(super) label: String,
    pub(super) has_room_for_label: bool,
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share.clamp(0.0, 1.0) * 100.0)
}

impl Span {
    pub(super) fn new(shares: Range<f64>, class: &'static str, label: String) -> Self {
        Self {
            from: percent(shares.start),
            width: percent(shares.end - shares.start),
            class,
            label,
            has_room_for_label: shares.end - shares.start > 0.03,
        }
    }

    pub(super) fn is_gap(&self) -> bool {
        self.class == "gap"
    }

    fn of(band: &Band, class: &'static str, detail: &Detail) -> Self {
        let end = run_length(detail);
        Self::new(band.time.start / end..band.time.end / end, class, band.name.clone())
    }
}

fn run_length(detail: &Detail) -> f64 {
    detail.seconds.max(0.001)
}

/// The phases in one row, and then each fault in a row of its own, and the gaps in another.
pub(super) fn lanes(detail: &Detail) -> Vec<Vec<Span>> {
    let of = |kind, class| {
        detail
            .bands
            .iter()
            .filter(move |it| it.kind == kind)
            .map(move |it| Span::of(it, class, detail))
    };
    let faults = of(BandKind::Fault, "fault").take(20).map(|span| vec![span]);
    let lanes = [of(BandKind::Phase, "phase").collect()].into_iter().chain(faults).chain([of(
        BandKind::Gap,
        "gap",
    )
    .collect()]);
    lanes.filter(|lane: &Vec<Span>| !lane.is_empty()).collect()
}

/// The operations of one branch.
pub(super) fn spans(lane: &Lane, detail: &Detail) -> Vec<Span> {
    let end = run_length(detail);
    lane.ops
        .iter()
        .map(|(label, time)| Span::new(time.start / end..time.end / end, "phase", label.clone()))
        .collect()
}

/// A step of 1, 2 or 5 times a power of ten, of which at most `count` reach `most`.
fn step(most: f64, count: f64) -> f64 {
    let power = 10_f64.powf((most / count).log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|it| it * power)
        .find(|it| it * count >= most)
        .unwrap_or(power * 10.0)
}

fn ticks(step: f64, end: f64, place: impl Fn(f64) -> f64) -> Vec<Mark> {
    let values =
        (0..=10).map(|index| f64::from(index) * step).take_while(|it| *it <= end * 1.000_001);
    let label = |value: f64| match value {
        ..10_000.0 => ((value * 1e4).round() / 1e4).to_string(),
        ..1e6 => format!("{}k", value / 1e3),
        _ => format!("{value:e}"),
    };
    values.map(|value| Mark { at: percent(place(value / end)), label: label(value) }).collect()
}

/// Steps from each point to the next, and on to the right edge.
fn path(line: &Line, x: impl Fn(f64) -> f64, top: f64) -> (String, String) {
    let mut path = String::new();
    for &(at, value) in &line.points {
        let (x, y) = (x(at) * 1000.0, (1.0 - value / top) * 1000.0);
        let _ = if path.is_empty() {
            write!(path, "M{x:.1} {y:.0}")
        } else {
            write!(path, "H{x:.1}V{y:.0}")
        };
    }
    (line.name.clone(), if path.is_empty() { path } else { path + "H1000" })
}

/// The title of an axis that reaches `most`, and what its values are multiplied by.
fn scale(unit: Unit, most: f64) -> (&'static str, f64) {
    match unit {
        Unit::Seconds if most < 0.005 => ("µs", 1e6),
        Unit::Seconds if most < 1.0 => ("ms", 1e3),
        Unit::Seconds => ("seconds", 1.0),
        Unit::Bytes => ("MiB", 1.0 / f64::from(1 << 20)),
        Unit::PerSecond => ("a second", 1.0),
        Unit::Share => ("%", 100.0),
        _ => ("number", 1.0),
    }
}

impl Chart {
    pub(super) fn over_time(track: &Track, detail: &Detail) -> Self {
        let most = track.lines.iter().flat_map(|it| &it.points).map(|it| it.1).fold(0.0, f64::max);
        let is_count = ["count", "replicas"].contains(&track.unit);
        let y_step = step(most.max(0.01), 5.0).max(if is_count { 1.0 } else { 0.0 });
        let (top, end) = ((most * 1.05).max(y_step), run_length(detail));
        let of = |kind| detail.bands.iter().filter(move |it| it.kind == kind);
        let phases = of(BandKind::Phase).step_by(2).map(|it| Span::of(it, "phase", detail));
        // A fault that lasts the whole run would only dim the chart.
        let faults = of(BandKind::Fault)
            .filter(|it| !it.name.starts_with("fault "))
            .take(20)
            .map(|it| Span::of(it, "fault", detail));
        Self {
            title: track.title.clone(),
            x_title: "seconds since the run began",
            y_title: track.unit,
            x_ticks: ticks(step(end, 7.0), end, |share| share),
            y_ticks: ticks(y_step, top, |share| 1.0 - share),
            lines: track.lines.iter().map(|line| path(line, |at| at / end, top)).collect(),
            shades: phases.chain(faults).collect(),
            limits: Vec::new(),
        }
    }

    /// Each run has an equal slice, and a run whose set-up differs from the one before is shaded.
    pub(super) fn over_runs(measure: &trend::Line, runs: &[trend::Entry]) -> Self {
        let most = measure.values.iter().flatten().fold(0.0, |most, it| it.max(most));
        let (y_title, factor) = scale(measure.unit, most);
        let (y_step, count) = (step((most * factor).max(0.01), 5.0), runs.len() as f64);
        let top = (most * factor * 1.05).max(y_step);
        let (mut path, mut is_joined) = (String::new(), false);
        for (index, value) in measure.values.iter().enumerate() {
            if let Some(value) = value {
                let ([from, to], y) = (
                    [index, index + 1].map(|it| it as f64 / count * 1000.0),
                    (1.0 - value.max(0.0) * factor / top) * 1000.0,
                );
                let _ =
                    write!(path, "{}{from:.1} {y:.0}H{to:.1}", if is_joined { 'L' } else { 'M' });
            }
            is_joined = value.is_some();
        }
        let changed = runs.iter().enumerate().filter(|it| !it.1.changes.is_empty());
        let turns = measure.turns.iter().map(|it| Mark {
            at: percent((it.run - 1) as f64 / count),
            label: words::turn(measure, it),
        });
        Self {
            title: measure.name.clone(),
            x_title: "runs, from the oldest on",
            y_title,
            x_ticks: ticks(step(count, 7.0).max(1.0), count, |share| share - 0.5 / count)
                .split_off(1),
            y_ticks: ticks(y_step, top, |share| 1.0 - share),
            lines: vec![("each run".to_owned(), path)],
            shades: changed
                .map(|(index, _)| {
                    Span::new(
                        index as f64 / count..(index + 1) as f64 / count,
                        "change",
                        String::new(),
                    )
                })
                .collect(),
            limits: turns.collect(),
        }
    }

    /// Each run is a short dash at its size.
    pub(super) fn over_sizes(curve: &Curve) -> Self {
        let runs = || {
            curve
                .points
                .iter()
                .flat_map(|it| it.values.iter().map(|value| (it.size as f64, *value)))
        };
        let (largest, most) =
            runs().fold((1.0, 0.0), |(largest, most), it| (it.0.max(largest), it.1.max(most)));
        let (y_title, factor) = scale(curve.unit, most);
        let y_step = step((most * factor).max(0.01), 5.0);
        let (end, top) = (largest * 1.05, (most * factor * 1.1).max(y_step));
        let place = |(size, value): (f64, f64)| {
            (size / end * 1000.0, (1.0 - value * factor / top).clamp(0.0, 1.0) * 1000.0)
        };
        let dashes = runs().map(place).map(|(x, y)| format!("M{:.0} {y:.0}h30", x - 15.0));
        let smallest = runs().next().map_or(0.0, |it| it.0);
        let sizes = (0..=20).map(|it| smallest + (largest - smallest) * f64::from(it) / 20.0);
        let fit = Vec::from_iter(
            sizes.map(|it| place((it, curve.fitted(it)))).map(|(x, y)| format!("{x:.0} {y:.0}")),
        );
        let legend = format!(
            "fit, exponent {}; projection, not measured: {}",
            curve.growth(),
            curve.projected()
        );
        Self {
            title: curve.name.clone(),
            x_title: "size",
            y_title,
            x_ticks: ticks(step(end, 6.0), end, |share| share),
            y_ticks: ticks(y_step, top, |share| 1.0 - share),
            lines: vec![
                ("each run".to_owned(), dashes.collect()),
                (legend, format!("M{}", fit.join("L"))),
            ],
            shades: Vec::new(),
            limits: Vec::new(),
        }
    }

    pub(super) fn of_distribution(distribution: &Distribution) -> Self {
        let Distribution { title, curves, limits } = distribution;
        let power = |seconds: f64| seconds.max(0.001).log10();
        let powers = curves
            .iter()
            .flat_map(|it| &it.points)
            .map(|it| it.0)
            .chain(limits.iter().map(|it| it.1))
            .map(power);
        let (low, high) =
            (powers.clone().fold(0.0, f64::min).floor(), powers.fold(-1.0, f64::max).floor() + 1.0);
        let high = high.max(low + 1.0);
        let x = |seconds: f64| (power(seconds) - low) / (high - low);
        let tick = |exponent: i32| {
            let label = if exponent < 0 {
                format!("{} ms", 10_i32.pow((exponent + 3) as u32))
            } else {
                format!("{} s", 10_f64.powi(exponent))
            };
            Mark { at: percent(x(10_f64.powi(exponent))), label }
        };
        Self {
            title: (*title).to_owned(),
            x_title: "time since the request, on a logarithmic scale",
            y_title: "% of pods finished",
            x_ticks: (low as i32..=high as i32).map(tick).collect(),
            y_ticks: ticks(25.0, 103.0, |share| 1.0 - share),
            lines: curves.iter().map(|line| path(line, x, 103.0)).collect(),
            shades: Vec::new(),
            limits: limits
                .iter()
                .map(|(name, seconds)| Mark {
                    at: percent(x(*seconds)),
                    label: format!("limit: {name}"),
                })
                .collect(),
        }
    }
}
