//! The rules of the steps that start, end and pause programs.

use super::Validator;
use crate::{
    base::{
        names::{API_SERVER, CONTROL_PLANE, ETCD, SERVING_THE_API},
        unknown_name,
    },
    scenario::{Problem, ProcessAction, Step, program_in},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Idle {
    Ended,
    Paused,
}

impl<'a> Validator<'a> {
    fn refuse_once(&mut self, path: &[&str], message: String) {
        if !std::mem::replace(&mut self.has_lost_track, true) {
            self.problems.push(Problem::under(path, message));
        }
    }

    pub(super) fn program(&mut self, path: &[&str], name: &'a str, action: ProcessAction) {
        let processes = &self.scenario.processes;
        let known = || processes.keys().map(String::as_str).chain(CONTROL_PLANE);
        if known().all(|it| it != name) {
            self.has_lost_track = true;
            return self
                .problems
                .push(Problem::under(path, unknown_name("process", name, known())));
        }
        let is_stand_in = processes.get(name).is_some_and(|it| it.is_stand_in());
        let problem = match (self.idle.remove(name), action) {
            (_, ProcessAction::Pause) if is_stand_in => {
                Some("is kubegale's stand-in, which cannot be paused")
            }
            (None, ProcessAction::Start) => Some("is already running here"),
            (None | Some(Idle::Ended), ProcessAction::Resume) => Some("is not paused here"),
            (None, _)
            | (Some(Idle::Ended), ProcessAction::Start)
            | (Some(Idle::Paused), ProcessAction::Resume | ProcessAction::Kill) => None,
            (Some(Idle::Ended), _) => Some("is not running here"),
            (Some(Idle::Paused), _) => Some("is paused here: `resume` or `kill` it"),
        };
        problem.into_iter().for_each(|it| self.refuse_once(path, format!("`{name}` {it}")));
        if !action.leaves_it_running() {
            self.idle.insert(
                name,
                if action == ProcessAction::Pause { Idle::Paused } else { Idle::Ended },
            );
        }
    }

    pub(super) fn leader(&mut self, path: &[&str], step: &Step) {
        let problem = match step {
            Step::Start(target) | Step::Resume(target) if let (name, true) = program_in(target) => {
                format!("write `{name}` here, since the replica that is away leads no longer")
            }
            Step::Stop(target)
            | Step::Restart(target)
            | Step::Kill(target)
            | Step::Pause(target)
                if let (name, true) = program_in(target)
                    && self.scenario.processes.get(name).is_none_or(|it| it.replaces.is_none()) =>
            {
                format!(
                    "`{name}` is no process with `replaces`, and so has no replicas to have a leader"
                )
            }
            _ => return,
        };
        self.refuse_once(path, problem);
    }

    pub(super) fn has_the_api_it_needs(&mut self, path: &[&str], step: &Step) {
        let needed: &[&str] = match step.outline().program {
            _ if matches!(step, Step::Sleep(_)) => &[],
            // The token of a `serviceAccount` is requested when the step starts.
            _ if matches!(step, Step::Run(run) if run.service_account.is_none()) => &[],
            Some((_, action)) if !action.leaves_it_running() => &[],
            Some((ETCD, _)) => &[],
            Some((API_SERVER, _)) => &[ETCD],
            _ => &SERVING_THE_API,
        };
        if let Some(away) = needed.iter().find(|it| self.idle.contains_key(*it)) {
            self.refuse_once(path, format!("this step needs {away}, which is away here"));
        }
    }

    /// A phase ends with a reading of the API server's metrics.
    pub(super) fn has_its_api_back(&mut self, phase: &[&str]) {
        for name in SERVING_THE_API {
            if let Some(idle) = self.idle.remove(name) {
                let step = if idle == Idle::Paused { "resume" } else { "start" };
                let message =
                    format!("{name} must be back when the phase ends: add `{step}: {name}`");
                self.refuse_once(&[phase, &["steps"]].concat(), message);
            }
        }
    }
}
