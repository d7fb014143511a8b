//! Limits on the total that an expansion produces, charged as each piece is produced.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use super::MOST_STEPS;
use crate::base::yaml::Size;

#[derive(Debug, Clone, Copy)]
pub(super) enum Resource {
    Steps,
    Values,
    TextBytes,
    /// The work of evaluating expressions, in minijinja's unit.
    Fuel,
}

const RESOURCES: [Resource; 4] =
    [Resource::Steps, Resource::Values, Resource::TextBytes, Resource::Fuel];

/// What a budget covers.
#[derive(Debug, Clone, Copy, Default)]
enum Extent {
    /// A scenario with all rounds of its loops, or one round that is generated during the run.
    Scenario,
    /// The parameters, the settings outside the steps, one step, or one copy of a step's objects.
    #[default]
    Part,
}

impl Extent {
    fn limit(self, resource: Resource) -> usize {
        match (resource, self) {
            (Resource::Steps, _) => MOST_STEPS as usize,
            (Resource::Values, Self::Scenario) => 5_000_000,
            (Resource::Values, Self::Part) => 250_000,
            (Resource::TextBytes, Self::Scenario) => 128 << 20,
            (Resource::TextBytes, Self::Part) => 32 << 20,
            (Resource::Fuel, _) => 50_000_000,
        }
    }

    fn describe_excess(self, resource: Resource) -> String {
        let limit = self.limit(resource);
        let amount = match resource {
            Resource::Steps => format!("{limit} steps"),
            Resource::Values => format!("{limit} values"),
            Resource::TextBytes => format!("{} MiB of text", limit >> 20),
            Resource::Fuel => format!("{limit} operations"),
        };
        match self {
            Self::Scenario => {
                format!("with its loops, the scenario has more than the limit of {amount}")
            }
            Self::Part => {
                format!("the expressions up to here expand to more than the limit of {amount}")
            }
        }
    }
}

/// The default is the budget of a part that belongs to no larger expansion.
#[derive(Debug, Default)]
pub(super) struct Budget {
    extent: Extent,
    /// Indexed by [`Resource`].
    used: [AtomicUsize; RESOURCES.len()],
    parent: Option<Arc<Budget>>,
}

impl Budget {
    pub(super) fn for_scenario() -> Arc<Self> {
        Self { extent: Extent::Scenario, ..Self::default() }.into()
    }

    /// A budget whose charges also count against `self`.
    pub(super) fn for_part(self: &Arc<Self>) -> Arc<Self> {
        Self { parent: Some(Arc::clone(self)), ..Self::default() }.into()
    }

    /// The error names the limit that was exceeded.
    pub(super) fn charge(&self, resource: Resource, amount: usize) -> Result<(), String> {
        let used = self.used[resource as usize].fetch_add(amount, Ordering::Relaxed) + amount;
        self.parent.iter().try_for_each(|parent| parent.charge(resource, amount))?;
        if used > self.extent.limit(resource) {
            return Err(self.extent.describe_excess(resource));
        }
        Ok(())
    }

    pub(super) fn charge_size(&self, size: Size) -> Result<(), String> {
        self.charge(Resource::Values, size.value_count)?;
        self.charge(Resource::TextBytes, size.text_bytes)
    }

    /// Whether a charge has failed. Expansion then stops, so that the excess is reported once.
    pub(super) fn is_exhausted(&self) -> bool {
        let is_exceeded = |resource: Resource| {
            self.used[resource as usize].load(Ordering::Relaxed) > self.extent.limit(resource)
        };
        RESOURCES.into_iter().any(is_exceeded)
            || self.parent.as_ref().is_some_and(|parent| parent.is_exhausted())
    }
}
