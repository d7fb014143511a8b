//! The choices that shape a cluster.

use serde::{Deserialize, Serialize};

/// Gives an enum with `ALL` and `name` its `Display` and `FromStr`.
macro_rules! named {
    ($type:ty, $what:literal) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::base::ParseError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let mut all = Self::ALL.iter().copied();
                all.find(|value| value.name() == text).ok_or_else(|| {
                    let names = Self::ALL.iter().map(|value| value.name());
                    $crate::base::ParseError($crate::base::unknown_name($what, text, names))
                })
            }
        }
    };
}
pub(crate) use named;

/// Where the control plane runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Backend {
    /// Child processes on loopback.
    #[default]
    Local,
    /// A kind cluster, in Docker or Podman.
    Kind,
    /// A cluster that is already there, and that kubegale does not own.
    Existing,
}

impl Backend {
    const ALL: &[Self] = &[Self::Local, Self::Kind, Self::Existing];

    fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Kind => "kind",
            Self::Existing => "existing",
        }
    }
}
named!(Backend, "back end");

/// Which rate limits and timers the control plane runs with.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Profile {
    /// Lifts the controllers' client rate limits and shortens the HPA's timers.
    #[default]
    Fast,
    /// Keeps upstream's defaults.
    Stock,
    /// As `Fast`, with rarer heartbeats and cheaper scoring, for thousands of nodes.
    Large,
}

impl Profile {
    const ALL: &[Self] = &[Self::Fast, Self::Stock, Self::Large];

    fn name(self) -> &'static str {
        match self {
            Self::Fast => "fast",
            Self::Stock => "stock",
            Self::Large => "large",
        }
    }
}
named!(Profile, "profile");
