//! The machine's load and each client's calls, cut down to a window.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Measurements, Window};
use crate::history::{Event, MachineSample, Moment, Period};

const TOO_MANY_REQUESTS: u16 = 429;

impl<'h> Measurements<'h> {
    /// Each sample, with the time that it covers.
    pub(crate) fn machine(
        &self,
    ) -> impl Iterator<Item = (Range<Moment>, &'h MachineSample)> + use<'h> {
        self.history.records.iter().filter_map(|record| match &record.event {
            Event::MachineSampled(sample) => {
                Some((record.at.minus(Duration::from_millis(sample.millis))..record.at, sample))
            }
            _ => None,
        })
    }

    /// How many of each kind of call the API server turned away in `window`, for lack of room.
    pub(crate) fn turned_away(&self, window: &Window) -> BTreeMap<&'h str, u64> {
        let readings = self.events().filter_map(|event| match event {
            Event::ApiOverloaded { period, calls } => {
                Some(calls.iter().map(|(call, count)| (*period, call.as_str(), *count)))
            }
            _ => None,
        });
        rises(readings.flatten(), window)
    }

    /// The busiest client comes first.
    pub(crate) fn clients(&self, window: &Window) -> Vec<ClientCalls> {
        let readings =
            self.events().filter_map(|event| match event {
                Event::CallsCounted { period, counts } => Some(counts.iter().map(|it| {
                    (*period, (it.client.as_str(), it.method.as_str(), it.code), it.count)
                })),
                _ => None,
            });
        let mut counts = rises(readings.flatten(), window);
        for event in self.events() {
            let Event::AuditRead { period, calls, .. } = event else { continue };
            let is_wanted =
                |client| window.covers(*period) && self.scenario.processes.contains_key(client);
            for call in calls.iter().filter(|call| is_wanted(&call.client)) {
                let method = if ["LIST", "WATCH"].contains(&call.verb.as_str()) {
                    "GET"
                } else {
                    &call.verb
                };
                *counts.entry((&call.client, method, call.code)).or_default() += 1;
            }
        }
        let mut clients: BTreeMap<&str, ClientCalls> = BTreeMap::new();
        for ((client, method, code), count) in counts {
            let new = || ClientCalls {
                client: client.to_owned(),
                calls: BTreeMap::new(),
                errors: 0,
                throttled: 0,
            };
            let client = clients.entry(client).or_insert_with(new);
            *client.calls.entry(method.to_owned()).or_default() += count;
            client.errors += if code >= 400 { count } else { 0 };
            client.throttled += if code == TOO_MANY_REQUESTS { count } else { 0 };
        }
        let mut clients = Vec::from_iter(clients.into_values());
        clients.sort_by_key(|it| std::cmp::Reverse(it.calls.values().sum::<u64>()));
        clients
    }
}

/// By how much counters rose in `window`. One that went down was started again.
pub(super) fn rises<K: Ord + Copy>(
    readings: impl Iterator<Item = (Period, K, u64)>,
    window: &Window,
) -> BTreeMap<K, u64> {
    let (mut latest, mut rises) = (BTreeMap::new(), BTreeMap::new());
    for (period, key, count) in readings {
        let rise = count.checked_sub(latest.insert(key, count).unwrap_or(0)).unwrap_or(count);
        if rise > 0 && window.covers(period) {
            *rises.entry(key).or_default() += rise;
        }
    }
    rises
}

impl Measurements<'_> {
    /// Over the whole run. A process under test has peaks that fall between the machine's samples.
    pub(crate) fn process_usage(&self) -> Vec<ProcessUsage> {
        let mut all = usage_by_process(self.machine().map(|(_, sample)| sample));
        for event in self.events() {
            if let Event::ProcessUsed { name, usage: Some(usage), .. } = event
                && let Some(process) = all.iter_mut().find(|it| it.name == *name)
            {
                process.peak_bytes = process.peak_bytes.max(usage.peak_bytes);
            }
        }
        all
    }
}

/// The process with the most CPU time comes first.
pub(crate) fn usage_by_process<'h>(
    samples: impl Iterator<Item = &'h MachineSample>,
) -> Vec<ProcessUsage> {
    let mut totals: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for process in samples.flat_map(|sample| &sample.processes) {
        let (millis, bytes) = totals.entry(&process.name).or_default();
        (*millis, *bytes) = (millis.saturating_add(process.cpu_millis), process.bytes.max(*bytes));
    }
    let usage = |(name, (millis, peak_bytes)): (&str, (u64, u64))| ProcessUsage {
        name: name.to_owned(),
        cpu_seconds: millis as f64 / 1000.0,
        peak_bytes,
    };
    let mut all = Vec::from_iter(totals.into_iter().map(usage));
    all.sort_by(|a, b| b.cpu_seconds.total_cmp(&a.cpu_seconds));
    all
}

/// The calls of one client.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClientCalls {
    /// A component, a process, or one of kubegale's own clients.
    pub client: String,
    /// By HTTP method, so lists and watches count as `GET`.
    pub calls: BTreeMap<String, u64>,
    /// How many were answered with 400 or above.
    pub errors: u64,
    /// How many of those were answered with 429.
    pub throttled: u64,
}

/// What one process used, from a sample each second.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProcessUsage {
    /// A component, a process, or `kubegale` itself with its fakes.
    pub name: String,
    /// User and system time.
    pub cpu_seconds: f64,
    /// The most resident memory in any sample.
    pub peak_bytes: u64,
}
