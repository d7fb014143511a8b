//! Reads a scenario's file: sets its parameters, expands its expressions and unrolls its loops.

use std::{fmt, sync::Arc};

use serde::de;

use super::{
    Repeat, Scenario, Scope, Step,
    budget::{Budget, Resource},
    expression::{RANDOM, ROUND, names_in},
    params, validate,
};
use crate::base::{
    Invalid, Problem, decode, yaml,
    yaml::{Content, Node, Origin},
};

const MOST_PROBLEMS: usize = 20;
/// A scenario with no parameters may hold another tool's `${{ … }}` under these keys.
const FREE_TEXT: [&str; 4] = ["description", "cluster", "processes", "allowLogs"];

/// The file that a scenario was read from.
#[derive(Clone)]
pub(super) struct Source {
    text: Arc<str>,
    pub(super) tree: Arc<Node>,
    pub(super) settings: Vec<(String, String)>,
    seed: u64,
    pub(super) origin: Origin,
    pub(super) file: Option<String>,
}

/// Where a scenario came from is no part of what it means, so all of these are equal.
#[derive(Clone, Default)]
pub(super) struct ReadFrom(pub(super) Option<Source>);

impl PartialEq for ReadFrom {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for ReadFrom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadFrom").finish_non_exhaustive()
    }
}

impl Source {
    pub(super) fn parse(contents: &[u8], settings: Vec<(String, String)>) -> Result<Self, Invalid> {
        let text = decode(contents, yaml::LARGEST_FILE).map_err(|it| Invalid::new(vec![it]))?;
        let tree = Node::parse(&text)
            .map_err(|it| Invalid::new(vec![yaml::unless_template(&text, it)]).with_text(&text))?;
        Ok(Self {
            origin: Origin::of_document(&text, 1),
            text: text.into(),
            tree: tree.into(),
            settings,
            seed: 0,
            file: None,
        })
    }

    /// Gives each problem its line.
    pub(super) fn refusal(&self, mut problems: Vec<Problem>) -> Invalid {
        let may_have_more = problems.len() >= MOST_PROBLEMS;
        problems.truncate(MOST_PROBLEMS);
        for problem in &mut problems {
            problem.position = problem.position.or_else(|| self.tree.locate(&problem.path));
        }
        if may_have_more {
            let message =
                format!("there may be more mistakes, since only {MOST_PROBLEMS} are shown");
            problems.push(Problem::at(None, message));
        }
        Invalid::new(problems).with_text(&self.text).redact(&self.create_redactor())
    }

    pub(super) fn read(&self) -> Result<Scenario, Invalid> {
        let scenario = self.expand(Pass::Measure).map(drop).and_then(|()| self.expand(Pass::Build));
        scenario.map_err(|mut problems| {
            problems.sort_by_key(|problem| problem.position.map(|it| (it.line, it.column)));
            problems.dedup_by(|a, b| a.position.is_some() && a.position == b.position);
            self.refusal(problems)
        })
    }

    fn expand(&self, pass: Pass) -> Result<Scenario, Vec<Problem>> {
        // The version is checked first, since a newer one may have other keys.
        let version = self.tree.get("version").and_then(|it| it.read().ok());
        if let Some(problem) = version.and_then(validate::version) {
            return Err(vec![problem]);
        }
        let mut root = Node::clone(&self.tree);
        let budget = Budget::for_scenario();
        let params = params::resolve(
            &root.remove(&["params"]).unwrap_or_default(),
            &self.settings,
            self.seed,
            &budget.for_part(),
        )?;
        let reader = Reader {
            scope: Scope::new(&params, self.seed).with_budget(budget.for_part()),
            is_plain: params.is_empty(),
            budget,
            pass,
            counts_steps: true,
        };
        let mut problems = Vec::new();

        let mut steps = Vec::new();
        if let Content::Map(entries) = &mut root.content {
            for entry in entries {
                let reader = reader.below(&entry.key);
                if let ("phases", Content::List(phases)) =
                    (entry.key.as_str(), &mut entry.value.content)
                {
                    for (index, phase) in phases.iter_mut().enumerate() {
                        let written = take_steps(phase);
                        steps.push(
                            written.map(|it| {
                                reader.below(&index.to_string()).steps(&it, &mut problems)
                            }),
                        );
                    }
                }
                if let ("rules", Content::List(rules)) =
                    (entry.key.as_str(), &mut entry.value.content)
                {
                    rules.iter_mut().enumerate().for_each(|(index, it)| {
                        reader.below(&index.to_string()).rule(it, &mut problems)
                    });
                    continue;
                }
                let keeps_text = reader.is_plain && FREE_TEXT.contains(&entry.key.as_str());
                reader
                    .scope
                    .keeping_foreign_text(keeps_text)
                    .expand_node(&mut entry.value, &mut problems);
            }
        }
        // The expressions that were left unexpanded would be reported as wrong values.
        if reader.scope.is_exhausted() {
            return Err(problems);
        }
        match read_in_parts(root, &mut problems) {
            Some(mut scenario) if problems.is_empty() => {
                for (phase, steps) in scenario.phases.iter_mut().zip(steps) {
                    phase.steps.extend(steps.into_iter().flatten());
                }
                Ok(Scenario { params, source: ReadFrom(Some(self.clone())), ..scenario })
            }
            _ => Err(problems),
        }
    }
}

/// Empties the `steps` of a phase or a loop, and returns what they were.
fn take_steps(node: &mut Node) -> Option<Node> {
    let Content::Map(entries) = &mut node.content else { return None };
    entries.iter_mut().find(|it| it.key == "steps").map(|it| std::mem::take(&mut it.value))
}

/// serde stops at the first mistake, so the part that has it is left out, and the rest read again.
fn read_in_parts(mut root: Node, problems: &mut Vec<Problem>) -> Option<Scenario> {
    let mut has_lost_a_part = false;
    while problems.len() < MOST_PROBLEMS {
        let problem = match root.read() {
            Ok(scenario) => return Some(scenario),
            Err(problem) => problem,
        };
        let part = problem.path[..problem.path.len().min(2)].to_vec();
        if !(has_lost_a_part && problem.message.ends_with("` is missing") && part.len() < 2) {
            problems.push(problem);
        }
        root.remove(&part)?;
        has_lost_a_part = true;
    }
    None
}

/// A file is expanded twice, so that one over a limit is refused before the memory is allocated.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// Drops each step once it has been charged to the budget.
    Measure,
    Build,
}

#[derive(Clone)]
struct Reader {
    scope: Scope,
    /// Whether the scenario has no parameters, and this is outside any loop.
    is_plain: bool,
    /// That of the whole scenario. The scope has that of the current part.
    budget: Arc<Budget>,
    pass: Pass,
    /// False inside `times: 0`, whose steps are checked but never run.
    counts_steps: bool,
}

impl Reader {
    fn below(&self, key: &str) -> Self {
        Self { scope: self.scope.below(key), ..self.clone() }
    }

    /// A rule's delay and patch are expanded anew for each object.
    fn rule(&self, rule: &mut Node, problems: &mut Vec<Problem>) {
        let Content::Map(fields) = &mut rule.content else {
            return self.scope.expand_node(rule, problems);
        };
        for field in fields.iter_mut().filter(|it| !["after", "patch"].contains(&it.key.as_str())) {
            self.scope.below(&field.key).expand_node(&mut field.value, problems);
        }
    }

    fn steps(&self, list: &Node, problems: &mut Vec<Problem>) -> Vec<Step> {
        let Content::List(items) = &list.content else {
            return self.typed(list.clone(), problems).unwrap_or_default();
        };
        let steps = items
            .iter()
            .enumerate()
            .filter_map(|(index, it)| self.below(&index.to_string()).step(it, problems));
        steps.collect()
    }

    /// A branch is a step, or a list of steps.
    fn branch(&self, node: &Node, problems: &mut Vec<Problem>) -> Vec<Step> {
        match node.content {
            Content::Map(_) => Vec::from_iter(self.step(node, problems)),
            _ => self.steps(node, problems),
        }
    }

    fn step(&self, node: &Node, problems: &mut Vec<Problem>) -> Option<Step> {
        if self.budget.is_exhausted() {
            return None;
        }
        let charged = self.budget.charge(Resource::Steps, self.counts_steps.into());
        charged.map_err(|message| problems.push(Problem::at(node.position, message))).ok()?;
        let scope = self.scope.clone().with_budget(self.budget.for_part());
        let step = Self { scope, ..self.clone() }.expand_step(node, problems);
        step.filter(|_| self.pass == Pass::Build)
    }

    /// Charges the size of `node` as it is written. `None` if that exceeds the budget.
    fn charge_node(&self, node: &Node, problems: &mut Vec<Problem>) -> Option<()> {
        let charged = self.budget.charge_size(node.size());
        charged.map_err(|message| problems.push(Problem::at(node.position, message))).ok()
    }

    fn expand_step(&self, node: &Node, problems: &mut Vec<Problem>) -> Option<Step> {
        let [entry] = node.entries() else { return self.typed(node.clone(), problems) };
        let settings = &entry.value;
        match (entry.key.as_str(), &settings.content) {
            ("parallel", Content::List(branches)) => {
                let branches = branches.iter().enumerate();
                Some(Step::Parallel(
                    branches
                        .map(|(index, it)| self.below(&index.to_string()).branch(it, problems))
                        .collect(),
                ))
            }
            ("background", _) => Some(Step::Background(self.branch(settings, problems))),
            ("repeat", _) => self.repeat(settings.clone(), problems).map(Step::Repeat),
            (key, _) => self.action(key, node.clone(), problems),
        }
    }

    fn action(&self, key: &str, mut node: Node, problems: &mut Vec<Problem>) -> Option<Step> {
        self.charge_node(&node, problems)?;
        let earlier = problems.len();
        let Content::Map(entries) = &mut node.content else { return None };
        let settings = &mut entries.first_mut()?.value;
        if let Content::Map(fields) = &mut settings.content {
            for field in fields {
                // These see `copy`, and so are expanded as each copy is made.
                let is_for_copies = matches!(
                    (key, field.key.as_str()),
                    ("apply", "objects" | "values") | ("delete", "values")
                );
                if !is_for_copies || field.value.as_str().is_some() {
                    let scope = self
                        .scope
                        .below(&field.key)
                        .keeping_foreign_text(self.is_plain && field.key == "with");
                    scope.expand_node(&mut field.value, problems);
                }
            }
        } else {
            self.scope.expand_node(settings, problems);
        }
        if problems.len() > earlier {
            None
        } else {
            node.read().map_err(|it| problems.push(it)).ok()
        }
    }

    fn typed<T: de::DeserializeOwned>(
        &self,
        mut node: Node,
        problems: &mut Vec<Problem>,
    ) -> Option<T> {
        let earlier = problems.len();
        self.scope.expand_node(&mut node, problems);
        if problems.len() > earlier {
            None
        } else {
            node.read().map_err(|it| problems.push(it)).ok()
        }
    }

    fn repeat(&self, mut node: Node, problems: &mut Vec<Problem>) -> Option<Repeat> {
        let body = take_steps(&mut node).unwrap_or_default();
        let mut repeat: Repeat = self.typed(node, problems)?;
        let varies = body.has_text(&|text| names_in(text).any(|it| it == ROUND || it == RANDOM));
        if varies {
            // The loop keeps its own copy of `body`, to generate rounds from.
            self.charge_node(&body, problems)?;
        }
        let known = repeat.rounds_known_ahead();
        let outer = Self { counts_steps: self.counts_steps && known > 0, ..self.clone() };
        let round = move |round: u32| {
            let mut reader = outer.below(&round.to_string());
            (reader.scope, reader.is_plain) = (reader.scope.with(ROUND, &round.into()), false);
            if round >= known.max(1) {
                // A round that is made during the run is dropped when it ends.
                reader.budget = Budget::for_scenario();
                reader.scope = reader.scope.with_budget(reader.budget.for_part());
            }
            let mut problems = Vec::new();
            let steps = reader.branch(&body, &mut problems);
            if problems.is_empty() {
                Ok(steps)
            } else {
                Err(problems.into_iter().map(|it| it.in_round(round)).collect())
            }
        };
        let filled =
            if varies { repeat.fill(round) } else { round(0).map(|steps| repeat.steps = steps) };
        filled.map(|()| repeat).map_err(|more| problems.extend(more)).ok()
    }
}

impl Scenario {
    /// Draws each `random` of its file from `seed`. A part that was changed since it was read stays.
    #[doc(hidden)]
    pub fn seeded(&self, seed: u64) -> Result<Self, Invalid> {
        let draws =
            |source: &&Source| source.tree.has_text(&|text| names_in(text).any(|it| it == RANDOM));
        let Some(source) = self.source.0.as_ref().filter(draws) else { return Ok(self.clone()) };
        let (before, after) = (source.read()?, Source { seed, ..source.clone() }.read()?);
        let mut scenario = self.clone();
        macro_rules! redraw {
            ($($field:ident),*) => {$(
                if scenario.$field == before.$field {
                    scenario.$field = after.$field;
                }
            )*};
        }
        redraw!(
            source, params, kubernetes, profile, cluster, nodes, workloads, processes, rules,
            measures, ramp, expect, end_state
        );
        for ((phase, before), after) in
            scenario.phases.iter_mut().zip(before.phases).zip(after.phases)
        {
            if *phase == before {
                *phase = after;
            }
        }
        Ok(scenario)
    }
}
