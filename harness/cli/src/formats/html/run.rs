//! The page of one run.

use askama::Template;
use kubegale::report::{ClientCalls, Leg, Phase, Report, Unit, Verdict};
use kubegale_model::report::detail::{Breakdown, Detail, Track};

use super::{
    chart,
    chart::{Chart, Span},
};
use crate::{formats::Rendered, output::shortened, words};

const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
/// Longer lists are cut, to keep the page small.
const MOST_ROWS: usize = 50;

#[derive(Template)]
#[template(path = "run.html")]
struct Page<'a> {
    report: &'a Report,
    detail: &'a Detail,
}

pub(crate) fn of_run(report: &Report, detail: &Detail) -> Rendered {
    Ok(Page { report, detail }.render()?.into())
}

impl Page<'_> {
    fn tally(&self) -> String {
        let count = |verdict| self.report.checks.iter().filter(|it| it.verdict == verdict).count();
        let parts = [
            (Verdict::Fail, "failed"),
            (Verdict::Inconclusive, "inconclusive"),
            (Verdict::Pass, "passed"),
        ];
        let parts = parts
            .into_iter()
            .filter(|it| count(it.0) > 0)
            .map(|(verdict, word)| format!("{} {word}", count(verdict)));
        Vec::from_iter(parts).join(", ")
    }

    fn charts(&self, tracks: &[Track]) -> Vec<Chart> {
        tracks.iter().map(|track| Chart::over_time(track, self.detail)).collect()
    }

    fn bar(breakdown: &Breakdown) -> Vec<Span> {
        let (all, mut from) = (breakdown.parts.iter().map(|it| it.2).sum::<f64>().max(1e-9), 0.0);
        let parts = breakdown.parts.iter().zip(["leg0", "leg1", "leg2", "leg3"]).map(
            |(&(name, owner, mean), class)| {
                from += mean / all;
                Span::new(
                    from - mean / all..from,
                    class,
                    format!("{name} {} ({owner})", words::time(Some(mean))),
                )
            },
        );
        parts.collect()
    }

    fn routes(phase: &Phase) -> impl Iterator<Item = (&'static str, &[Leg])> {
        [("podStartup", &phase.pod_startup[..]), ("podDeletion", &phase.pod_deletion[..])]
            .into_iter()
            .filter(|it| !it.1.is_empty())
    }

    fn calls(client: &ClientCalls) -> [u64; 5] {
        METHODS.map(|method| client.calls.get(method).copied().unwrap_or(0))
    }

    fn usage_rows(&self) -> Vec<[String; 4]> {
        let all = self.report.processes.iter().map(|it| it.cpu_seconds).sum::<f64>().max(1e-9);
        let rows = self.report.processes.iter().map(|it| {
            let (cpu, share) = (
                words::time(Some(it.cpu_seconds)),
                format!("{:.1}%", it.cpu_seconds / all * 100.0),
            );
            [it.name.clone(), cpu, share, words::figure(Some(it.peak_bytes as f64), Unit::Bytes)]
        });
        rows.collect()
    }

    fn scenario(&self) -> Vec<String> {
        format!("{:#}", self.detail.scenario).lines().take(1000).map(shortened).collect()
    }
}
