//! A phase as the interpreter takes it: a tree of operations.

mod effect;
mod op;
mod target;

pub use effect::{Disruption, Effect};
pub use op::{Action, Op};
use serde::{Deserialize, Serialize};
pub use target::{Target, WaitCondition};

use crate::{
    base::{Invalid, digest},
    scenario::{Phase, Repeat, Scenario, Step},
};

#[derive(Debug, Clone)]
pub enum Plan {
    Op(Box<Op>),
    Sequence(Vec<Plan>),
    Parallel(Vec<Plan>),
    /// It runs until the rest of the phase has ended.
    Background(Box<Plan>),
    /// Its rounds are compiled one at a time, since there may be any number.
    Repeat(Box<Loop>),
}

/// Names one operation in a run's history. Operations are numbered as they begin.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct OpId(pub u32);

/// Where an operation stands in its scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Place {
    pub phase: usize,
    /// The indices of the steps and branches that lead to it. All rounds of a loop have the same.
    pub path: Vec<usize>,
    /// The round of each loop that holds it, the outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<u32>,
    /// The branches that hold it, such as `branch 2`, the outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lane: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_background: bool,
    /// The keys and indices that lead to it in the scenario's file.
    #[serde(skip)]
    pub keys: Vec<String>,
    /// For each of `rounds`, how many its loop promises: 0 unless `times` alone ends it.
    #[serde(skip)]
    pub(crate) promised: Vec<u32>,
}

impl Place {
    fn at(&self, index: usize) -> Self {
        let mut place = self.under(&index.to_string());
        place.path.push(index);
        place
    }

    fn under(&self, key: &str) -> Self {
        let mut place = self.clone();
        place.keys.push(key.to_owned());
        place
    }

    fn in_lane(mut self, lane: String) -> Self {
        self.lane.push(lane);
        self
    }

    pub fn round(&self) -> Option<u32> {
        self.rounds.last().copied()
    }

    /// A seed that no other operation has, and that does not depend on the order of the branches.
    pub fn seed(&self, of_run: u64) -> u64 {
        digest(of_run, &format!("{} {:?} {:?}", self.phase, self.path, self.rounds))
    }

    /// Such as `storm: drain east-1 (branch 2, round 1)`.
    pub fn title(&self, phase: &str, label: &str) -> String {
        let rounds = self.rounds.iter().map(|round| format!("round {round}"));
        match Vec::from_iter(self.lane.iter().cloned().chain(rounds)).join(", ") {
            notes if notes.is_empty() => format!("{phase}: {label}"),
            notes => format!("{phase}: {label} ({notes})"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Loop {
    pub repeat: Repeat,
    place: Place,
}

impl Loop {
    /// A round that was not known ahead can turn out to be invalid.
    pub fn round(&self, round: u32, scenario: &Scenario) -> Result<Plan, Invalid> {
        let steps = scenario.round(&self.repeat, round, &self.place.keys)?;
        Ok(self.compile(round, &steps, scenario))
    }

    fn compile(&self, round: u32, steps: &[Step], scenario: &Scenario) -> Plan {
        let mut place = self.place.clone();
        place.rounds.push(round);
        place
            .promised
            .push(self.repeat.times.filter(|_| self.repeat.lasting.is_none()).unwrap_or(0));
        Plan::sequence(steps, &place, scenario)
    }
}

impl Plan {
    /// `index` is the phase's number in the run.
    pub fn of_phase(phase: &Phase, index: usize, scenario: &Scenario) -> Self {
        let keys = ["phases".to_owned(), index.to_string(), "steps".to_owned()].into();
        let place = Place { phase: index, keys, ..Place::default() };
        let compile = |index, step: &Step| op::compile(step, place.at(index), scenario);
        // An inserted step is numbered after the phase's own, whose seeds and lines go by their numbers.
        let inserted =
            (phase.steps.len()..).zip(scenario.insert.iter().filter(|it| it.phase == phase.name));
        let mut plans = Vec::from_iter(
            inserted.map(|(index, it)| (it.after, compile(index, &it.disturb.clone().into()))),
        );
        plans.extend(phase.steps.iter().enumerate().map(|(index, it)| (index, compile(index, it))));
        plans.sort_by_key(|it| it.0);
        Self::Sequence(plans.into_iter().map(|it| it.1).collect())
    }

    fn sequence(steps: &[Step], place: &Place, scenario: &Scenario) -> Self {
        Self::Sequence(
            steps
                .iter()
                .enumerate()
                .map(|(index, it)| op::compile(it, place.at(index), scenario))
                .collect(),
        )
    }

    /// Visits its operations, with the rounds that are known ahead and differ from each other.
    pub fn for_each_op(&self, scenario: &Scenario, visit: &mut dyn FnMut(&Op)) {
        match self {
            Self::Op(op) => visit(op),
            Self::Sequence(plans) | Self::Parallel(plans) => {
                plans.iter().for_each(|it| it.for_each_op(scenario, visit))
            }
            Self::Background(plan) => plan.for_each_op(scenario, visit),
            Self::Repeat(it) => {
                for (round, steps) in (0..).zip(it.repeat.distinct_rounds()) {
                    it.compile(round, steps, scenario).for_each_op(scenario, visit);
                }
            }
        }
    }
}

/// Visits the operations of all phases, as far as they are known before the run.
pub fn for_each_op(scenario: &Scenario, mut visit: impl FnMut(&Op)) {
    for (index, phase) in scenario.phases.iter().enumerate() {
        Plan::of_phase(phase, index, scenario).for_each_op(scenario, &mut visit);
    }
}
