use std::{str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

use super::Delay;
use crate::base::{ParseError, settings::named, yaml};

/// Which writes the fake node makes for a pod.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Lifecycle {
    /// Every write that a kubelet makes.
    #[default]
    Kubelet,
    /// As few as can be: one status and one DELETE for a plain pod.
    Instant,
}

impl Lifecycle {
    const ALL: &[Self] = &[Self::Kubelet, Self::Instant];

    fn name(self) -> &'static str {
        match self {
            Self::Kubelet => "kubelet",
            Self::Instant => "instant",
        }
    }
}
named!(Lifecycle, "lifecycle");

/// Gives each key a field and a setter, and lets one behaviour override another key by key.
macro_rules! behaviour {
    ($($(#[$doc:meta])* $key:ident: $type:ty,)*) => {
        /// How the fake node treats a pod. By default, everything works and takes no time.
        #[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct Behaviour {$(
            $(#[$doc])*
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub $key: Option<$type>,
        )*}

        impl Behaviour {
            $(
                $(#[$doc])*
                pub fn $key(self, value: impl Into<$type>) -> Self {
                    Self { $key: Some(value.into()), ..self }
                }
            )*

            /// This behaviour, with what it leaves open taken from `base`.
            #[doc(hidden)]
            pub fn over(&self, base: &Self) -> Self {
                Self { $($key: self.$key.as_ref().or(base.$key.as_ref()).cloned()),* }
            }
        }
    };
}

behaviour! {
    /// Which writes are made.
    lifecycle: Lifecycle,
    /// Whether the node records the pod's Events.
    events: bool,
    /// Whether the pod gets an IPv6 address beside its IPv4 one.
    dual_stack: bool,
    /// From when the node sees the pod until its first container runs.
    start: Delay,
    /// How long each init container runs.
    init: Delay,
    /// The one container that the keys below apply to, in place of all regular containers.
    container: String,
    /// From when a container runs until it is ready.
    ready: Delay,
    /// How long a container runs before it exits.
    run: Delay,
    /// From SIGTERM until a container exits.
    stop: Delay,
    /// What a container exits with.
    exit_code: i32,
    /// Whether containers run but never turn ready.
    never_ready: bool,
    /// Whether containers keep failing, by default after 1 s and with exit code 1.
    crash_loop: bool,
    /// Whether images cannot be pulled.
    image_pull_failure: bool,
    /// Whether containers run on until they are killed at the end of the grace period.
    ignores_sigterm: bool,
}

/// The longest that a pod is meant to take on its node.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Delays {
    pub(crate) start: Duration,
    pub(crate) stop: Duration,
}

impl Delays {
    pub(crate) fn of(behaviour: &Behaviour, spec: SpecDelays) -> Self {
        const DEFAULT_GRACE: Duration = Duration::from_secs(30);
        let longest = |delay: Option<Delay>| delay.map_or(Duration::ZERO, |delay| delay.at(1.0));
        let seconds = |count: u32| Duration::from_secs(count.into());
        let inits = longest(behaviour.init).saturating_mul(spec.init_containers);
        let start =
            [longest(behaviour.start), inits, longest(behaviour.ready), seconds(spec.start)];
        let stop = match behaviour.ignores_sigterm {
            Some(true) => DEFAULT_GRACE + seconds(spec.extra_grace),
            _ => longest(behaviour.stop).saturating_add(seconds(spec.pre_stop)),
        };
        Self { start: start.into_iter().fold(Duration::ZERO, Duration::saturating_add), stop }
    }
}

impl Behaviour {
    /// The longest that a pod can take to start or to stop.
    pub(super) fn longest_delay(&self) -> Duration {
        let Delays { start, stop } = Delays::of(self, SpecDelays::default());
        start.max(stop)
    }

    /// A key whose value cannot be honoured, and why.
    pub(super) fn contradiction(&self) -> Option<(&'static str, &'static str)> {
        if self.exit_code.is_some_and(|code| u8::try_from(code).is_err()) {
            Some(("exitCode", "an exit code is from 0 to 255"))
        } else if self.never_ready == Some(true) && self.ready.is_some() {
            Some(("ready", "`ready` does not go with `neverReady`"))
        } else if self.ignores_sigterm == Some(true) && self.stop.is_some() {
            Some(("stop", "`stop` does not go with `ignoresSigterm`"))
        } else {
            None
        }
    }

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// Reads the YAML of an annotation, such as `{start: 1s, neverReady: true}`.
impl FromStr for Behaviour {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let behaviour: Self =
            yaml::parse(text).map_err(|problem| ParseError(problem.to_string()))?;
        behaviour
            .contradiction()
            .map_or(Ok(behaviour), |(_, problem)| Err(ParseError(problem.into())))
    }
}

/// The time that a pod's own spec tells a kubelet to take, in seconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[doc(hidden)]
pub struct SpecDelays {
    /// Its `postStart` sleeps, and the initial delays of its probes.
    pub start: u32,
    /// Its longest `preStop` sleep.
    pub pre_stop: u32,
    /// By how much its grace period exceeds the default one.
    pub extra_grace: u32,
    /// Those that run to completion, each for as long as the behaviour `init` says.
    pub init_containers: u32,
    /// Whether it turns Ready only when some controller says so.
    pub has_readiness_gates: bool,
}

impl SpecDelays {
    pub(crate) fn are_none(&self) -> bool {
        *self == Self::default()
    }
}
