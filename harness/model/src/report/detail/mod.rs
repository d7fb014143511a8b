//! What the pages and tables of a run show beside its report. No verdict rests on any of it.

mod bands;
mod figures;
mod lanes;
mod pods;
mod timeline;

pub use bands::{Band, BandKind};
pub use figures::{ApiEstimate, Better, Measure, Percentiles};
pub use lanes::Lane;
pub use pods::{Breakdown, Distribution, PodRow, Trip};
pub use timeline::{Line, Track};

pub use crate::judge::ErrorGroup;
use crate::{
    history::{Moment, Period, Traffic, census::Census},
    judge::error_groups,
    measure::Measurements,
    report::{Report, tables::Row},
};

/// Times are in seconds, and moments in seconds since the run began.
#[derive(Debug, Clone)]
pub struct Detail {
    pub description: String,
    pub is_complete: bool,
    pub scenario: serde_json::Value,
    pub seconds: f64,
    pub bands: Vec<Band>,
    /// The branches of phases that have some.
    pub lanes: Vec<Lane>,
    pub timeline: Vec<Track>,
    /// The measures that rise and fall.
    pub levels: Vec<Track>,
    /// By measure.
    pub slowest_objects: Vec<(String, Vec<String>)>,
    /// The p50, p90, p99 and maximum of the pods bound in each 5 s, as pods a second.
    pub scheduling_rates: Option<[f64; 4]>,
    /// CPU, and memory.
    pub usage: Vec<Track>,
    pub distributions: Vec<Distribution>,
    pub breakdowns: Vec<Breakdown>,
    /// The slowest starts, and the slowest deletions.
    pub slowest: [Vec<String>; 2],
    pub pods: Vec<PodRow>,
    pub errors: Vec<ErrorGroup>,
    /// By the names that ClusterLoader2 gives the legs.
    pub pod_percentiles: Vec<(&'static str, Percentiles)>,
    pub api_estimates: Vec<ApiEstimate>,
    /// What runs can be compared by.
    pub measures: Vec<Measure>,
    /// More of those, which only a sweep looks at.
    pub costs: Vec<Measure>,
    pub traffic: Vec<(String, Period, Traffic)>,
    pub census: Census,
}

impl Detail {
    pub(super) fn of(measured: &Measurements<'_>, report: &Report, rows: &[Row]) -> Self {
        Self {
            description: measured.scenario.description.clone(),
            is_complete: measured.history.cut_short.is_none(),
            scenario: serde_json::to_value(measured.scenario.redacted()).unwrap_or_default(),
            seconds: clock(measured.end),
            bands: bands::of(measured),
            lanes: lanes::of(measured),
            timeline: timeline::of(measured),
            levels: timeline::levels(measured, rows),
            slowest_objects: figures::slowest_objects(measured),
            scheduling_rates: figures::scheduling_rates(measured, rows),
            usage: timeline::usage(measured, report),
            distributions: pods::distributions(measured),
            breakdowns: pods::breakdowns(measured),
            slowest: pods::slowest(measured),
            pods: pods::rows(measured),
            errors: error_groups(measured),
            pod_percentiles: figures::pod_percentiles(measured),
            api_estimates: figures::api_estimates(measured),
            measures: figures::measures(measured, report, rows),
            costs: figures::costs(measured),
            traffic: measured
                .traffic()
                .map(|(target, period, it)| (target.to_owned(), period, it.clone()))
                .collect(),
            census: measured.census(),
        }
    }
}

/// The name of the time before the first phase.
pub const SET_UP: &str = "set-up";

fn clock(moment: Moment) -> f64 {
    moment.since(Moment(0)).as_secs_f64()
}
