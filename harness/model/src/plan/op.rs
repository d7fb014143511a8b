//! Compiles each step into what it does, what it waits for, and what the checkers must know of it.

use std::{collections::BTreeSet, time::Duration};

use super::{Disruption, Effect, Loop, Place, Plan, Target, WaitCondition};
use crate::{
    base::wildcard,
    scenario::{
        Apply, Churn, Command, Deadlines, Delete, Disturb, Hpa, Load, Nodes, Owner, Pace, Patch,
        ProcessAction, Resize, Scale, Scenario, Settle, Step, Trouble, Until, Wait,
    },
};

#[derive(Debug, Clone)]
pub struct Op {
    pub place: Place,
    pub label: String,
    pub action: Action,
    pub target: Option<Target>,
    pub effect: Option<Effect>,
    pub pace: Pace,
    pub retries_refusals: bool,
    pub expected_refusal: Option<String>,
}

/// What the runner has to do. It matches on this with no wildcard.
#[derive(Debug, Clone)]
pub enum Action {
    /// The watches of the run show all that it waits for.
    Observe,
    /// The step has no copies to work on.
    Skip,
    Sleep(Duration),
    Scale(Scale),
    ChurnPods(Churn),
    Rollout(String),
    Load(Load),
    Hpa(Hpa),
    Apply(Apply),
    Patch(Patch),
    Delete(Delete),
    ChurnObjects(Churn),
    Watch(Wait),
    Disrupt(Nodes, Disruption),
    Resize(Resize),
    Trouble(Trouble),
    Signal(String, ProcessAction),
    Disturb(Disturb),
    Run(Command),
}

impl Op {
    /// That of a step which stands directly in its phase.
    pub(crate) fn of_step(scenario: &Scenario, phase: usize, index: usize) -> Option<Self> {
        let step = scenario.phases.get(phase)?.steps.get(index)?;
        if let Plan::Op(op) = compile(step, Place { phase, ..Place::default() }.at(index), scenario)
        {
            Some(*op)
        } else {
            None
        }
    }

    /// Sets the nodes that it acts on, once a selector has chosen them.
    pub fn choose_nodes(&mut self, chosen: BTreeSet<String>) {
        if let Some(Target { condition: WaitCondition::Empty(nodes), .. }) = &mut self.target {
            nodes.clone_from(&chosen);
        }
        if let Some(Effect::Disrupted { nodes, .. }) = &mut self.effect {
            *nodes = chosen;
        }
    }

    /// Whether `message` is the refusal that it expects.
    pub fn expects(&self, message: &str) -> bool {
        // A webhook that could not be called has refused nothing, though the message has its name.
        const UNREACHED: &str = "failed calling webhook";
        self.expected_refusal.as_ref().is_some_and(|text| {
            wildcard::is_inside(text, message)
                && (text.contains(UNREACHED) || !message.contains(UNREACHED))
        })
    }
}

pub(super) fn compile(step: &Step, place: Place, scenario: &Scenario) -> Plan {
    let outline = step.outline();
    let place = place.under(outline.key);
    let disrupt = |choice: &Nodes, disruption| {
        let nodes = if choice.selector.is_some() {
            BTreeSet::new()
        } else {
            choice.among(&scenario.nodes).into_iter().collect()
        };
        let condition =
            (disruption == Disruption::Drained).then(|| WaitCondition::Empty(nodes.clone()));
        (
            Action::Disrupt(choice.clone(), disruption),
            condition,
            Some(Effect::Disrupted { nodes, disruption }),
        )
    };
    let signal = |name: &String, action| {
        (
            Action::Signal(name.clone(), action),
            None,
            Some(Effect::Signalled { program: name.clone(), action }),
        )
    };
    let waiting = |action, condition| (action, Some(condition), None);

    let (action, condition, effect) = match step {
        Step::Parallel(branches) => {
            let branch = |(index, steps): (usize, &Vec<Step>)| {
                Plan::sequence(
                    steps,
                    &place.at(index).in_lane(format!("branch {}", index + 1)),
                    scenario,
                )
            };
            return Plan::Parallel(branches.iter().enumerate().map(branch).collect());
        }
        Step::Background(steps) => {
            let place = Place { is_background: true, ..place }.in_lane("background".into());
            return Plan::Background(Plan::sequence(steps, &place, scenario).into());
        }
        Step::Repeat(repeat) => {
            return Plan::Repeat(
                Loop { repeat: repeat.clone(), place: place.under("steps") }.into(),
            );
        }

        Step::Sleep(time) => (Action::Sleep(*time), None, None),
        Step::Run(command) => waiting(Action::Run(command.clone()), WaitCondition::Exited),

        Step::Scale(it) if Owner::has_replicas(&it.workload) => {
            waiting(Action::Scale(it.clone()), WaitCondition::Scaled(it.workload.clone(), it.to))
        }
        Step::Scale(it) => waiting(Action::Scale(it.clone()), WaitCondition::Written),
        Step::Rollout(it) => waiting(Action::Rollout(it.workload.clone()), WaitCondition::Written),
        Step::Churn(it) if it.kind.is_empty() => {
            waiting(Action::ChurnPods(it.clone()), WaitCondition::Renewed(it.workload.clone()))
        }
        Step::Churn(it) => waiting(Action::ChurnObjects(it.clone()), WaitCondition::Written),
        Step::Load(it) => {
            (Action::Load(it.clone()), None, Some(Effect::Loaded { workload: it.workload.clone() }))
        }
        Step::Hpa(it) => (Action::Hpa(it.clone()), None, None),
        Step::Settle(Settle { workload, at: Some(at), .. }) => {
            waiting(Action::Observe, WaitCondition::Ready(workload.clone(), *at))
        }
        Step::Settle(it) => waiting(Action::Observe, WaitCondition::Rested(it.workload.clone())),

        Step::Apply(Apply { copies: Some(0), .. })
        | Step::Delete(Delete { copies: Some(0), .. }) => (Action::Skip, None, None),
        Step::Apply(it) => waiting(Action::Apply(it.clone()), WaitCondition::Written),
        Step::Patch(it) => waiting(Action::Patch(it.clone()), WaitCondition::Written),
        Step::Delete(it) => waiting(Action::Delete(it.clone()), WaitCondition::Written),
        Step::Wait(it) => match (&it.workload, &it.group, it.ready.unwrap_or(0)) {
            (Some(workload), _, ready) => {
                waiting(Action::Observe, WaitCondition::Ready(workload.clone(), ready))
            }
            (None, Some(group), ready) => {
                waiting(Action::Observe, WaitCondition::Nodes(group.clone(), ready))
            }
            (None, None, _) => {
                let fewest = if it.until == Some(Until::GONE) { 0 } else { it.count.unwrap_or(1) };
                waiting(Action::Watch(it.clone()), WaitCondition::Watched(fewest))
            }
        },

        Step::StopHeartbeats(nodes) => disrupt(nodes, Disruption::Silenced),
        Step::MarkNotReady(nodes) => disrupt(nodes, Disruption::MarkedNotReady),
        Step::Cordon(nodes) => disrupt(nodes, Disruption::Cordoned),
        Step::Drain(drain) => disrupt(&drain.nodes(), Disruption::Drained),
        Step::RemoveNodes(nodes) => disrupt(nodes, Disruption::Removed),
        Step::RestoreNodes(nodes) => disrupt(nodes, Disruption::Restored),
        Step::Resize(it) => (
            Action::Resize(it.clone()),
            Some(WaitCondition::Nodes(it.group.clone(), it.to)),
            Some(Effect::Resized { group: it.group.clone() }),
        ),
        Step::Trouble(it) => {
            let effect = Effect::Troubled {
                group: it.group.clone(),
                reclaims_nodes: it.reclaim > Some(0),
                is_over: *it == Trouble::new(&it.group),
            };
            (Action::Trouble(it.clone()), None, Some(effect))
        }

        Step::Disturb(it) => (
            Action::Disturb(it.clone()),
            None,
            Some(Effect::Disturbed { target: it.target.clone() }),
        ),
        Step::Start(name) => signal(name, ProcessAction::Start),
        Step::Stop(name) => signal(name, ProcessAction::Stop),
        Step::Restart(name) => signal(name, ProcessAction::Restart),
        Step::Kill(name) => signal(name, ProcessAction::Kill),
        Step::Pause(name) => signal(name, ProcessAction::Pause),
        Step::Resume(name) => signal(name, ProcessAction::Resume),
    };
    // A step in the background that has no deadline may never be meant to end.
    let slack =
        scenario.slack.filter(|_| !place.is_background || outline.deadlines.within.is_some());
    let Deadlines { within, timeout } = outline.deadlines;
    let longer = slack.map(|it| it + within.or(timeout).unwrap_or_default());
    let target = condition.map(|condition| Target {
        condition: if outline.expected_refusal.is_some() {
            WaitCondition::Answered
        } else {
            condition
        },
        within: longer.or(within),
        timeout: longer.map(|it| it + Duration::from_secs(1)).or(timeout),
        rest: if let Step::Settle(settle) = step { Some(settle.hold) } else { None },
        hold: outline.hold,
        is_paced: outline.pace.rate.is_some(),
    });
    Plan::Op(Box::new(Op {
        place,
        label: scenario.label_of(step),
        action,
        target,
        effect,
        pace: outline.pace,
        retries_refusals: outline.retries_refusals
            || (scenario.slack.is_some() && outline.expected_refusal.is_none()),
        expected_refusal: outline.expected_refusal.cloned(),
    }))
}
