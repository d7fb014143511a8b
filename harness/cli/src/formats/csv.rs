//! A row for each pod.

use kubegale::report::Report;
use kubegale_model::report::detail::{Detail, Trip};

use super::Rendered;
use crate::output::plain;

const START: [&str; 5] = ["start_ms", "create_ms", "schedule_ms", "run_ms", "ready_ms"];
const DELETION: [&str; 3] = ["deletion_ms", "mark_ms", "remove_ms"];

/// A spreadsheet takes a cell that begins with one of these for a formula.
fn text(cell: &str) -> String {
    let cell = plain(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

pub(super) fn of(report: &Report, detail: &Detail) -> Rendered {
    let mut table = csv::Writer::from_writer(Vec::new());
    let titles = |route: &str, legs: &[&str]| {
        let general = ["phase", "outcome", "due_s", "gap_ms"].map(|it| format!("{route}_{it}"));
        Vec::from_iter(general.into_iter().chain(legs.iter().map(|&it| it.to_owned())))
    };
    table.write_record(
        [
            ["pod", "workload", "node"].map(text).into(),
            titles("start", &START),
            titles("deletion", &DELETION),
            ["start_in_outage", "deletion_in_outage"].map(text).into(),
        ]
        .concat(),
    )?;
    let millis = |seconds: f64| format!("{:.3}", seconds * 1000.0);
    let cells = |trip: &Option<Trip>, legs: usize| {
        let Some(trip) = trip else { return vec![String::new(); 4 + legs] };
        let phase = trip.phase.and_then(|index| report.phases.get(index)).map_or("", |it| &it.name);
        let general =
            [text(phase), trip.outcome.to_owned(), format!("{:.3}", trip.due), millis(trip.gap)];
        general
            .into_iter()
            .chain(trip.legs[..legs].iter().map(|it| it.map(millis).unwrap_or_default()))
            .collect()
    };
    for pod in &detail.pods {
        let names = [&pod.name, &pod.workload, &pod.node].map(|it| text(it));
        let flags = [&pod.start, &pod.deletion]
            .map(|trip| trip.as_ref().map(|it| it.is_in_outage.to_string()).unwrap_or_default());
        table.write_record(
            names
                .iter()
                .chain(&cells(&pod.start, START.len()))
                .chain(&cells(&pod.deletion, DELETION.len()))
                .chain(&flags),
        )?;
    }
    Ok(table.into_inner()?)
}
