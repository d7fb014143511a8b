//! A resource of the API with its group, since a plural alone does not identify one.

use std::fmt;

/// Written as `PLURAL.GROUP`, or as `PLURAL` for the core group.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupResource {
    /// The name in a request path, such as `jobs`.
    pub plural: String,
    /// Empty for the core group.
    pub group: String,
}

impl GroupResource {
    /// `group` is empty for the core group.
    pub fn new(plural: &str, group: &str) -> Self {
        Self { plural: plural.to_owned(), group: group.to_owned() }
    }

    /// Whether `pattern` selects this resource. `PLURAL` selects it in any group, `PLURAL.GROUP` in
    /// one group, and `PLURAL.` in the core group.
    pub fn is_selected_by(&self, pattern: &str) -> bool {
        let (plural, group) = pattern.split_once('.').unwrap_or((pattern, &self.group));
        plural == self.plural && group == self.group
    }

    /// The shortest pattern that selects this resource and no other of `resources`.
    pub fn to_unique_pattern<'a>(&self, resources: impl IntoIterator<Item = &'a Self>) -> String {
        match resources.into_iter().any(|other| other.plural == self.plural && other != self) {
            true => format!("{}.{}", self.plural, self.group),
            false => self.plural.clone(),
        }
    }

    /// Whether it is Kubernetes' own Event, which two groups serve.
    pub fn is_event(&self) -> bool {
        self.plural == "events" && ["", "events.k8s.io"].contains(&self.group.as_str())
    }

    /// Whether it is Kubernetes' own Lease. The audit records of history format 1 have no group.
    pub fn is_lease(&self) -> bool {
        self.plural == "leases" && ["", "coordination.k8s.io"].contains(&self.group.as_str())
    }

    /// Whether it is an authentication or authorization review, which the API server does not store.
    pub fn is_review(&self) -> bool {
        ["authentication.k8s.io", "authorization.k8s.io"].contains(&self.group.as_str())
    }
}

impl From<&str> for GroupResource {
    fn from(text: &str) -> Self {
        let (plural, group) = text.split_once('.').unwrap_or((text, ""));
        Self::new(plural, group)
    }
}

impl fmt::Display for GroupResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unique_pattern_selects_exactly_one_resource() {
        let resources =
            ["services", "services.serving.knative.dev", "jobs.batch"].map(GroupResource::from);
        let patterns = resources.each_ref().map(|resource| resource.to_unique_pattern(&resources));
        assert_eq!(patterns, ["services.", "services.serving.knative.dev", "jobs"]);
        let count_selected =
            |pattern| resources.iter().filter(|resource| resource.is_selected_by(pattern)).count();
        assert!(patterns.iter().all(|pattern| count_selected(pattern) == 1));
        assert_eq!((count_selected("services"), count_selected("jobs.")), (2, 0));
    }
}
