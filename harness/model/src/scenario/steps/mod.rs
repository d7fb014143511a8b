//! The steps of a phase, one file for each family.

mod cloud;
mod command;
#[allow(missing_docs, reason = "the hidden items are only for kubegale's own crates")]
mod disturb;
mod flow;
mod hpa;
pub(super) mod load;
mod nodes;
mod objects;
mod programs;
mod redact;
mod settings;
mod workloads;

use std::{fmt, time::Duration};

pub use cloud::{Resize, Trouble};
pub use command::Command;
pub use disturb::{Disturb, Disturbance, Insertion, Mishap, Write};
pub(crate) use flow::MOST_STEPS;
pub use flow::Repeat;
pub use hpa::{Hpa, Settle, Share};
pub use load::{Levels, Load, Series, Spike};
pub use nodes::{Drain, Nodes};
pub use objects::{Apply, Churn, Delete, Objects, Patch, Wait};
pub use programs::{ProcessAction, program_in};
use serde::{Deserialize, Serialize};
pub(crate) use settings::Deadlines;
pub use settings::{Arrivals, Pace};
pub use workloads::{Rollout, Scale};

use super::Until;
use crate::base::units::{duration, duration::Exact};

/// One thing that a phase does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Step {
    /// Changes a workload's replicas and waits for the pods.
    Scale(Scale),
    /// Changes the demand on a workload.
    Load(Load),
    /// Creates or changes a workload's HorizontalPodAutoscaler.
    Hpa(Hpa),
    /// Waits for an HPA to come to rest.
    Settle(Settle),
    /// Waits for a number of Ready pods, or for a state of any objects.
    Wait(Wait),
    /// Does nothing for a while.
    Sleep(
        #[serde(with = "duration")]
        #[schemars(with = "String")]
        Duration,
    ),
    /// Cuts nodes off: they write nothing more, for themselves or their pods.
    StopHeartbeats(Nodes),
    /// Has nodes report that they are not ready, and stop tending their pods.
    MarkNotReady(Nodes),
    /// Keeps new pods off nodes.
    Cordon(Nodes),
    /// Cordons nodes, and waits while their pods are evicted.
    Drain(Drain),
    /// Deletes nodes, and leaves their pods to the garbage collector.
    RemoveNodes(Nodes),
    /// Undoes each of the five steps above.
    RestoreNodes(Nodes),
    /// Sets the size of a group of the fake cloud.
    Resize(Resize),
    /// Makes things go wrong in such a group.
    Trouble(Trouble),
    /// Creates or updates the objects of manifests.
    Apply(Apply),
    /// Changes objects.
    Patch(Patch),
    /// Deletes objects.
    Delete(Delete),
    /// Replaces a workload's pods by a rolling update.
    Rollout(Rollout),
    /// Deletes a share of a workload's pods, or of any objects, and waits for their replacements.
    Churn(Churn),
    /// Starts the process, or the component of the control plane, with this name.
    Start(String),
    /// Stops it with SIGTERM, and after 10 s with SIGKILL.
    Stop(String),
    /// Stops it and starts it. `cloud` names the fake cloud's provider.
    Restart(String),
    /// Ends it with SIGKILL. Here and in the steps beside it, `NAME/leader` is the replica that holds a Lease.
    Kill(String),
    /// Freezes it with SIGSTOP.
    Pause(String),
    /// Lets it go on after a pause.
    Resume(String),
    /// Disturbs the calls of a process, the controller manager or the scheduler.
    Disturb(Disturb),
    /// Runs a command to its end.
    Run(Command),
    /// Takes branches side by side, each a step or a list of steps. Ends when all have.
    Parallel(#[schemars(with = "Vec<flow::Branch>")] Vec<Vec<Step>>),
    /// Takes steps beside those that follow, until the phase's other steps have ended.
    Background(#[schemars(with = "flow::Branch")] Vec<Step>),
    /// Takes steps again and again.
    Repeat(Repeat),
}

macro_rules! steps_from {
    ($($variant:ident),*) => {$(
        impl From<$variant> for Step {
            fn from(step: $variant) -> Self {
                Self::$variant(step)
            }
        }
    )*};
}

steps_from!(
    Scale, Load, Hpa, Settle, Wait, Drain, Apply, Patch, Delete, Rollout, Churn, Resize, Trouble,
    Repeat, Disturb
);

impl From<Command> for Step {
    fn from(command: Command) -> Self {
        Self::Run(command)
    }
}

/// What every step has, whatever it does.
#[derive(Default)]
pub(crate) struct Outline<'s> {
    /// Its key in YAML.
    pub(crate) key: &'static str,
    /// What it does, without its state and its deadlines.
    pub(crate) label: String,
    pub(crate) until: Option<&'s Until>,
    pub(crate) hold: Option<Duration>,
    pub(crate) deadlines: Deadlines,
    pub(crate) pace: Pace,
    pub(crate) retries_refusals: bool,
    pub(crate) expected_refusal: Option<&'s String>,
    pub(crate) program: Option<(&'s str, ProcessAction)>,
}

impl Step {
    pub(crate) fn outline(&self) -> Outline<'_> {
        let plain = |key, label: String| Outline { key, label, ..Outline::default() };
        let on_program = |key, name, action| Outline {
            program: Some((program_in(name).0, action)),
            ..plain(key, format!("{key} {name}"))
        };
        macro_rules! waiting {
            ($it:ident, $key:literal, $label:expr) => {
                Outline { deadlines: $it.deadlines(), ..plain($key, $label) }
            };
        }
        macro_rules! calling {
            ($it:ident, $($rest:tt)*) => { Outline { retries_refusals: $it.retry_refusals, ..waiting!($it, $($rest)*) } };
        }
        macro_rules! writing {
            ($it:ident, $($rest:tt)*) => {
                Outline { pace: $it.pace(), expected_refusal: $it.expect_refusal.as_ref(), ..calling!($it, $($rest)*) }
            };
        }
        match self {
            Self::Scale(it) => writing!(it, "scale", format!("scale {} to {}", it.workload, it.to)),
            Self::Load(it) => plain("load", format!("change the load of {}", it.workload)),
            Self::Hpa(it) => plain("hpa", format!("autoscale {}", it.workload)),
            Self::Settle(it) => {
                let at = it.at.map(|at| format!(" at {at}")).unwrap_or_default();
                waiting!(it, "settle", format!("{} settles{at}", it.workload))
            }
            Self::Wait(it) => Outline {
                until: it.until.as_ref(),
                hold: it.hold,
                ..calling!(it, "wait", it.label())
            },
            Self::Sleep(time) => plain("sleep", format!("sleep {}", Exact(*time))),
            Self::StopHeartbeats(it) => {
                plain("stopHeartbeats", format!("stop the heartbeats of {it}"))
            }
            Self::MarkNotReady(it) => plain("markNotReady", format!("mark {it} NotReady")),
            Self::Cordon(it) => plain("cordon", format!("cordon {it}")),
            Self::Drain(it) => calling!(it, "drain", format!("drain {}", it.nodes())),
            Self::RemoveNodes(it) => plain("removeNodes", format!("remove {it}")),
            Self::RestoreNodes(it) => plain("restoreNodes", format!("restore {it}")),
            Self::Resize(it) => waiting!(it, "resize", format!("resize {} to {}", it.group, it.to)),
            Self::Trouble(it) => plain("trouble", format!("set the trouble in {}", it.group)),
            Self::Apply(it) => Outline {
                until: it.until.as_ref(),
                ..writing!(it, "apply", format!("apply {}", it.label()))
            },
            Self::Patch(it) => Outline {
                until: it.until.as_ref(),
                ..writing!(it, "patch", format!("patch {}", it.objects()))
            },
            Self::Delete(it) => {
                let what = it.manifests().map_or_else(|| it.objects().to_string(), |it| it.label());
                writing!(
                    it,
                    "delete",
                    format!("delete {what}{}", if it.dependents { " and dependents" } else { "" })
                )
            }
            Self::Rollout(it) => calling!(it, "rollout", format!("roll {}", it.workload)),
            Self::Churn(it) => {
                let what =
                    if it.kind.is_empty() { it.workload.clone() } else { it.objects().to_string() };
                Outline {
                    until: it.until.as_ref(),
                    pace: it.pace(),
                    ..calling!(it, "churn", format!("churn {} of {what}", it.share))
                }
            }
            Self::Start(name) => on_program("start", name.as_str(), ProcessAction::Start),
            Self::Stop(name) => on_program("stop", name, ProcessAction::Stop),
            Self::Restart(name) => on_program("restart", name, ProcessAction::Restart),
            Self::Kill(name) => on_program("kill", name, ProcessAction::Kill),
            Self::Pause(name) => on_program("pause", name, ProcessAction::Pause),
            Self::Resume(name) => on_program("resume", name, ProcessAction::Resume),
            Self::Disturb(it) => plain("disturb", it.to_string()),
            Self::Run(it) => waiting!(it, "run", it.label()),
            Self::Parallel(branches) => {
                plain("parallel", format!("{} in parallel", branches.len()))
            }
            Self::Background(_) => plain("background", "begin in the background".into()),
            Self::Repeat(_) => plain("repeat", "repeat".into()),
        }
    }

    /// Whether it can fail by itself, with no expectation.
    pub(crate) fn expects_something(&self) -> bool {
        let outline = self.outline();
        outline.deadlines.within.or(outline.hold).is_some()
            || outline.expected_refusal.is_some()
            || matches!(self, Self::Run(_))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outline { label, until, hold, deadlines, expected_refusal, .. } = self.outline();
        f.write_str(&label)?;
        if let Some(until) = until {
            write!(
                f,
                " until {}",
                if self.is_on_secrets() { until.redacted() } else { until.clone() }
            )?;
        }
        if expected_refusal.is_some() {
            f.write_str(" is refused")?;
        }
        if let Some(hold) = hold {
            write!(f, " for {}", Exact(hold))?;
        }
        deadlines.within.iter().try_for_each(|within| write!(f, " within {}", Exact(*within)))
    }
}
