//! Upgrades the records of format version 1 as they are read.
//!
//! In version 1, one step ran at a time. Its events named it by its place in the scenario, or not
//! at all, and a scenario that grew was recorded whole again.

use serde::{Deserialize, de};
use serde_json::{Value, json};

use super::{Event, Moment, OpStart, Record, Scenario};
use crate::plan::{Op, OpId};

pub(super) struct FromVersion1 {
    scenario: Scenario,
    /// The latest step.
    op: OpId,
}

#[derive(Deserialize)]
struct StepStarted {
    phase: usize,
    step: usize,
}

impl FromVersion1 {
    pub(super) fn new(scenario: &Scenario) -> Self {
        Self { scenario: scenario.clone(), op: OpId(0) }
    }

    /// The records that one line stands for.
    pub(super) fn upgrade(&mut self, line: &[u8]) -> serde_json::Result<Vec<Record>> {
        #[derive(Deserialize)]
        struct Old {
            at: Moment,
            event: Value,
        }
        let Old { at, mut event } = serde_json::from_slice(line)?;
        let (op, is_under_way) = (self.op, event == "stepUnderWay");
        let events = match event.as_object_mut().and_then(|it| it.iter_mut().next()) {
            Some((name, fields)) => match name.as_str() {
                "stepStarted" => vec![self.start(serde_json::from_value(fields.take())?)?],
                "scenarioGrew" => self.grow(serde_json::from_value(fields.take())?),
                "stepEnded" => vec![Event::OpEnded {
                    op,
                    timed_out: Deserialize::deserialize(&fields.take()["timedOut"])?,
                }],
                "podDeleteRequested" | "objectRequested" | "objectWritten" | "objectSeen"
                    if fields.is_object() =>
                {
                    fields["op"] = json!(op);
                    vec![serde_json::from_value(event)?]
                }
                _ => vec![serde_json::from_value(event)?],
            },
            None if is_under_way => vec![Event::OpUnderWay { op }],
            None => vec![serde_json::from_value(event)?],
        };
        Ok(events.into_iter().map(|event| Record { at, event }).collect())
    }

    fn start(&mut self, StepStarted { phase, step }: StepStarted) -> serde_json::Result<Event> {
        self.op.0 += 1;
        let op = Op::of_step(&self.scenario, phase, step)
            .ok_or_else(|| de::Error::custom("the scenario has no such step"))?;
        Ok(Event::OpStarted(OpStart::of(self.op, &op).into()))
    }

    fn grow(&mut self, grown: Scenario) -> Vec<Event> {
        let phases = grown
            .phases
            .iter()
            .skip(self.scenario.phases.len())
            .map(|it| Event::PhaseAdded(it.clone().into()));
        let expectations = grown
            .expect
            .iter()
            .skip(self.scenario.expect.len())
            .map(|it| Event::ExpectationAdded(it.clone().into()));
        let events = phases.chain(expectations).collect();
        self.scenario = grown;
        events
    }
}
