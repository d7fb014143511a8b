//! The step that disturbs the traffic between one client and the API server.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use super::load::setters;
use crate::base::{
    GroupResource,
    units::duration::{self, Exact},
    wildcard,
};

/// Does one thing to the calls of `target` that a real API server can do too. Set one of its six kinds.
///
/// A write is `VERB RESOURCE[/NAME[/SUBRESOURCE]]`, such as `PUT jobs/work-*/status`. A
/// resource is `PLURAL` for any group, or `PLURAL.GROUP`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Disturb {
    /// A process, `kube-controller-manager` or `kube-scheduler`.
    pub target: String,
    /// Once this write is made, and before it is answered, the target is killed and started again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crash_after: Option<String>,
    /// This write is not made, and is answered with 500.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refuse: Option<String>,
    /// This write is made, but is answered with 504.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lose_answer: Option<String>,
    /// From now on, each event of this resource comes `lag` late.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay_watch: Option<String>,
    /// From its next event on, a watch of this resource is silent for `lag`. It then ends in 410.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expire_watch: Option<String>,
    /// The target is killed and started again. For `lag`, it sees this resource as it was `before` a write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart_on_old: Option<String>,
    /// The target's first such write of the run marks the old view.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    /// The namespace of the write; any by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Which of the next such writes it hits, counting from 1. One that changes nothing is not counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub occurrence: Option<u32>,
    /// 2 s by default.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub lag: Option<Duration>,
}

setters!(Disturb {
    /// Crashes the target after this write.
    crash_after: impl Into<String>,
    /// Refuses this write.
    refuse: impl Into<String>,
    /// Loses the answer to this write.
    lose_answer: impl Into<String>,
    /// Delays the events of this resource.
    delay_watch: impl Into<String>,
    /// Ends a watch of this resource in 410.
    expire_watch: impl Into<String>,
    /// Restarts the target on an old view of this resource.
    restart_on_old: impl Into<String>,
    /// Sets the write that marks the old view.
    before: impl Into<String>,
    /// Sets the namespace of the write.
    namespace: impl Into<String>,
    /// Sets which such write it hits.
    occurrence: u32,
    /// Sets how far the target's view is behind.
    lag: Duration,
});

/// What a valid [`Disturb`] asks for.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq)]
pub enum Disturbance {
    OnWrite(Mishap, Write),
    DelayWatch(String),
    ExpireWatch(String),
    RestartOnOld(String, Write),
}

#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mishap {
    Crash,
    Refusal,
    LostAnswer,
}

impl Disturb {
    /// Nothing yet for `target`, to be filled by the other methods.
    pub fn new(target: impl Into<String>) -> Self {
        Self { target: target.into(), ..Self::default() }
    }

    #[doc(hidden)]
    pub fn lag_or_default(&self) -> Duration {
        self.lag.unwrap_or(Duration::from_secs(2))
    }

    /// The error has the key that is wrong, and why.
    #[doc(hidden)]
    pub fn disturbance(&self) -> Result<Disturbance, (&'static str, String)> {
        let kinds = [
            ("crashAfter", &self.crash_after),
            ("refuse", &self.refuse),
            ("loseAnswer", &self.lose_answer),
            ("delayWatch", &self.delay_watch),
            ("expireWatch", &self.expire_watch),
            ("restartOnOld", &self.restart_on_old),
        ];
        let given = Vec::from_iter(kinds.iter().filter_map(|it| Some((it.0, it.1.as_ref()?))));
        let [(key, text)] = given[..] else {
            return Err((
                "target",
                format!("give exactly one of {}", kinds.map(|it| it.0).join(", ")),
            ));
        };
        let write = |key, text: &str| {
            Write::parse(text, self.namespace.as_deref()).ok_or_else(|| {
            (key, "write POST, PUT, PATCH or DELETE, and `RESOURCE[/NAME[/SUBRESOURCE]]`, as in `PUT jobs/work/status`".to_owned())
        })
        };
        let resource = || {
            match is_resource(text) {
            true => Ok(text.clone()),
            false => Err((key, "name a resource as its path does, such as `jobs`, or with its group, such as `jobs.batch`".to_owned())),
        }
        };
        let (found, keys): (_, &[&str]) = match (key, &self.before) {
            ("delayWatch", _) => (Disturbance::DelayWatch(resource()?), &["lag"]),
            ("expireWatch", _) => (Disturbance::ExpireWatch(resource()?), &["lag"]),
            ("restartOnOld", None) => {
                return Err((
                    key,
                    "add `before`, with the write that marks the old view".to_owned(),
                ));
            }
            ("restartOnOld", Some(before)) => (
                Disturbance::RestartOnOld(resource()?, write("before", before)?),
                &["lag", "before", "namespace"],
            ),
            _ => {
                let mishap = match key {
                    "crashAfter" => Mishap::Crash,
                    "refuse" => Mishap::Refusal,
                    _ => Mishap::LostAnswer,
                };
                (Disturbance::OnWrite(mishap, write(key, text)?), &["namespace", "occurrence"])
            }
        };
        let others = [
            ("before", self.before.is_some()),
            ("namespace", self.namespace.is_some()),
            ("occurrence", self.occurrence.is_some()),
            ("lag", self.lag.is_some()),
        ];
        match others.into_iter().find(|it| it.1 && !keys.contains(&it.0)) {
            Some((other, _)) => Err((other, format!("this does not go with `{key}`"))),
            None if self.occurrence == Some(0) => Err(("occurrence", "the first is 1".to_owned())),
            None if self.lag_or_default().is_zero() => {
                Err(("lag", "this would hold nothing back".to_owned()))
            }
            None => Ok(found),
        }
    }
}

impl fmt::Display for Disturb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (target, lag) = (&self.target, Exact(self.lag_or_default()));
        let which = self
            .occurrence
            .filter(|it| *it > 1)
            .map(|it| format!(" (occurrence {it})"))
            .unwrap_or_default();
        match self.disturbance() {
            Ok(Disturbance::OnWrite(Mishap::Crash, write)) => {
                write!(f, "kill {target} after {write}{which}")
            }
            Ok(Disturbance::OnWrite(Mishap::Refusal, write)) => {
                write!(f, "refuse {write}{which} from {target}")
            }
            Ok(Disturbance::OnWrite(Mishap::LostAnswer, write)) => {
                write!(f, "lose the answer to {write}{which} from {target}")
            }
            Ok(Disturbance::DelayWatch(resource)) => {
                write!(f, "show {resource} to {target} {lag} late")
            }
            Ok(Disturbance::ExpireWatch(resource)) => {
                write!(f, "hide {resource} from {target} for {lag}, and expire the watch")
            }
            Ok(Disturbance::RestartOnOld(resource, write)) => {
                write!(f, "restart {target} on {resource} as they were before {write}")
            }
            Err(_) => write!(f, "disturb {target}"),
        }
    }
}

fn is_resource(text: &str) -> bool {
    text.starts_with(|c: char| c != '.')
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c))
}

/// A write that was made, or with `*` in its name or namespace, a pattern for some.
#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Write {
    pub verb: String,
    /// The plural. In a pattern, `.GROUP` may follow it.
    pub resource: String,
    /// Empty for the core group, and in a pattern.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub namespace: String,
    pub name: String,
    pub subresource: String,
}

impl Write {
    fn parse(text: &str, namespace: Option<&str>) -> Option<Self> {
        let (verb, path) = text.split_once(' ')?;
        let mut parts = path.split('/').map(str::to_owned);
        let write = Self {
            verb: verb.to_owned(),
            resource: parts.next()?,
            group: String::new(),
            namespace: namespace.unwrap_or("*").to_owned(),
            name: parts.next().unwrap_or_else(|| "*".to_owned()),
            subresource: parts.next().unwrap_or_default(),
        };
        let is_whole =
            parts.next().is_none() && is_resource(&write.resource) && !write.name.is_empty();
        (is_whole && ["POST", "PUT", "PATCH", "DELETE"].contains(&verb)).then_some(write)
    }

    /// The resource of a write that was made.
    pub fn group_resource(&self) -> GroupResource {
        GroupResource::new(&self.resource, &self.group)
    }

    pub fn matches(&self, made: &Self) -> bool {
        (&self.verb, &self.subresource) == (&made.verb, &made.subresource)
            && made.group_resource().is_selected_by(&self.resource)
            && wildcard::is_whole(&self.name, &made.name)
            && wildcard::is_whole(&self.namespace, &made.namespace)
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = format!("{}/{}/{}", self.resource, self.name, self.subresource);
        write!(f, "{} {}", self.verb, path.trim_end_matches('/'))
    }
}

/// A `disturb` step that is put into a phase from outside.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Insertion {
    /// The name of the phase.
    pub phase: String,
    /// How many of the phase's own steps come before it.
    #[serde(default)]
    pub after: usize,
    /// The step.
    pub disturb: Disturb,
}

impl Insertion {
    /// Puts `disturb` after so many steps of `phase`.
    pub fn new(phase: impl Into<String>, after: usize, disturb: Disturb) -> Self {
        Self { phase: phase.into(), after, disturb }
    }
}
