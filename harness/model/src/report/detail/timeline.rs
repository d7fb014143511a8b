//! Counts over time, thinned so that a page stays small however long the run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::clock;
use crate::{
    base::Unit,
    history::{Event, Moment, PodState, SeriesKind, Subject},
    judge::found::Found,
    measure::Measurements,
    report::{Report, tables::Row},
};

/// A line keeps the lowest, highest and last value of each of so many slices of the run.
const SLICES: u64 = 400;
/// A chart with more lines than this cannot be read.
const MOST_LINES: usize = 6;
const MIB: f64 = (1 << 20) as f64;

/// One chart over the time of a run.
#[derive(Debug, Clone)]
pub struct Track {
    pub title: String,
    pub unit: &'static str,
    pub lines: Vec<Line>,
}

/// Each value lasts until the next point.
#[derive(Debug, Clone)]
pub struct Line {
    pub name: String,
    pub points: Vec<(f64, f64)>,
}

struct Thinner {
    width: u64,
    slice: u64,
    kept: Vec<(f64, f64)>,
    /// The lowest, the highest and the last of the open slice.
    open: Option<[(f64, f64); 3]>,
}

impl Thinner {
    fn new(end: Moment) -> Self {
        Self { width: end.0 / SLICES + 1, slice: 0, kept: Vec::new(), open: None }
    }

    fn add(&mut self, at: Moment, value: f64) {
        if std::mem::replace(&mut self.slice, at.0 / self.width) != self.slice {
            self.close();
        }
        let point = (clock(at), value);
        let [low, high, last] = self.open.get_or_insert([point; 3]);
        (*low, *high, *last) = (
            if value < low.1 { point } else { *low },
            if value > high.1 { point } else { *high },
            point,
        );
    }

    fn close(&mut self) {
        let Some(mut points) = self.open.take() else { return };
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        for point in points {
            self.kept
                .extend(self.kept.last().is_none_or(|last| last.1 != point.1).then_some(point));
        }
    }

    fn line(mut self, name: &str) -> Line {
        self.close();
        Line { name: name.to_owned(), points: self.kept }
    }
}

fn track(
    title: impl Into<String>,
    unit: &'static str,
    lines: impl IntoIterator<Item = Line>,
) -> Option<Track> {
    let lines =
        Vec::from_iter(lines.into_iter().filter(|it| !it.points.is_empty()).take(MOST_LINES));
    (!lines.is_empty()).then(|| Track { title: title.into(), unit, lines })
}

pub(super) fn of(measured: &Measurements<'_>) -> Vec<Track> {
    [pods(measured), nodes(measured)].into_iter().flatten().chain(autoscaling(measured)).collect()
}

/// A chart for each measure, with a line for each of its rows.
pub(super) fn levels(measured: &Measurements<'_>, rows: &[Row]) -> Vec<Track> {
    let tracks = rows.chunk_by(|a, b| a.name == b.name).filter_map(|rows| {
        let (unit, factor) = match rows[0].unit {
            Unit::Seconds => ("seconds", 1.0),
            Unit::Bytes => ("MiB", 1.0 / MIB),
            Unit::Share => ("%", 100.0),
            Unit::Number | Unit::PerSecond => ("number", 1.0),
        };
        let lines = rows.iter().filter_map(|row| {
            let course = match &row.found {
                Found::Level(course) => course,
                Found::Scraped(it)
                    if !matches!(it.kind, SeriesKind::Histogram | SeriesKind::Summary) =>
                {
                    &it.course
                }
                Found::Scraped(_) | Found::Times(_) => return None,
            };
            let mut line = Thinner::new(measured.end);
            course.points().for_each(|(at, value)| line.add(at, value * factor));
            Some(line.line(row.subject.as_deref().unwrap_or("all")))
        });
        track(&rows[0].name, unit, lines)
    });
    tracks.collect()
}

fn pods(measured: &Measurements<'_>) -> Option<Track> {
    const NAMES: [&str; 5] = ["wanted", "created", "bound", "Ready", "terminating"];
    let weights = |pod: &PodState| {
        let counts = pod.is_replica();
        [false, counts, counts && pod.node.is_some(), counts && pod.ready, pod.deleting]
            .map(i64::from)
    };
    let (mut lines, mut counts) = (NAMES.map(|_| Thinner::new(measured.end)), [0; 5]);
    let mut latest: HashMap<&str, [i64; 5]> = HashMap::new();
    for record in &measured.history.records {
        let (key, now) = match &record.event {
            Event::SpecSeen { workload, replicas, .. } => {
                (workload.as_str(), [i64::from(*replicas), 0, 0, 0, 0])
            }
            Event::PodSeen(pod) => (&*pod.uid, weights(pod)),
            Event::PodGone { uid } => (&**uid, [0; 5]),
            _ => continue,
        };
        let before = latest.insert(key, now).unwrap_or_default();
        for (index, line) in lines.iter_mut().enumerate() {
            counts[index] += now[index] - before[index];
            line.add(record.at, counts[index] as f64);
        }
    }
    track("Pods", "count", lines.into_iter().zip(NAMES).map(|(line, name)| line.line(name)))
}

fn nodes(measured: &Measurements<'_>) -> Option<Track> {
    if measured.watched_since(Subject::Nodes).is_none() {
        let count: u64 = measured.scenario.nodes.values().map(|group| u64::from(group.count)).sum();
        let line = Line {
            name: "as the scenario declares; this run did not watch them".to_owned(),
            points: vec![(clock(measured.booted()?), count as f64)],
        };
        return track("Nodes", "count", [line]);
    }
    let [mut all_line, mut ready_line] = [(); 2].map(|()| Thinner::new(measured.end));
    let (mut all, mut ready) = (BTreeSet::new(), BTreeSet::new());
    for record in &measured.history.records {
        let (name, is_there, is_ready) = match &record.event {
            Event::NodeSeen(node) => (&node.name, true, node.ready),
            Event::NodeGone { name } => (name, false, false),
            _ => continue,
        };
        for (set, line, is_in) in
            [(&mut all, &mut all_line, is_there), (&mut ready, &mut ready_line, is_ready)]
        {
            _ = if is_in { set.insert(name) } else { set.remove(name) };
            line.add(record.at, set.len() as f64);
        }
    }
    track("Nodes", "count", [all_line.line("registered"), ready_line.line("Ready")])
}

/// What each HPA was served, by metric, and the replicas that it chose.
fn autoscaling(measured: &Measurements<'_>) -> Vec<Track> {
    let new = || Thinner::new(measured.end);
    let mut loads: BTreeMap<&str, BTreeMap<&str, Thinner>> = BTreeMap::new();
    let (mut choices, mut scaled) = (BTreeMap::new(), BTreeSet::new());
    for record in &measured.history.records {
        match &record.event {
            Event::HpaRead(served) => {
                scaled.insert(&served.workload);
                let mut totals: BTreeMap<&str, f64> = BTreeMap::new();
                // A container's usage is a part of its pod's.
                let is_part = |key: &str| key.starts_with("cpu/") || key.starts_with("memory/");
                for (key, amount) in served.samples.values().flatten().filter(|it| !is_part(it.0)) {
                    *totals.entry(key).or_default() += *amount as f64 / 1000.0;
                }
                for (key, total) in totals {
                    let total = if key == "memory" { total / MIB } else { total };
                    loads
                        .entry(key)
                        .or_default()
                        .entry(&served.workload)
                        .or_insert_with(new)
                        .add(record.at, total);
                }
            }
            Event::HpaSeen(hpa) => _ = scaled.insert(&hpa.workload),
            Event::SpecSeen { workload, replicas, .. } => {
                choices.entry(workload).or_insert_with(new).add(record.at, f64::from(*replicas))
            }
            _ => {}
        }
    }
    let loads = loads.into_iter().filter_map(|(key, workloads)| {
        let unit = match key {
            "cpu" => "cores",
            "memory" => "MiB",
            _ => "the metric's own unit",
        };
        let lines = workloads.into_iter().map(|(name, line)| line.line(name));
        track(
            format!("Load: the {key} that the HPA was served"),
            unit,
            lines.filter(|it| it.points.iter().any(|point| point.1 > 0.0)),
        )
    });
    let choices = choices
        .into_iter()
        .filter(|(name, _)| scaled.contains(name))
        .map(|(name, line)| line.line(name));
    loads.take(MOST_LINES).chain(track("The HPA's decisions", "replicas", choices)).collect()
}

pub(super) fn usage(measured: &Measurements<'_>, report: &Report) -> Vec<Track> {
    let lines = |value: fn(u64, u64, u64) -> f64| {
        report.processes.iter().map(move |process| {
            let mut line = Thinner::new(measured.end);
            // A short sample has too few of the kernel's ticks for a rate.
            for (time, sample) in measured.machine().filter(|(_, sample)| sample.millis >= 250) {
                let own = sample.processes.iter().find(|it| it.name == process.name);
                line.add(
                    time.start,
                    own.map_or(0.0, |it| value(it.cpu_millis, sample.millis, it.bytes)),
                );
            }
            line.line(&process.name)
        })
    };
    let cpu = track("CPU", "cores", lines(|cpu, wall, _| cpu as f64 / wall as f64));
    cpu.into_iter()
        .chain(track("Resident memory", "MiB", lines(|_, _, bytes| (bytes as f64 / MIB).round())))
        .collect()
}
