//! Checks on a client's calls, as the audit log has them.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use super::{Check, samples};
use crate::{
    base::{GroupResource, plural, units::duration::rounded, unknown_name},
    history::{AuditedCall, Event},
    measure::{Measurements, Sample, Window},
    scenario::{Expectation, Statistic, Traffic},
};

/// The chosen calls, and why there may have been more.
///
/// Watches are renewed and Leases held even at rest. Unless `with_background` is set, they count
/// only where the expectation names them.
fn calls<'h>(
    measured: &Measurements<'h>,
    expectation: &Expectation,
    window: &Window,
    with_background: bool,
) -> (Vec<&'h AuditedCall>, Option<String>) {
    let Expectation { component, verb, resource, .. } = expectation;
    let is_client = |name: &String| {
        component
            .as_ref()
            .map_or_else(|| measured.scenario.processes.contains_key(name), |only| only == name)
    };
    let (mut theirs, mut doubt, mut is_read) = (Vec::new(), None, false);
    for event in measured.events() {
        match (event, resource) {
            (Event::AuditRead { period, calls, problem }, _) => {
                theirs.extend(calls.iter().filter(|call| is_client(&call.client)));
                doubt = doubt.or(problem
                    .as_ref()
                    .map(|problem| format!("the audit log could not be read: {problem}")));
                is_read |= *period == window.last;
            }
            (Event::ResourcesListed(known), Some(wanted))
                if !known.iter().any(|it| it.eq_ignore_ascii_case(wanted)) =>
            {
                doubt = doubt.or(Some(unknown_name(
                    "resource",
                    wanted,
                    known.iter().map(String::as_str),
                )));
            }
            _ => {}
        }
    }
    let doubt = doubt
        .or((!is_read || measured.is_cut_short(&window.time))
            .then(|| "the run ended before the audit log was read".to_owned()))
        .or(theirs
            .is_empty()
            .then(|| "no call in the whole run came with its identity".to_owned()));
    // A program asks the API server about the credentials of our own scrapes.
    let scraped = Vec::from_iter(measured.events().filter_map(|event| match event {
        Event::ScrapingWithCredentials { component } => Some(component),
        _ => None,
    }));
    let is_in_namespace =
        |call: &&AuditedCall| expectation.namespace.as_ref().is_none_or(|it| *it == call.namespace);
    let doubt = doubt.or(super::unknown_namespace(measured, expectation).map(str::to_owned));
    let booted = measured.booted();
    theirs.retain(|call| {
        let has_verb = match verb {
            Some(verb) => verb.eq_ignore_ascii_case(&call.verb),
            None => with_background || call.verb != "WATCH",
        };
        let has_resource = match resource {
            Some(_) => expectation.covers_resource(&call.group, &call.resource),
            None => {
                let resource = GroupResource::new(&call.resource, &call.group);
                let is_for_scrape = resource.is_review() && scraped.contains(&&call.client);
                !is_for_scrape && (with_background || !resource.is_lease())
            }
        };
        has_verb
            && has_resource
            && is_in_namespace(call)
            && window.time.contains(&call.at)
            && Some(call.at) >= booted
    });
    (theirs, doubt)
}

/// The resource without its subresource.
fn parent(call: &AuditedCall) -> &str {
    call.resource.split('/').next().unwrap_or_default()
}

pub(super) fn count(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    counted: Traffic,
    limit: u64,
) -> Check {
    let (calls, doubt) = calls(measured, expectation, window, counted == Traffic::Errors);
    let mut groups: BTreeMap<String, u64> = BTreeMap::new();
    for call in &calls {
        let AuditedCall { client, verb, code, .. } = call;
        let resource = call.path.as_ref().unwrap_or(&call.resource);
        let is_write = !["GET", "LIST", "WATCH"].contains(&verb.as_str());
        let group = match (counted, &call.object) {
            (Traffic::Calls, _) => format!("{client}: {verb} {resource}"),
            (Traffic::Writes, _) if is_write => format!("{client}: {verb} {resource}"),
            // A client finds out what the cluster has by asking for it.
            (Traffic::Errors, _) if *code >= 400 && !resource.is_empty() => {
                format!("{client}: {verb} {resource} answered {code}")
            }
            (Traffic::WritesPerObject, Some(object)) if is_write => {
                let dot = if call.group.is_empty() { "" } else { "." };
                format!("{}{dot}{} {object}", parent(call), call.group)
            }
            _ => continue,
        };
        *groups.entry(group).or_default() += 1;
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|&(_, count)| Reverse(count));
    let (total, of) = (groups.iter().map(|(_, count)| count).sum(), plural(calls.len(), "call"));
    let (value, figure, basis) = match counted {
        Traffic::Calls => (total, plural(total, "call"), String::new()),
        Traffic::Writes => (total, plural(total, "write"), format!(", of {of}")),
        Traffic::Errors => (total, plural(total, "error"), format!(", of {of}")),
        Traffic::WritesPerObject => {
            let most = groups.first().map_or(0, |&(_, count)| count);
            let basis =
                format!(", {} to {}", plural(total, "write"), plural(groups.len(), "object"));
            groups.retain(|&(_, count)| !expectation.that.comparison.holds(count, limit));
            (most, format!("at most {most}"), basis)
        }
    };
    let verdict = expectation.that.comparison.judge(
        value,
        if doubt.is_some() { u64::MAX } else { value },
        limit,
    );
    let message = format!("{figure}, limit {}{basis}", expectation.that.limit_text());
    Check {
        value: Some(value as f64),
        limit: Some(limit as f64),
        samples: Some(calls.len() as u64),
        ..Check::new(expectation, verdict, message)
    }
    .doubted(doubt.as_deref())
    .quoting(groups.into_iter().map(|(group, count)| format!("{count} × {group}")))
}

pub(super) fn latency(
    measured: &Measurements<'_>,
    expectation: &Expectation,
    window: &Window,
    (statistic, limit): (Statistic, Duration),
) -> Check {
    let (calls, doubt) = calls(measured, expectation, window, false);
    let time = |call: &AuditedCall| Duration::from_micros(call.micros);
    let samples = Vec::from_iter(
        calls
            .into_iter()
            .map(|call| (Sample { best: time(call), seen: time(call), worst: time(call) }, call)),
    );
    // A rare call has no percentile. It passes if every call met the limit.
    let comparison = expectation.that.comparison;
    let all_met = comparison.is_ceiling()
        && samples.iter().all(|(sample, _)| comparison.holds(sample.seen, limit));
    let is_rare = (1..statistic.samples_needed()).contains(&(samples.len() as u64));
    let (bar, counted) = (
        (if is_rare && all_met { Statistic::MAX } else { statistic }, limit),
        plural(samples.len(), "call"),
    );
    let describe = |(sample, call): &(Sample, &AuditedCall)| {
        format!(
            "{} {} {}: {}",
            call.verb,
            call.resource,
            call.object.as_deref().unwrap_or_default(),
            rounded(sample.seen)
        )
    };
    samples::judge(expectation, samples, bar, &counted, describe).doubted(doubt.as_deref())
}
