//! Decides each next run of an exploration, and what the runs so far have shown.

use std::time::Duration;

use serde_json::Value;

use super::{
    Attempt, Bug, Outcome, SearchReport, Trial, fit::mean, plans, reference::Reference,
    restarts::is_restart_record, symptoms::Symptoms,
};
use crate::{
    base::{Verdict, plural, units::duration::rounded},
    history::census::{Difference, is_count},
    judge::{Check, END_STATE, MISSED},
    scenario::{Disturbance, EndState, Extension, Mishap, Owner, Scenario, Step},
};

/// All but the last rest for long, and so show where the cluster settles.
const REFERENCES: usize = 3;
/// The garbage collector learns of a new kind within 30 s.
const LONG_REST: Duration = Duration::from_secs(32);
/// A Lease lasts 15 s by default, and a controller can back off for about as long.
const PATIENCE: Duration = Duration::from_secs(30);
/// How often a plan is run before it is left undecided.
const TRIES: usize = 3;
const MOST_AWAITED: usize = 50;
/// A mended release may change other fields too, so a finding's file asks for few.
const MOST_IN_A_FILE: usize = 2;

/// A run that is due.
pub struct Next {
    pub scenario: Scenario,
    pub title: String,
    /// Whether it begins a plan, and so may be left out when the budget is used up.
    pub is_optional: bool,
}

fn is_of_churn(it: &Difference) -> bool {
    [EndState::CREATED, EndState::DELETED].contains(&it.field.as_str())
}

/// How far the plan under way has got.
enum Stage {
    /// It ends as soon as the target rests.
    First { tries: usize },
    /// It waits for the facts that differed, so that a target that is only slow passes.
    Repeat { seen: Symptoms, failures: usize, tries: usize },
    /// The same file must pass with no disturbance.
    Control { seen: Symptoms, tries: usize },
}

pub struct Exploration {
    scenario: Scenario,
    target: String,
    references: Vec<Trial>,
    reference: Reference,
    /// What comes true only after the target has seemed to rest, as when it sleeps between two writes. Every run waits for it.
    late_facts: Vec<Difference>,
    /// The undisturbed runs that ended before a late fact that was not known yet.
    early_ends: usize,
    /// The undisturbed run that did not pass, which ends the search.
    unsound: Option<Trial>,
    plans: Vec<Attempt>,
    stage: Stage,
    /// Each with its plan, and the later plans that showed the same.
    findings: Vec<(Symptoms, Vec<usize>)>,
    notes: Vec<String>,
    doubts: Vec<String>,
}

impl Exploration {
    pub fn new(scenario: &Scenario, target: &str) -> Self {
        Self {
            scenario: scenario.clone(),
            target: target.to_owned(),
            references: Vec::new(),
            reference: Reference::default(),
            late_facts: Vec::new(),
            early_ends: 0,
            unsound: None,
            plans: Vec::new(),
            stage: Stage::First { tries: 0 },
            findings: Vec::new(),
            notes: Vec::new(),
            doubts: Vec::new(),
        }
    }

    fn current(&self) -> Option<usize> {
        self.plans.iter().position(|it| it.outcome == Outcome::Untried)
    }

    /// `facts` and the late facts must hold at its end.
    fn extension(&self, plan: Option<usize>, facts: &[Difference]) -> Extension {
        self.extension_with(plan, self.late_facts.iter().chain(facts))
    }

    fn extension_with<'f>(
        &self,
        plan: Option<usize>,
        facts: impl Iterator<Item = &'f Difference>,
    ) -> Extension {
        let end = facts.fold(EndState::new().at_rest(&self.target), |end, it| {
            let count = it.wanted.parse::<u64>().ok().filter(|_| is_count(&it.field));
            end.fact(
                &it.object,
                &it.field,
                count.map_or_else(|| it.wanted.clone().into(), Value::from),
            )
        });
        let slowest = self
            .references
            .iter()
            .flat_map(|it| it.report.phases.iter().take(self.scenario.phases.len()))
            .map(|it| it.seconds)
            .fold(0.0, f64::max);
        let mut extension =
            Extension::of(&self.scenario, self.scenario.file().unwrap_or_default().into());
        extension.insert = Vec::from_iter(plan.map(|it| self.plans[it].plan.clone()));
        extension.slack = Some(PATIENCE + Duration::from_secs(slowest as u64));
        extension.end_state = Some(end);
        extension
    }

    /// `None` when all is tried.
    pub fn next(&self) -> Option<Next> {
        let made = self.references.len();
        if made < REFERENCES && self.unsound.is_none() {
            let mut scenario = Extension { slack: None, ..self.extension(None, &[]) }
                .apply_to(self.scenario.clone());
            if made + 1 < REFERENCES {
                // In a phase of its own, it is in no window that an expectation names.
                scenario = scenario.phase("a long rest", [Step::Sleep(LONG_REST)]);
                let own = &self.scenario;
                scenario.expect.retain(|it| it.during.is_some() || !it.is_of_time_or_cost(own));
            }
            return Some(Next {
                scenario,
                title: match self.late_facts.first() {
                    Some(fact) => format!("again, since at first rest {fact}"),
                    None => format!("undisturbed run {} of {REFERENCES}", made + 1),
                },
                is_optional: true,
            });
        }
        let index = self.current()?;
        let what = &self.plans[index].plan.disturb;
        let (extension, title) = match &self.stage {
            Stage::First { .. } => {
                let done = self.plans[..index].iter().map(|it| it.seconds);
                let each = if index == 0 {
                    self.references[REFERENCES - 1].detail.seconds
                } else {
                    done.sum::<f64>() / index as f64
                };
                let left = plural(
                    (each * (self.plans.len() - index) as f64 / 60.0).ceil() as u64,
                    "minute",
                );
                (
                    self.extension(Some(index), &[]),
                    format!(
                        "plan {} of {}, about {left} to go: {what}",
                        index + 1,
                        self.plans.len()
                    ),
                )
            }
            Stage::Repeat { seen, .. } => (
                self.extension(Some(index), &seen.differences),
                format!("again, since {}", seen.lines()[0]),
            ),
            Stage::Control { seen, .. } => {
                (self.extension(None, &seen.differences), "the same with no disturbance".to_owned())
            }
        };
        let is_optional = matches!(self.stage, Stage::First { .. });
        Some(Next { scenario: extension.apply_to(self.scenario.clone()), title, is_optional })
    }

    /// The workload whose containers `plan` restarts, if the target `replaces` one.
    fn get_restarted_workload(&self, plan: &Attempt) -> Option<String> {
        let disturb = &plan.plan.disturb;
        let workload = self.scenario.processes.get(&self.target)?.workload();
        workload.filter(|_| disturb.crash_after.is_some() || disturb.restart_on_old.is_some())
    }

    fn symptoms(&self, plan: usize, trial: &Trial) -> Symptoms {
        let has_census = !trial.detail.census.is_empty();
        let mut differences =
            if has_census { self.reference.differences(&trial.detail.census) } else { Vec::new() };
        // A client that is not told the name that was made for its object can only make another.
        if let Ok(Disturbance::OnWrite(Mishap::LostAnswer, write)) =
            self.plans[plan].plan.disturb.disturbance()
            && write.verb == "POST"
            && write.name.ends_with('*')
        {
            differences.retain(|it| !is_of_churn(it) || Owner::of(&it.object).name != write.name);
        }
        if let Some(workload) = self.get_restarted_workload(&self.plans[plan]) {
            differences.retain(|difference| {
                !is_restart_record(difference, &workload, &trial.detail.census)
            });
        }
        differences.truncate(MOST_AWAITED);
        Symptoms { differences, checks: self.failed_checks(trial), run: trial.folder.clone() }
    }

    /// The facts that the search added to the end state are judged as differences instead.
    fn failed_checks(&self, trial: &Trial) -> Vec<(String, String)> {
        let has_own_facts = self
            .scenario
            .end_state
            .as_ref()
            .is_some_and(|end| !Difference::all(end, &trial.detail.census).is_empty());
        let failed =
            trial.report.checks.iter().filter(|it| {
                it.verdict == Verdict::Fail && (it.name != END_STATE || has_own_facts)
            });
        failed.map(|it| (it.name.clone(), it.message.clone())).collect()
    }

    /// Takes in the run that [`next`](Self::next) asked for. Returns whether its folder is worth keeping.
    pub fn record(&mut self, trial: Trial, seconds: f64) -> bool {
        let Some(index) = self.current() else { return self.record_reference(trial) };
        self.plans[index].seconds += seconds;
        let (mut now, what) =
            (self.symptoms(index, &trial), self.plans[index].plan.disturb.to_string());
        let has_missed = trial.report.checks.iter().any(|it| it.message == MISSED);
        let is_unsure =
            has_missed || (trial.report.verdict == Verdict::Inconclusive && now.keys().is_empty());
        let known = self.findings.iter().position(|(found, _)| {
            now.keys().is_subset(&found.keys()) || now.lines().first() == found.lines().first()
        });
        let mut is_kept = true;
        let outcome = match &mut self.stage {
            Stage::First { tries } | Stage::Repeat { tries, .. } | Stage::Control { tries, .. }
                if is_unsure =>
            {
                *tries += 1;
                if *tries < TRIES {
                    return false;
                }
                let cause = trial.checks_with(Verdict::Inconclusive).next().unwrap_or_default();
                self.doubts.push(format!("{what}: {cause}; see {}", trial.folder));
                Outcome::Undecided
            }
            Stage::First { .. } if now.keys().is_empty() => {
                is_kept = false;
                Outcome::Clean
            }
            Stage::First { .. } if let Some(known) = known => {
                self.findings[known].1.push(index);
                Outcome::Found
            }
            Stage::First { .. } => {
                self.stage = Stage::Repeat { seen: now, failures: 0, tries: 0 };
                return true;
            }
            Stage::Repeat { seen, failures, tries } => {
                let before = seen.keys();
                now.retain(|it| before.contains(it));
                if !now.keys().is_empty() {
                    (*seen, *failures) = (now, *failures + 1);
                    if *failures == 2 {
                        self.stage = Stage::Control { seen: seen.clone(), tries: 0 };
                    }
                    return true;
                }
                // What was seen twice gets a third chance.
                *tries += 1;
                if *failures > 0 && *tries == 1 {
                    return false;
                }
                self.notes.push(format!(
                    "{what}: {}, but that did not last or did not repeat; see {}",
                    seen.lines()[0],
                    seen.run
                ));
                Outcome::Dismissed
            }
            Stage::Control { seen, .. } => {
                let (first, anyway) = (seen.lines().swap_remove(0), now.keys());
                seen.retain(|it| !anyway.contains(it));
                let seen = seen.clone();
                if !trial.detail.census.is_empty() {
                    self.learn(&trial);
                }
                if seen.keys().is_empty() {
                    self.notes.push(format!(
                        "{what}: {first}, but so it is with no disturbance; see {}",
                        trial.folder
                    ));
                    self.doubts.extend(now.checks.first().map(|it| {
                        format!("`{}` fails with no disturbance too; see {}", it.0, trial.folder)
                    }));
                    Outcome::Dismissed
                } else {
                    self.findings.push((seen, vec![index]));
                    Outcome::Found
                }
            }
        };
        (self.plans[index].outcome, self.stage) = (outcome, Stage::First { tries: 0 });
        is_kept
    }

    /// Takes in an undisturbed run.
    fn learn(&mut self, trial: &Trial) {
        self.reference.learn(&trial.detail.census);
        let mut given_up = self.late_facts.extract_if(.., |it| !self.reference.is_stable(it));
        if let Some(Difference { object, field, .. }) = given_up.next() {
            let others = match given_up.count() {
                0 => String::new(),
                count => format!(", with {}", plural(count, "other fact")),
            };
            self.notes.push(format!(
                "`{field}` of {object} is not compared{others}, since an undisturbed run waited for it in vain"
            ));
        }
    }

    fn record_reference(&mut self, trial: Trial) -> bool {
        // Two runs can agree on a fact by chance, and then a third waits for it in vain.
        let lacks_only_late_facts = trial.report.verdict == Verdict::Fail
            && !self.late_facts.is_empty()
            && self.failed_checks(&trial).is_empty()
            && trial.checks_with(Verdict::Inconclusive).next().is_none();
        if trial.report.verdict != Verdict::Pass && !lacks_only_late_facts {
            self.unsound = Some(trial);
            return true;
        }
        if self.references.len() + 1 == REFERENCES && self.early_ends < TRIES {
            let is_awaited = |it: &Difference| {
                self.late_facts
                    .iter()
                    .any(|late| late.object == it.object && late.field == it.field)
            };
            let mut unmet = self.reference.differences(&trial.detail.census);
            unmet.retain(|it| !is_of_churn(it) && !is_awaited(it));
            if !unmet.is_empty() {
                self.late_facts.extend(unmet);
                self.early_ends += 1;
                return false;
            }
        }
        self.learn(&trial);
        self.references.push(trial);
        if self.references.len() == REFERENCES {
            let mut plans = plans::derive(&self.scenario, &self.target, &self.references);
            // A target that the scenario itself has stopped cannot be restarted.
            plans.retain(|it| {
                it.disturb.restart_on_old.is_none()
                    || self.scenario.clone().insert(it.clone()).validate().is_ok()
            });
            self.plans = plans
                .into_iter()
                .map(|plan| Attempt { plan, outcome: Outcome::Untried, seconds: 0.0 })
                .collect();
        }
        true
    }

    pub fn findings(&self) -> Vec<Bug> {
        let bugs = self.findings.iter().map(|(found, plans)| {
            let message = format!("{}: {}", self.plans[plans[0]].plan.disturb, found.lines()[0]);
            // A race can hit another copy of the object in each run.
            let strip = |it: &Difference| {
                (it.object.replace(|c: char| c.is_ascii_digit(), ""), it.field.clone())
            };
            let (first, all) =
                (found.differences.first().map(strip), found.differences.iter().enumerate());
            let facts =
                all.filter(|it| it.0 < MOST_IN_A_FILE || Some(strip(it.1)) == first).map(|it| it.1);
            let facts = self.late_facts.iter().take(MOST_IN_A_FILE).chain(facts);
            let extension = Extension {
                description: message.clone(),
                ..self.extension_with(Some(plans[0]), facts)
            };
            Bug { message, run: found.run.clone(), file: None, extension }
        });
        bugs.collect()
    }

    fn coverage(&self) -> Check {
        let name = "every plan is tried";
        if let Some(run) = &self.unsound {
            let message = format!("the scenario must first pass undisturbed; see {}", run.folder);
            return Check::inconclusive(name, message).quoting(run.grounds().into_iter());
        }
        let count = |outcome| self.plans.iter().filter(|it| it.outcome == outcome).count();
        let (all, untried) = (self.plans.len(), count(Outcome::Untried));
        let seconds: f64 = self.plans.iter().map(|it| it.seconds).sum();
        let mut message = format!("{} of {} tried", all - untried, plural(all, "plan"));
        // A plan that shows something is run several times, and says nothing of the others' cost.
        let clean = self.plans.iter().filter(|it| it.outcome == Outcome::Clean);
        if let clean @ [_, ..] = &Vec::from_iter(clean.map(|it| it.seconds))[..] {
            let each = rounded(Duration::from_secs_f64(mean(clean)));
            message += &format!(", in {each} for each that showed nothing");
        }
        match (all, untried, self.doubts.len()) {
            (0, ..) if self.references.len() < REFERENCES => {
                message = "the search ended during the undisturbed runs; if it ran out of time, raise `--budget`".into()
            }
            (0, ..) => {
                message = format!(
                    "there is none, since {} changed and saw nothing during the phases",
                    self.target
                )
            }
            (_, 0, 0) => {
                return Check {
                    seconds: Some(seconds),
                    ..Check::new(name, Verdict::Pass, message)
                };
            }
            (_, 0, doubts) => message += &format!("; but {doubts} could not be decided"),
            _ => message += "; if it ran out of time, raise `--budget` for the others",
        }
        Check {
            seconds: Some(seconds),
            ..Check::inconclusive(name, message).quoting(self.doubts.iter().cloned())
        }
    }

    /// `findings` are those of [`findings`](Self::findings), with their files.
    pub fn report(&self, findings: Vec<Bug>) -> SearchReport {
        let checks = findings.iter().zip(&self.findings).map(|(bug, (found, plans))| {
            let (mut lines, what) = (found.lines(), |plan: usize| &self.plans[plan].plan.disturb);
            let check = Check::new(what(plans[0]), Verdict::Fail, lines.remove(0));
            let others = plans[1..].iter().map(|it| format!("seen once too after: {}", what(*it)));
            let mut check = check.quoting(lines.into_iter()).quoting(others);
            check.evidence.push(format!("the run is {}", bug.run));
            check
                .evidence
                .extend(bug.file.iter().map(|it| format!("the scenario that fails on it is {it}")));
            check
        });
        let checks = checks.chain([self.coverage()]).collect();
        let left_out =
            self.scenario.expect.iter().filter(|it| it.is_of_time_or_cost(&self.scenario));
        let left_out = left_out.map(|it| format!("`{it}` is judged only in the undisturbed runs"));
        let unchecked = match (&self.stage, self.current()) {
            (Stage::Repeat { seen, .. } | Stage::Control { seen, .. }, Some(index)) => {
                Some(format!(
                    "{}: {}, which was still being checked; see {}",
                    self.plans[index].plan.disturb,
                    seen.lines()[0],
                    seen.run
                ))
            }
            _ => None,
        };
        let tried = self.plans.iter().filter(|plan| plan.outcome != Outcome::Untried);
        let restarted = Vec::from_iter(tried.filter_map(|plan| self.get_restarted_workload(plan)));
        let exemption = restarted.first().map(|workload| {
            format!(
                "`restartCount` and `lastState` of the pods of {workload} are not compared in the {} that restarted {}",
                plural(restarted.len(), "plan"),
                self.target
            )
        });
        let first = self.references.first().or(self.unsound.as_ref());
        SearchReport {
            notes: self
                .notes
                .iter()
                .cloned()
                .chain(unchecked)
                .chain(left_out)
                .chain(exemption)
                .collect(),
            findings,
            plans: self.plans.clone(),
            ..SearchReport::new(
                &self.scenario.name,
                format!("explore {}", self.target),
                checks,
                first,
            )
        }
    }
}
