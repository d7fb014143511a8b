//! Hides secrets in the free text of a history, without changing how the history is evaluated.

use std::{borrow::Cow, sync::Arc};

use super::{Event, Header, Record, ScrapeOutcome, logs::redact_line};
use crate::{
    base::{Labels, Redactor},
    scenario::AllowedLog,
};

/// Redacts the lines of one history, in their order.
pub struct HistoryRedactor {
    redactor: Redactor,
    allowed_logs: Vec<AllowedLog>,
}

impl HistoryRedactor {
    pub fn new(redactor: Redactor, header: &Header) -> Self {
        Self { redactor, allowed_logs: header.scenario.allow_logs.clone() }
    }

    pub fn redact_header(&self, header: &mut Header) {
        header.scenario.redact_texts(&self.redactor);
    }

    /// The match has no wildcard, so each new event has to declare its free text here.
    pub fn redact_record(&mut self, record: &mut Record) {
        let redactor = &self.redactor;
        let redact = |text: &mut String| redactor.redact_in_place(text);
        let redact_labels = |labels: &mut Labels| {
            labels.values_mut().for_each(|value| redactor.redact_identifier(value))
        };
        match &mut record.event {
            Event::ClusterStarted(facts) => {
                facts
                    .components
                    .iter_mut()
                    .flat_map(|component| &mut component.flags)
                    .for_each(redact);
                self.allowed_logs.extend(facts.allowed_logs.iter().cloned());
            }
            Event::PhaseAdded(phase) => phase.redact_texts(redactor),
            Event::OpStarted(start) => redact(&mut start.label),
            Event::CommandEnded { outcome, .. } => redact_lines(&mut outcome.last_lines, redactor),
            Event::PodSeen(pod) if pod.unschedulable.is_some() || !pod.labels.is_empty() => {
                let pod = Arc::make_mut(pod);
                pod.unschedulable.iter_mut().for_each(redact);
                redact_labels(&mut pod.labels);
            }
            Event::SpecSeen { spec, .. } => {
                spec.iter_mut().for_each(|spec| redact_labels(&mut spec.labels))
            }
            Event::NodeSeen(node) => redact_labels(&mut node.labels),
            Event::ServiceChanged(service) => {
                if let super::Routing::Selects(labels) = &mut service.change {
                    redact_labels(labels);
                }
            }
            Event::ObjectSeen(observation) => {
                redact(&mut observation.shown);
                redact_labels(&mut observation.labels);
            }
            Event::ObjectMeasured(object) => {
                object.states.values_mut().for_each(|state| redact(&mut state.shown));
                redact_labels(&mut object.labels);
            }
            Event::Scraped(scrape) => match &mut scrape.outcome {
                ScrapeOutcome::Read { changed, gone, absence, .. } => {
                    changed
                        .iter_mut()
                        .map(|series| &mut series.labels)
                        .chain(gone)
                        .for_each(redact_labels);
                    absence.iter_mut().for_each(redact);
                }
                ScrapeOutcome::Failed(reason) => redact(reason),
                ScrapeOutcome::Ended | ScrapeOutcome::Away => {}
            },
            Event::LogRead(reading) => {
                for line in reading.errors.iter_mut().chain(&mut reading.unread) {
                    line.text =
                        redact_line(&line.text, &reading.component, &self.allowed_logs, redactor);
                }
                reading.problem.iter_mut().for_each(redact);
            }
            Event::AuditRead { calls, problem, .. } => {
                calls.iter_mut().flat_map(|call| &mut call.path).chain(problem).for_each(redact)
            }
            Event::ObjectCounted { facts, .. } => {
                let fields = facts.iter_mut().filter(|(path, _)| path.starts_with('.'));
                fields.for_each(|(_, value)| redactor.redact_identifier(value));
            }
            Event::EndStateRead { restless, problem } => {
                restless.values_mut().chain(problem).for_each(redact)
            }
            Event::Asserted { name, message, .. } => [name, message].into_iter().for_each(redact),
            Event::RequestDenied { request, reason, .. } => {
                [request, reason].into_iter().for_each(redact)
            }
            Event::Warned { reason, message, .. } => {
                redactor.redact_identifier(reason);
                redact(message);
            }
            Event::ProcessDied { status: text, last_lines, .. }
            | Event::ProcessFailed { reason: text, last_lines, .. }
            | Event::ProcessStopped { status: text, last_lines, .. } => {
                redact(text);
                redact_lines(last_lines, redactor);
            }
            Event::CallsRetried { last_refusal: text, .. }
            | Event::ObjectRefused { message: text, .. }
            | Event::Obstacle { message: text, .. }
            | Event::WebhookMissed { detail: text, .. }
            | Event::Skipped(text)
            | Event::ProcessRestarting { cause: text, .. }
            | Event::ProcessUntouched { reason: text, .. }
            | Event::NoGroupFits { reason: text, .. }
            | Event::ApiScrapeFailed { reason: text, .. }
            | Event::MeasureDoubted { reason: text, .. } => redact(text),
            Event::RuleCounted { problem: text, .. } | Event::RunEnded { stopped_by: text, .. } => {
                text.iter_mut().for_each(redact)
            }
            // These hold only names and numbers.
            Event::ExpectationAdded(_)
            | Event::PhaseStarted { .. }
            | Event::PhaseEnded { .. }
            | Event::OpUnderWay { .. }
            | Event::OpCutShort { .. }
            | Event::OpEnded { .. }
            | Event::ScaleRequested { .. }
            | Event::NamespaceSeen { .. }
            | Event::PodSeen(_)
            | Event::PodGone { .. }
            | Event::PodDeleteRequested { .. }
            | Event::ObjectRequested { .. }
            | Event::ObjectWritten { .. }
            | Event::AwaitingPods { .. }
            | Event::GaveUp(_)
            | Event::ProcessStarted { .. }
            | Event::FailedOver(_)
            | Event::ProcessUsed { .. }
            | Event::ResourcesListed(_)
            | Event::KindsListed(_)
            | Event::LogAllowed(_)
            | Event::Watching(_)
            | Event::NodeGone { .. }
            | Event::CloudAnswered(_)
            | Event::HpaSeen(_)
            | Event::HpaGone { .. }
            | Event::HpaRead(_)
            | Event::Gap { .. }
            | Event::ApiScraped { .. }
            | Event::ApiOverloaded { .. }
            | Event::CallsCounted { .. }
            | Event::Measuring { .. }
            | Event::MeasuredObjectGone { .. }
            | Event::ScrapingWithCredentials { .. }
            | Event::QueuesScraped { .. }
            | Event::WebhooksTimed { .. }
            | Event::Disturbed { .. }
            | Event::Proxied { .. }
            | Event::MachineSampled(_) => {}
        }
    }
}

/// A secret can span several lines.
fn redact_lines(lines: &mut Vec<String>, redactor: &Redactor) {
    if let Cow::Owned(text) = redactor.redact(&lines.join("\n")) {
        *lines = text.split('\n').map(str::to_owned).collect();
    }
}
