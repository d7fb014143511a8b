//! Reads the API server's latency histograms, and the counts of calls.

use std::collections::BTreeMap;

use kubegale_model::{
    base::names::MUTATING,
    history::{ApiCall, ApiSeries, CallCount, Event, Period},
};

use super::exposition::{Page, Sample};

/// The metric of Kubernetes' SLOs, which old releases lack.
const OWN_TIME: &str = "apiserver_request_sli_duration_seconds";
/// This one has the time in queues and webhooks too.
const WHOLE_TIME: &str = "apiserver_request_duration_seconds";
const WEBHOOK_TIME: &str = "apiserver_admission_webhook_admission_duration_seconds";
const CONVERSION_TIME: &str = "apiserver_crd_conversion_webhook_duration_seconds";
/// Calls that last as long as their client wants have no SLO.
const OPEN_ENDED_VERBS: [&str; 3] = ["WATCH", "WATCHLIST", "CONNECT"];
const OPEN_ENDED_SUBRESOURCES: [&str; 5] = ["log", "exec", "portforward", "attach", "proxy"];

/// What the API server's page says at the end of `period`.
pub(crate) fn api_events(page: Result<&Page<'_>, &String>, period: Period) -> Vec<Event> {
    let page = match page {
        Ok(page) => page,
        Err(reason) => return vec![Event::ApiScrapeFailed { period, reason: reason.clone() }],
    };
    let (calls, mut events) = (turned_away(page), Vec::from_iter(webhook_event(page, period)));
    if !calls.is_empty() {
        events.push(Event::ApiOverloaded { period, calls });
    }

    let own = if page.has(&format!("{OWN_TIME}_bucket")) { OWN_TIME } else { WHOLE_TIME };
    events.push(match parse(page, own).and_then(|it| Ok((it, parse(page, WHOLE_TIME)?))) {
        Ok((series, with_waits)) => Event::ApiScraped { period, series, with_waits },
        Err(reason) => Event::ApiScrapeFailed { period, reason },
    });
    events
}

pub(crate) fn webhook_event(page: &Page<'_>, period: Period) -> Option<Event> {
    let webhooks = webhooks(page);
    (!webhooks.is_empty()).then(|| Event::WebhooksTimed {
        period,
        webhooks,
        failed_open: failed_open(page),
    })
}

/// A mutating and a validating webhook often have the same name.
fn webhook_of(sample: &Sample<'_>, label: &str) -> String {
    let mark = if sample.label("type") == Some("admit") { MUTATING } else { "" };
    format!("{}{mark}", sample.label(label).unwrap_or_default())
}

fn webhooks(page: &Page<'_>) -> BTreeMap<String, (u64, u64)> {
    let mut webhooks = BTreeMap::<String, (u64, u64)>::new();
    for (metric, label) in [(WEBHOOK_TIME, "name"), (CONVERSION_TIME, "crd_name")] {
        let samples = |part| page.samples(&format!("{metric}_{part}")).unwrap_or_default();
        for (calls, seconds) in samples("count").iter().zip(samples("sum")) {
            let totals = webhooks.entry(webhook_of(calls, label)).or_default();
            *totals = (totals.0 + calls.value as u64, totals.1 + (seconds.value * 1e6) as u64);
        }
    }
    webhooks
}

fn failed_open(page: &Page<'_>) -> BTreeMap<String, u64> {
    let mut calls = BTreeMap::new();
    // 1.38 deprecates the name that ends in `_count`, and serves both.
    let samples = ["total", "count"].into_iter().find_map(|suffix| {
        page.samples(&format!("apiserver_admission_webhook_fail_open_{suffix}"))
            .ok()
            .filter(|samples| !samples.is_empty())
    });
    for sample in samples.unwrap_or_default() {
        *calls.entry(webhook_of(&sample, "name")).or_default() += sample.value as u64;
    }
    calls
}

/// A refused eviction is a 429 too, but no termination.
fn turned_away(page: &Page<'_>) -> BTreeMap<String, u64> {
    let (samples, mut calls) =
        (page.samples("apiserver_request_terminations_total").unwrap_or_default(), BTreeMap::new());
    for sample in samples.iter().filter(|it| it.label("code") == Some("429")) {
        let ApiCall { verb, resource, subresource, .. } = call_of(sample);
        *calls
            .entry(format!("{verb} {resource}/{subresource}").trim_end_matches('/').to_owned())
            .or_default() += sample.value as u64;
    }
    calls
}

/// A call that got no answer has no number for its code, and is left out.
pub(crate) fn calls_of(client: &str, page: &Page<'_>) -> Vec<CallCount> {
    let samples = page.samples("rest_client_requests_total").unwrap_or_default();
    let counts = samples.iter().filter_map(|it| {
        Some(CallCount {
            client: client.to_owned(),
            method: it.label("method")?.to_owned(),
            code: it.label("code")?.parse().ok()?,
            count: it.value as u64,
        })
    });
    counts.collect()
}

fn parse(page: &Page<'_>, metric: &str) -> Result<Vec<ApiSeries>, String> {
    let buckets = page.samples(&format!("{metric}_bucket"))?;
    if buckets.is_empty() {
        return Err("it has no histogram of requests".to_owned());
    }
    // Series that differ only in API version or dry run are added up.
    let (mut histograms, mut sums) =
        (BTreeMap::<ApiCall, BTreeMap<u64, u64>>::new(), BTreeMap::new());
    for sample in buckets.iter().filter(|it| has_a_latency(it)) {
        let edge: f64 =
            sample.label("le").and_then(|it| it.parse().ok()).ok_or("a bucket has no edge")?;
        // In milliseconds, so `+Inf` is the greatest.
        *histograms
            .entry(call_of(sample))
            .or_default()
            .entry((edge * 1000.0).round() as u64)
            .or_default() += sample.value as u64;
    }
    for sample in page.samples(&format!("{metric}_sum"))? {
        *sums.entry(call_of(&sample)).or_default() += sample.value;
    }
    // Old releases give a call on one namespaced object the scope of its namespace, as a GET shows.
    let is_old = histograms.keys().any(|call| call.verb == "GET" && call.scope == "namespace");
    let series = histograms.into_iter().map(|(mut call, mut buckets)| {
        let seconds = sums.get(&call).copied();
        if is_old && call.verb == "DELETE" && call.scope == "namespace" {
            call.scope = "resource".to_owned();
        }
        let count = buckets.remove(&u64::MAX).ok_or("a histogram has no last bucket")?;
        Ok(ApiSeries { call, count, seconds, buckets: buckets.into_iter().collect() })
    });
    series.collect()
}

fn call_of(sample: &Sample<'_>) -> ApiCall {
    let [verb, group, resource, subresource, scope] =
        ["verb", "group", "resource", "subresource", "scope"]
            .map(|it| sample.label(it).unwrap_or_default().to_owned());
    ApiCall { verb, group, resource, subresource, scope }
}

/// A path such as /healthz has no resource.
fn has_a_latency(sample: &Sample<'_>) -> bool {
    let [verb, resource, subresource] =
        ["verb", "resource", "subresource"].map(|it| sample.label(it).unwrap_or_default());
    !resource.is_empty()
        && !OPEN_ENDED_VERBS.contains(&verb)
        && !OPEN_ENDED_SUBRESOURCES.contains(&subresource)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vec<ApiSeries>, String> {
        super::parse(&Page::parse(text)?, OWN_TIME)
    }

    #[test]
    fn versions_are_added_up_and_open_ended_calls_left_out() {
        let line = |resource, verb, version, edge, calls| {
            let labels = format!(
                r#"group="",resource="{resource}",scope="resource",subresource="",verb="{verb}""#
            );
            format!("{OWN_TIME}_bucket{{{labels},version=\"{version}\",le=\"{edge}\"}} {calls}\n")
        };
        let text = [
            line("pods", "GET", "v1", "0.05", "1e+06"),
            line("pods", "GET", "v1", "+Inf", "1.000002e+06"),
            line("pods", "GET", "v2", "0.05", "1"),
            line("pods", "GET", "v2", "+Inf", "1"),
            line("pods", "WATCH", "v1", "+Inf", "7"),
            line("", "GET", "", "+Inf", "7"),
        ];
        let series = parse(&text.concat()).unwrap();
        assert_eq!(series.len(), 1);
        assert_eq!(
            (series[0].count, series[0].buckets.as_slice()),
            (1_000_003, &[(50, 1_000_001)][..])
        );
    }

    #[test]
    fn a_page_without_the_metric_is_no_empty_result() {
        assert!(parse("up 1\n").is_err());
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_page_that_breaks_off_never_gives_other_counts(length in 0..400_usize) {
            let line = |edge| format!("{OWN_TIME}_bucket{{verb=\"GET\",resource=\"pods\",le=\"{edge}\"}} 7\n");
            let page = ["0.05", "1", "+Inf"].map(line).concat();
            for series in parse(&page[..length.min(page.len())]).unwrap_or_default() {
                proptest::prop_assert_eq!((series.count, series.buckets), (7, vec![(50, 7), (1000, 7)]));
            }
        }

        #[test]
        fn counts_are_read_by_their_code_in_either_notation(refused in 1..1_u64 << 40, other in 1..99_u64) {
            let page = |metric| format!(
                "{metric}{{code=\"429\",method=\"PUT\",resource=\"pods\",verb=\"PUT\"}} {:e}\n{metric}{{code=\"<error>\",method=\"PUT\"}} {other}\n",
                refused as f64
            );
            let text = page("apiserver_request_terminations_total") + &page("rest_client_requests_total");
            let text = Page::parse(&text).unwrap();
            proptest::prop_assert_eq!(turned_away(&text), [("PUT pods".to_owned(), refused)].into());
            proptest::prop_assert_eq!(Vec::from_iter(calls_of("c", &text).iter().map(|it| (it.code, it.count))), [(429, refused)]);
        }
    }
}
