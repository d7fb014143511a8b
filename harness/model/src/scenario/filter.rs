//! The `namespace` and `selector` of an expectation, joined with those of its measure.

use std::collections::BTreeSet;

use super::{CustomMeasure, Evidence, Expectation, Measure, Scenario};
use crate::base::{Labels, Selector};

#[derive(Debug, Clone, Default)]
pub(crate) struct Filter {
    namespaces: Vec<String>,
    selector: Selector,
}

impl Filter {
    pub(crate) fn of(expectation: &Expectation, scenario: &Scenario) -> Self {
        let own = expectation.that.custom(scenario).map(|it| (&it.namespace, &it.selector));
        Self::joining([(&expectation.namespace, &expectation.selector)].into_iter().chain(own))
    }

    pub(crate) fn of_measure(measure: &CustomMeasure) -> Self {
        Self::joining([(&measure.namespace, &measure.selector)].into_iter())
    }

    fn joining<'a>(
        parts: impl Iterator<Item = (&'a Option<String>, &'a Option<String>)> + Clone,
    ) -> Self {
        let terms = Vec::from_iter(parts.clone().filter_map(|it| it.1.as_deref()));
        Self {
            namespaces: parts.filter_map(|it| it.0.clone()).collect(),
            // Validation has read each of them.
            selector: terms.join(",").parse().unwrap_or_default(),
        }
    }

    pub(crate) fn with_label(&self, key: &str, value: &str) -> Self {
        Self {
            namespaces: self.namespaces.clone(),
            selector: self.selector.clone().and(key, value),
        }
    }

    pub(crate) fn takes_all(&self) -> bool {
        self.namespaces.is_empty() && self.selector.selects_all()
    }

    pub(crate) fn takes_namespace(&self, namespace: &str) -> bool {
        self.namespaces.iter().all(|it| it == namespace)
    }

    pub(crate) fn takes(&self, namespace: &str, labels: &Labels) -> bool {
        self.takes_namespace(namespace) && self.selector.matches(labels)
    }
}

impl Scenario {
    /// The labels that the history must keep for the checks. `None` stands for all.
    #[doc(hidden)]
    pub fn label_keys(&self) -> Option<BTreeSet<String>> {
        let (mut keys, mut selectors) = (BTreeSet::new(), Vec::new());
        for expectation in self.expectations() {
            // A Service can select pods by any label.
            if expectation.evidence() == Evidence::Endpoints {
                return None;
            }
            if expectation.that.measure() == Measure::TopologySkew {
                keys.insert(expectation.topology().to_owned());
            }
            selectors.extend([&expectation.selector, &expectation.node_selector]);
        }
        for measure in self.measures.values() {
            keys.extend(measure.by.clone());
            selectors.push(&measure.selector);
        }
        for selector in selectors.into_iter().flatten().filter_map(|it| it.parse::<Selector>().ok())
        {
            keys.extend(selector.keys().map(str::to_owned));
        }
        Some(keys)
    }
}
