//! The rules of branches and loops: what steps that run side by side cannot share.

use std::{collections::BTreeSet, time::Duration};

use super::Validator;
use crate::{
    base::{Problem, names::SERVING_THE_API},
    scenario::{Apply, Hpa, MOST_STEPS, Objects, Owner, Repeat, Scale, Step},
};

/// What a step needs to itself, or for `Calls`, needs to be there.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Replicas(String),
    Load(String),
    Group(String),
    Program(String),
    Calls,
    ApiOutage,
}

impl Claim {
    /// Why a step with this claim cannot run beside one of `others`, if it cannot.
    fn conflict(&self, others: &BTreeSet<Self>) -> Option<String> {
        const REMEDY: &str = "give that step `retryRefusals: true` if it takes the key, or move it";
        let rival = match self {
            Self::Calls => &Self::ApiOutage,
            Self::ApiOutage if others.contains(&Self::Calls) => &Self::Calls,
            _ => self,
        };
        Some(match others.get(rival)? {
            Self::Replicas(it) => format!(
                "a parallel branch sets the replicas of {it} too, so no pod could be matched to its request"
            ),
            Self::Load(it) => format!("a parallel branch sets the load of {it} too"),
            Self::Group(it) => format!("a parallel branch resizes {it} too"),
            Self::Program(it) => {
                format!("a parallel branch acts on {it} too: put all its steps in one branch")
            }
            Self::Calls => {
                format!("a parallel branch has a step that needs the API server: {REMEDY}")
            }
            Self::ApiOutage if *self == Self::Calls => format!(
                "a parallel branch takes away the API server that this step needs: {REMEDY}"
            ),
            Self::ApiOutage => {
                "a parallel branch takes the API away too: put both outages in one branch".into()
            }
        })
    }
}

#[derive(Default)]
pub(super) struct Flow {
    /// That of the innermost loop.
    pub(super) round: Option<u32>,
    /// How many `background` steps hold the current one.
    pub(super) backgrounds_entered: u32,
    /// The claims of the branch so far.
    own: BTreeSet<Claim>,
    /// For each `parallel` that holds the current step, the claims of its earlier branches.
    siblings: Vec<BTreeSet<Claim>>,
    /// The claims of the phase's background branches so far.
    background: BTreeSet<Claim>,
    /// Whether the phase has branches.
    is_branched: bool,
    steps_seen: u32,
}

fn has_branches(step: &Step) -> bool {
    matches!(step, Step::Parallel(_) | Step::Background(_))
        || matches!(step, Step::Repeat(repeat) if repeat.steps.iter().any(has_branches))
}

impl<'a> Validator<'a> {
    pub(super) fn phase_steps(&mut self, path: &[&str], phase: &str, steps: &'a [Step]) {
        let is_branched = steps.iter().any(has_branches);
        self.flow = Flow { is_branched, steps_seen: self.flow.steps_seen, ..Flow::default() };
        for (index, step) in steps.iter().enumerate() {
            self.inserted_at(phase, index);
            self.step_at(path, index, step);
        }
        self.inserted_at(phase, steps.len());
        if let Some(Step::Background(_)) = steps.last() {
            let message = "no step follows, so this would end at once: put it before the steps that it runs beside";
            self.refuse(&[path, &[&(steps.len() - 1).to_string()]].concat(), "background", message);
        }
    }

    fn sequence(&mut self, path: &[&str], steps: &'a [Step]) {
        for (index, step) in steps.iter().enumerate() {
            self.step_at(path, index, step);
        }
    }

    fn step_at(&mut self, path: &[&str], index: usize, step: &'a Step) {
        self.flow.steps_seen += 1;
        if self.flow.steps_seen <= MOST_STEPS {
            self.step(&[path, &[&index.to_string(), step.outline().key]].concat(), step);
        } else if self.flow.steps_seen == MOST_STEPS + 1 {
            let message = format!(
                "with its loops, the scenario has more than the limit of {MOST_STEPS} steps"
            );
            self.refuse(path, &index.to_string(), message);
        }
    }

    /// Checks one branch, and returns its claims.
    fn branch(&mut self, path: &[&str], steps: &'a [Step]) -> BTreeSet<Claim> {
        if steps.is_empty() {
            self.problems.push(Problem::under(path, "a branch needs at least one step"));
        }
        let outer = std::mem::take(&mut self.flow.own);
        self.sequence(path, steps);
        let claims = std::mem::replace(&mut self.flow.own, outer);
        self.flow.own.extend(claims.iter().cloned());
        claims
    }

    /// Branches share nothing that is tracked here, so they are checked one after the other.
    pub(super) fn parallel(&mut self, path: &[&str], branches: &'a [Vec<Step>]) {
        const MOST_BRANCHES: usize = 1000;
        if !(1..=MOST_BRANCHES).contains(&branches.len()) {
            return self.problems.push(Problem::under(
                path,
                format!("this takes from 1 to the limit of {MOST_BRANCHES} branches"),
            ));
        }
        self.flow.siblings.push(BTreeSet::new());
        for (index, steps) in branches.iter().enumerate() {
            let claims = self.branch(&[path, &[&index.to_string()]].concat(), steps);
            if let Some(earlier) = self.flow.siblings.last_mut() {
                earlier.extend(claims);
            }
        }
        self.flow.siblings.pop();
    }

    pub(super) fn background(&mut self, path: &[&str], steps: &'a [Step]) {
        self.flow.backgrounds_entered += 1;
        let claims = self.branch(path, steps);
        self.flow.backgrounds_entered -= 1;
        // The phase's end can come at any point of the branch.
        for claim in &claims {
            if let Claim::Replicas(workload) = claim
                && let Some(replicas) = self.replicas.get_mut(workload.as_str())
            {
                *replicas = None;
            }
        }
        self.flow.background.extend(claims);
    }

    pub(super) fn repeat(&mut self, path: &[&str], repeat: &'a Repeat) {
        let earlier_problems = self.problems.len();
        self.time(path, "for", repeat.lasting.unwrap_or_default());
        for (is_wrong, key, message) in [
            (repeat.steps.is_empty(), "steps", "a round needs at least one step".into()),
            (repeat.lasting == Some(Duration::ZERO), "for", "`for` must be more than zero".into()),
            (
                repeat.times > Some(MOST_STEPS),
                "times",
                format!("this is more than the limit of {MOST_STEPS} steps"),
            ),
            (
                repeat.times.is_none()
                    && repeat.lasting.is_none()
                    && self.flow.backgrounds_entered == 0,
                "times",
                "this would never end: add `times` or `for`, or put it in `background`".into(),
            ),
        ] {
            if is_wrong {
                self.refuse(path, key, message);
            }
        }
        for round in 0..repeat.rounds_known_ahead() {
            // Later rounds would only repeat a mistake.
            if self.problems.len() > earlier_problems || self.flow.steps_seen > MOST_STEPS {
                break;
            }
            self.round(
                &[path, &["steps"]].concat(),
                repeat.known_round(round).unwrap_or_default(),
                round,
            );
        }
    }

    pub(super) fn round(&mut self, path: &[&str], steps: &'a [Step], round: u32) {
        let (outer, earlier_problems) = (self.flow.round.replace(round), self.problems.len());
        self.sequence(path, steps);
        self.flow.round = outer;
        let found = self.problems.split_off(earlier_problems);
        self.problems.extend(found.into_iter().map(|it| it.in_round(round)));
    }

    pub(super) fn has_no_rival(&mut self, path: &[&str], step: &Step) {
        if !self.flow.is_branched {
            return;
        }
        let claims = self.claims_of(step);
        let rivals = || self.flow.siblings.iter().chain([&self.flow.background]);
        if let Some(message) =
            claims.iter().find_map(|claim| rivals().find_map(|it| claim.conflict(it)))
        {
            self.problems.push(Problem::under(path, message));
        }
        self.flow.own.extend(claims);
    }

    fn claims_of(&self, step: &Step) -> Vec<Claim> {
        let replicas =
            |workload: &str| Claim::Replicas(self.scenario.workload_named(workload).to_owned());
        let in_manifests = |apply: &Apply| {
            Vec::from_iter(
                (self.workloads_of)(apply, self.flow.round).iter().map(|it| replicas(it)),
            )
        };
        let outline = step.outline();
        let (mut claims, makes_calls) = match step {
            _ if outline.expected_refusal.is_some() => (Vec::new(), true),
            Step::Scale(Scale { workload, .. }) | Step::Hpa(Hpa { workload, .. }) => {
                (vec![replicas(workload)], true)
            }
            Step::Settle(settle) => (vec![replicas(&settle.workload)], false),
            Step::Load(load) => (vec![Claim::Load(load.workload.clone())], false),
            Step::Resize(resize) => (vec![Claim::Group(resize.group.clone())], true),
            Step::Apply(apply) => (in_manifests(apply), true),
            Step::Patch(patch) if patch.with["spec"]["replicas"].is_null() => (Vec::new(), true),
            Step::Patch(patch) => {
                (Vec::from_iter(named_workload(&patch.objects()).map(|it| replicas(&it))), true)
            }
            Step::Delete(delete) if let Some(apply) = delete.manifests() => {
                (in_manifests(&apply), true)
            }
            Step::Delete(delete) => {
                (Vec::from_iter(named_workload(&delete.objects()).map(|it| replicas(&it))), true)
            }
            Step::Wait(wait) => (Vec::new(), !wait.kind.is_empty()),
            Step::Rollout(_)
            | Step::Churn(_)
            | Step::Trouble(_)
            | Step::Drain(_)
            | Step::StopHeartbeats(_)
            | Step::MarkNotReady(_)
            | Step::Cordon(_)
            | Step::RemoveNodes(_)
            | Step::RestoreNodes(_) => (Vec::new(), true),
            Step::Start(name)
            | Step::Stop(name)
            | Step::Restart(name)
            | Step::Kill(name)
            | Step::Pause(name)
            | Step::Resume(name) => {
                if SERVING_THE_API.contains(&name.as_str()) {
                    (vec![Claim::ApiOutage], false)
                } else {
                    (
                        vec![Claim::Program(crate::scenario::program_in(name).0.to_owned())],
                        outline.program.is_some_and(|it| it.1.starts_it()),
                    )
                }
            }
            Step::Disturb(it) if it.restart_on_old.is_some() => {
                (vec![Claim::Program(it.target.clone())], true)
            }
            Step::Sleep(_)
            | Step::Disturb(_)
            | Step::Run(_)
            | Step::Parallel(_)
            | Step::Background(_)
            | Step::Repeat(_) => (Vec::new(), false),
        };
        if makes_calls && !outline.retries_refusals {
            claims.push(Claim::Calls);
        }
        claims
    }
}

/// The workload that `objects` names, if it is one with replicas.
fn named_workload(objects: &Objects) -> Option<String> {
    let kind = match objects.kind.to_lowercase().split('.').next()? {
        "deployment" | "deployments" | "deploy" => "deployment",
        "statefulset" | "statefulsets" | "sts" => "statefulset",
        "replicaset" | "replicasets" | "rs" => "replicaset",
        _ => return None,
    };
    let namespace = objects.namespace.as_deref().unwrap_or("default");
    Some(Owner { namespace, kind, name: objects.name.as_ref()? }.to_string())
}
