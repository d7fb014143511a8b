//! Prometheus measures, and the diagnosis of work queues.

use super::*;
use crate::{
    base::Verdict::{Fail, Inconclusive, Pass},
    history::{Period, Scrape, ScrapeOutcome, Series, SeriesKind, SeriesKind::*, WorkQueue},
    report::Cause,
};

fn series(kind: SeriesKind, value: f64) -> Series {
    Series { kind, value: Some(value), ..Series::default() }
}

fn read(restarts: u32, series: Series) -> ScrapeOutcome {
    ScrapeOutcome::Read { restarts, changed: vec![series], gone: Vec::new(), absence: None }
}

fn failed() -> ScrapeOutcome {
    ScrapeOutcome::Failed("no answer".into())
}

/// The first scrape ends the boot, the others follow each second, and the last ends the phase.
fn judged(expect: &str, scrapes: impl IntoIterator<Item = ScrapeOutcome>) -> Check {
    let (mut run, scrapes) = (
        Run::measuring("{component: etcd, metric: wait_seconds}", expect),
        Vec::from_iter(scrapes),
    );
    for (index, outcome) in scrapes.iter().cloned().enumerate() {
        let period = if index == 0 { Period::Boot } else { Period::Phase(0) };
        let scrape = Scrape {
            measure: "m".into(),
            period,
            is_last: index == 0 || index + 1 == scrapes.len(),
            outcome,
        };
        run.at(index as u64 * 1000, Event::Scraped(scrape.into()));
    }
    run.check("m.")
}

fn values(kind: SeriesKind, values: &[f64]) -> Vec<ScrapeOutcome> {
    values.iter().map(|&it| read(0, series(kind, it))).collect()
}

#[test]
fn a_counter_goes_on_across_a_restart_even_if_it_passes_its_old_value() {
    let restarted = [
        read(0, series(Counter, 5.0)),
        read(0, series(Counter, 8.0)),
        ScrapeOutcome::Away,
        read(1, series(Counter, 20.0)),
    ];
    assert_eq!(judged("m.increase == 23", restarted).verdict, Pass);
    assert_eq!(judged("m.increase == 5", values(Counter, &[5.0, 8.0, 2.0])).verdict, Pass);
}

#[test]
fn a_failed_scrape_matters_to_a_gauge_anywhere_and_to_a_counter_only_at_the_ends() {
    let with_failure = |kind, at: usize| {
        let mut scrapes = values(kind, &[1.0, 2.0, 3.0, 4.0]);
        scrapes[at] = failed();
        scrapes
    };
    assert_eq!(judged("m.increase == 3", with_failure(Counter, 2)).verdict, Pass);
    assert_check(&judged("m.increase < 9", with_failure(Counter, 3)), Inconclusive, "no answer");
    assert_eq!(judged("m.increase > 3", with_failure(Counter, 0)).verdict, Inconclusive);
    assert_eq!(
        ["m.max < 9", "m.max < 3", "m.final == 4"]
            .map(|it| judged(it, with_failure(Gauge, 2)).verdict),
        [Inconclusive, Fail, Pass]
    );
}

#[test]
fn what_never_appeared_or_is_of_another_type_or_no_number_is_inconclusive() {
    let absent = || ScrapeOutcome::Read {
        restarts: 0,
        changed: Vec::new(),
        gone: Vec::new(),
        absence: Some("the nearest are `x`".into()),
    };
    assert_check(
        &judged("m.increase == 0", [absent(), absent()]),
        Inconclusive,
        "the nearest are `x`",
    );
    assert_check(
        &judged("m.increase == 0", values(Gauge, &[1.0, 1.0])),
        Inconclusive,
        "it is a gauge",
    );
    assert_check(
        &judged("m.p99 < 1s", values(Counter, &[0.0, 0.0])),
        Inconclusive,
        "it is a counter",
    );
    let not_a_number = read(0, Series { value: None, ..series(Gauge, 0.0) });
    assert_check(
        &judged("m.max < 9", [read(0, series(Gauge, 1.0)), not_a_number]),
        Inconclusive,
        "no finite number",
    );
}

#[test]
fn a_histogram_is_judged_by_the_edges_of_what_the_run_added() {
    let histogram = |quick: f64, slow: f64| {
        let buckets = vec![(0.5, quick), (1.0, quick), (2.0, quick + slow)];
        read(
            0,
            Series {
                sum: Some(quick * 0.25 + slow * 1.5),
                buckets,
                ..series(Histogram, quick + slow)
            },
        )
    };
    let verdict = |expect, quick, slow: f64| {
        judged(expect, [histogram(0.0, 500.0), histogram(quick, 500.0 + slow)]).verdict
    };
    assert_eq!(
        [verdict("m.p99 < 500ms", 99.0, 1.0), verdict("m.p99 <= 1s", 98.0, 2.0)],
        [Pass, Fail]
    );
    assert_eq!(
        [
            verdict("m.p99 < 1.5s", 98.0, 2.0),
            verdict("m.p99 < 1s", 9.0, 1.0),
            verdict("m.p99 < 1s", 0.0, 0.0)
        ],
        [Inconclusive; 3]
    );
    assert_eq!(
        [
            verdict("m.count == 5", 4.0, 1.0),
            verdict("m.mean <= 500ms", 4.0, 1.0),
            verdict("m.mean < 500ms", 4.0, 1.0)
        ],
        [Pass, Pass, Fail]
    );
}

#[test]
fn a_counters_rate_leaves_out_idle_time_and_the_intervals_that_work_only_touched() {
    let twice =
        [0.0, 0.0, 1.0, 51.0, 101.0, 102.0, 102.0, 102.0, 102.0, 103.0, 153.0, 203.0, 204.0, 204.0];
    assert_eq!(judged("m.rate > 40/s", values(Counter, &twice)).value, Some(50.0));
    let burst = || values(Counter, &[0.0, 0.0, 30.0, 30.0]);
    assert_check(&judged("m.rate > 40/s", burst()), Inconclusive, "lower `every`");
    assert_eq!(["m.rate > 20/s", "m.rate < 40/s"].map(|it| judged(it, burst()).verdict), [Pass; 2]);
}

#[test]
fn the_diagnosis_tells_waiting_from_working() {
    let findings = |waited_millis: u64, worked_millis: u64| {
        let queue = WorkQueue {
            depth: 80,
            taken: 100,
            waited_micros: waited_millis * 100_000,
            done: 100,
            worked_micros: worked_millis * 100_000,
            longest_micros: 0,
        };
        let event = Event::QueuesScraped {
            component: "operator".into(),
            period: Period::Phase(0),
            queues: [("widget".to_owned(), queue)].into(),
        };
        let diagnosis = Run::measuring("{kind: A}", "m.max == 0").at(9, event).report().diagnosis;
        Vec::from_iter(
            diagnosis.into_iter().filter(|it| it.cause == Cause::WorkQueue).map(|it| it.message),
        )
    };
    assert!(findings(3000, 30)[0].contains("`widget` of operator was slow, and reached a depth of 80: 99% of its items' time was waiting"));
    assert!(findings(10, 3000)[0].contains("99% of its items' time was working"));
    assert_eq!(findings(40, 30), [""; 0]);
}

#[test]
fn what_was_still_counting_when_it_was_ended_has_only_a_lower_bound() {
    let ended = |last| {
        [values(Counter, &[0.0, 8.0, last]), vec![ScrapeOutcome::Ended, ScrapeOutcome::Away]]
            .concat()
    };
    assert_eq!(
        [
            judged("m.increase == 8", ended(8.0)),
            judged("m.increase == 10", ended(9.0)),
            judged("m.increase > 8", ended(9.0))
        ]
        .map(|it| it.verdict),
        [Pass, Inconclusive, Pass]
    );
}

#[test]
fn failed_scrapes_and_batches_do_not_inflate_a_rate() {
    let mut steady = values(Counter, &Vec::from_iter((0..12).map(|it| f64::from(it) * 10.0)));
    steady[3..9].fill(failed());
    assert_eq!(judged("m.rate > 14/s", steady).value, Some(10.0));
    let batches = values(Counter, &Vec::from_iter((0..14).map(|it| f64::from(it / 4) * 100.0)));
    assert_eq!(judged("m.rate > 60/s", batches).verdict, Inconclusive);
}

#[test]
fn a_gauge_that_goes_away_passes_nothing() {
    let gone = ScrapeOutcome::Read {
        restarts: 0,
        changed: Vec::new(),
        gone: vec![labels(&[])],
        absence: None,
    };
    let scrapes = [values(Gauge, &[1.0, 1.0]), vec![gone], values(Gauge, &[1.0])].concat();
    assert_check(&judged("m.min >= 1", scrapes), Inconclusive, "its series went away");
}
