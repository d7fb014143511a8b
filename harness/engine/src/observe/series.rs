//! Takes from a component's pages the series that measures ask for, and its work queues.

use std::collections::BTreeMap;

use kubegale_model::{
    base::{Labels, nearest_names},
    history::{ScrapeOutcome, Series, SeriesKind, WorkQueue},
    scenario::Metric,
};

use super::exposition::{Page, REPLICA, Sample};

type SeriesMap = BTreeMap<Labels, Series>;

/// Follows the pages of one process from its start, so that only changes are recorded.
#[derive(Default)]
pub(crate) struct PageReader {
    /// By measure.
    known: BTreeMap<String, SeriesMap>,
    queues: BTreeMap<String, WorkQueue>,
    /// The last count of each queue, field and replica. What a replica did stays counted when it ends.
    counted: BTreeMap<(String, &'static str, String), u64>,
    /// The last series of the last page that was whole.
    tail: Option<String>,
}

impl PageReader {
    /// What the page adds for each of `measures`, in their order. `is_last` says that a period ends.
    pub(crate) fn read(
        &mut self,
        page: &Page<'_>,
        measures: &[(String, Metric)],
        (restarts, is_last): (u32, bool),
    ) -> Vec<ScrapeOutcome> {
        let has_lost_its_end = self.tail.as_ref().is_some_and(|tail| page.ends_before(tail));
        let mut is_whole = true;
        let outcomes = Vec::from_iter(measures.iter().map(|(name, metric)| {
            let known = self.known.entry(name.clone()).or_default();
            let now = match series_of(page, metric) {
                Ok(now) if !has_lost_its_end || known.keys().all(|it| now.contains_key(it)) => now,
                other => {
                    is_whole = false;
                    return ScrapeOutcome::Failed(
                        other.err().unwrap_or(
                            "the page is cut off: its last series are missing".to_owned(),
                        ),
                    );
                }
            };
            let changed =
                now.values().filter(|it| known.get(&it.labels) != Some(it)).cloned().collect();
            let gone = known.keys().filter(|it| !now.contains_key(*it)).cloned().collect();
            let absence = (is_last && now.is_empty()).then(|| instead_of(metric, page));
            *known = now;
            ScrapeOutcome::Read { restarts, changed, gone, absence }
        }));
        if is_whole {
            self.tail = page.tail().map(str::to_owned);
        }
        outcomes
    }

    /// Call it when the pages come from other replicas, which may end otherwise.
    pub(crate) fn forget_tail(&mut self) {
        self.tail = None;
    }

    /// The work queues that have changed. client-go and controller-runtime export them alike.
    pub(crate) fn changed_queues(&mut self, page: &Page<'_>) -> BTreeMap<String, WorkQueue> {
        type Field = fn(&mut WorkQueue) -> &mut u64;
        let counters: [(&str, f64, Field); 4] = [
            ("queue_duration_seconds_count", 1.0, |it| &mut it.taken),
            ("queue_duration_seconds_sum", 1e6, |it| &mut it.waited_micros),
            ("work_duration_seconds_count", 1.0, |it| &mut it.done),
            ("work_duration_seconds_sum", 1e6, |it| &mut it.worked_micros),
        ];
        let gauges: [(&str, f64, Field); 2] = [
            ("depth", 1.0, |it| &mut it.depth),
            ("longest_running_processor_seconds", 1e6, |it| &mut it.longest_micros),
        ];
        let by_queue_and_replica = |metric: &str, factor: f64| {
            let mut sums = BTreeMap::<[String; 2], u64>::new();
            for sample in page.samples(&format!("workqueue_{metric}")).unwrap_or_default() {
                let key =
                    ["name", REPLICA].map(|it| sample.label(it).unwrap_or_default().to_owned());
                let sum = sums.entry(key).or_default();
                *sum = sum.saturating_add((sample.value * factor) as u64);
            }
            sums
        };
        let mut now = self.queues.clone();
        now.values_mut().for_each(|it| (it.depth, it.longest_micros) = (0, 0));
        for (metric, factor, field) in gauges {
            for ([queue, _], value) in by_queue_and_replica(metric, factor) {
                let greatest = field(now.entry(queue).or_default());
                *greatest = value.max(*greatest);
            }
        }
        for (metric, factor, field) in counters {
            for ([queue, replica], value) in by_queue_and_replica(metric, factor) {
                let before = self.counted.insert((queue.clone(), metric, replica), value);
                let total = field(now.entry(queue).or_default());
                *total =
                    total.saturating_add(value - before.filter(|it| *it <= value).unwrap_or(0));
            }
        }
        now.retain(|name, queue| {
            self.queues.insert(name.clone(), *queue).unwrap_or_default() != *queue
        });
        now
    }
}

fn kind_of(page: &Page<'_>, metric: &Metric) -> SeriesKind {
    let name = metric.name();
    let is_part_of = |suffix: &str, types: &[&str]| {
        name.strip_suffix(suffix)
            .and_then(|it| page.type_of(it))
            .is_some_and(|it| types.contains(&it))
    };
    match page.type_of(name) {
        Some("gauge") => SeriesKind::Gauge,
        Some("counter") => SeriesKind::Counter,
        Some("histogram") => SeriesKind::Histogram,
        Some("summary") if metric.chooses_by("quantile") => SeriesKind::Gauge,
        Some("summary") => SeriesKind::Summary,
        _ if is_part_of("_total", &["counter"])
            || ["_count", "_sum", "_bucket"]
                .iter()
                .any(|it| is_part_of(it, &["histogram", "summary"])) =>
        {
            SeriesKind::Counter
        }
        _ if !page.has(name) && page.has(&format!("{name}_bucket")) => SeriesKind::Histogram,
        _ => SeriesKind::Untyped,
    }
}

fn series_of(page: &Page<'_>, metric: &Metric) -> Result<SeriesMap, String> {
    let (name, kind, mut all) = (metric.name(), kind_of(page, metric), SeriesMap::new());
    let mut read = |suffix: &str, set: fn(&mut Series, &Sample<'_>, Option<f64>)| {
        for sample in page
            .samples(&format!("{name}{suffix}"))?
            .iter()
            .filter(|it| metric.matches(|label| it.label(label)))
        {
            let labels = sample
                .labels
                .iter()
                .filter(|it| !it.1.is_empty() && (suffix != "_bucket" || it.0 != "le"));
            let labels =
                Labels::from_iter(labels.map(|(key, value)| (key.to_string(), value.to_string())));
            let series =
                all.entry(labels.clone()).or_insert(Series { labels, kind, ..Series::default() });
            set(series, sample, Some(sample.value).filter(|it| it.is_finite()));
        }
        Ok::<_, String>(())
    };
    match kind {
        SeriesKind::Histogram | SeriesKind::Summary => {
            read("_count", |series, _, count| series.value = count)?;
            read("_sum", |series, _, sum| series.sum = sum)?;
            read("_bucket", |series, sample, count| {
                series.buckets.extend(sample.label("le").and_then(|it| it.parse().ok()).zip(count))
            })?;
        }
        // OpenMetrics names a counter without this ending.
        SeriesKind::Counter if !page.has(name) => {
            read("_total", |series, _, value| series.value = value)?
        }
        _ => read("", |series, _, value| series.value = value)?,
    }
    for series in all.values_mut().filter(|_| kind == SeriesKind::Histogram) {
        series.buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
        let last = series
            .buckets
            .pop_if(|it| it.0 == f64::INFINITY)
            .ok_or("the page is cut off: a histogram has no last bucket")?;
        series.value = Some(last.1);
        series.buckets.retain(|it| it.0.is_finite());
    }
    // A summary has no quantiles before its first observation.
    all.retain(|labels, series| series.value.is_some() || !labels.contains_key("quantile"));
    Ok(all)
}

/// Says what `page` has that is most like `metric`.
fn instead_of(metric: &Metric, page: &Page<'_>) -> String {
    let name = metric.name();
    let samples = ["", "_count", "_total"]
        .into_iter()
        .flat_map(|it| page.samples(&format!("{name}{it}")).unwrap_or_default());
    let series = Vec::from_iter(samples.map(|sample| {
        let labels =
            Vec::from_iter(sample.labels.iter().map(|(key, value)| format!("{key}={value:?}")));
        format!("{name}{{{}}}", labels.join(","))
    }));
    let family = |sample: &str| {
        let mut bases =
            ["_bucket", "_count", "_sum"].into_iter().filter_map(|it| sample.strip_suffix(it));
        bases.find(|it| page.type_of(it).is_some()).unwrap_or(sample).to_owned()
    };
    let nearest = match series.is_empty() {
        true => nearest_names(name, page.names().map(family)),
        false => nearest_names(&metric.to_string(), series),
    };
    match nearest.as_str() {
        "" if page.names().next().is_none() => {
            format!("`{metric}` never appeared, and the page has no series")
        }
        "" => format!("`{metric}` never appeared, nor did any series like it"),
        _ => format!("`{metric}` never appeared; the nearest are {nearest}"),
    }
}

#[cfg(test)]
mod tests {
    use super::{super::exposition::PAGE, *};

    fn read(reader: &mut PageReader, text: &str, metric: &str) -> ScrapeOutcome {
        let measures = [("m".to_owned(), metric.parse().unwrap())];
        match Page::parse(text) {
            Ok(page) => reader.read(&page, &measures, (0, true)).remove(0),
            Err(reason) => ScrapeOutcome::Failed(reason),
        }
    }

    fn first(metric: &str) -> (Vec<Series>, Option<String>) {
        let ScrapeOutcome::Read { changed, absence, .. } =
            read(&mut PageReader::default(), PAGE, metric)
        else {
            panic!("{metric}")
        };
        (changed, absence)
    }

    #[test]
    fn a_queues_items_count_once_when_a_replica_ends_or_starts_again() {
        let mut reader = PageReader::default();
        let mut taken = |replicas: &[(&'static str, u32)]| {
            let line =
                |count| format!("workqueue_queue_duration_seconds_count{{name=\"job\"}} {count}\n");
            let texts = Vec::from_iter(replicas.iter().map(|it| (it.0, line(it.1))));
            let mut page = Page::parse("").unwrap();
            texts.iter().for_each(|it| page.add(Page::parse(&it.1).unwrap(), Some(it.0)));
            reader.changed_queues(&page).get("job").map(|it| it.taken)
        };
        assert_eq!(taken(&[("a", 100), ("b", 10)]), Some(110));
        assert_eq!(taken(&[("b", 10)]), None);
        assert_eq!(taken(&[("a", 5), ("b", 30)]), Some(135));
    }

    #[test]
    fn only_the_series_that_are_asked_for_are_kept_each_with_its_kind() {
        use SeriesKind::*;
        for (metric, kind, value) in [
            (r#"jobs_total{code=~"4.."}"#, Counter, 17.0),
            ("bare", Untyped, 12.5),
            ("wait_seconds", Histogram, 1443.0),
            ("wait_seconds_sum", Counter, 534.5),
            ("call_seconds", Summary, 2693.0),
            (r#"call_seconds{quantile="0.5"}"#, Gauge, 47.0),
        ] {
            assert_eq!(
                Vec::from_iter(first(metric).0.iter().map(|it| (it.kind, it.value))),
                [(kind, Some(value))],
                "{metric}"
            );
        }
        assert_eq!(first("wait_seconds").0[0].buckets, [(0.05, 240.0), (1.0, 1339.0)]);
    }

    #[test]
    fn a_series_that_is_not_there_gets_the_nearest_names() {
        assert!(first("wait_second").1.unwrap().contains("the nearest are `wait_seconds`"));
        assert!(
            first(r#"jobs_total{code="401"}"#)
                .1
                .unwrap()
                .contains(r#"are `jobs_total{queue="a",code="400"}`"#)
        );
    }

    #[test]
    fn a_page_that_is_cut_off_at_any_byte_is_never_a_smaller_number() {
        for metric in ["jobs_total", "bare", "wait_seconds", "call_seconds"] {
            for length in (0..PAGE.len()).filter(|it| PAGE.is_char_boundary(*it)) {
                let mut reader = PageReader::default();
                read(&mut reader, PAGE, metric);
                if let ScrapeOutcome::Read { changed, gone, .. } =
                    read(&mut reader, &PAGE[..length], metric)
                {
                    let is_only_unknown = |it: &Series| {
                        it.value.is_none()
                            || (it.sum.is_none() && it.value == first(metric).0[0].value)
                    };
                    assert!(
                        gone.is_empty() && changed.iter().all(is_only_unknown),
                        "{metric} at {length}: {changed:?}"
                    );
                }
            }
        }
    }
}
