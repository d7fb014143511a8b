//! The steps on the groups of the fake cloud.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::load::setters;
use crate::base::units::duration;

super::settings::waiting_step! {
    /// Sets a group's size, as its owner could, and ends when it has that many nodes, all Ready.
    Resize {
        /// The group's name.
        pub group: String,
        /// The nodes to end with. The newest go first, and are not drained.
        pub to: u32,
    }
}

impl Resize {
    /// Resizes `group` to `to` nodes.
    pub fn new(group: impl Into<String>, to: u32) -> Self {
        Self { group: group.into(), to, ..Self::default() }
    }
}

/// What goes wrong in one group from now on. It takes the place of the group's earlier trouble.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Trouble {
    /// The group's name.
    pub group: String,
    /// Whether each new instance fails for lack of machines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stock_out: Option<bool>,
    /// The size past which a scale-up is refused. The part of it that fits is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota: Option<u32>,
    /// Which of the next instances fails, counting from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fail_create: Option<u32>,
    /// How many of the next instances never register a Node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub never_register: Option<u32>,
    /// How long each call that resizes the group takes.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub slow_calls: Option<Duration>,
    /// How many of its nodes, the oldest first, vanish now. The target size falls with them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reclaim: Option<u32>,
}

impl Trouble {
    /// No trouble in `group`, to be filled by the other methods.
    pub fn new(group: impl Into<String>) -> Self {
        Self { group: group.into(), ..Self::default() }
    }
}

setters!(Trouble {
    /// Sets whether there are no machines.
    stock_out: bool,
    /// Sets the size past which a scale-up is refused.
    quota: u32,
    /// Sets which of the next instances fails.
    fail_create: u32,
    /// Sets how many of the next instances never register.
    never_register: u32,
    /// Sets how long each call that resizes the group takes.
    slow_calls: Duration,
    /// Sets how many nodes vanish now.
    reclaim: u32,
});
