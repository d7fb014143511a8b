//! `manifests/cluster/release-flags.yaml`.

use std::{collections::BTreeMap, sync::LazyLock};

use kubegale_model::base::{Version, yaml};
use serde::Deserialize;

use super::tuning::Flag;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    component: String,
    from: Option<String>,
    before: Option<String>,
    /// With an etcd that has no progress notifications.
    #[serde(default)]
    only_with_old_etcd: bool,
    flags: BTreeMap<String, String>,
}

pub(super) fn of(component: &str, version: &str, etcd: &str) -> Vec<Flag> {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
        yaml::parse(include_str!("../../manifests/cluster/release-flags.yaml"))
            .expect("every boot reads this file")
    });
    let (version, etcd) = (Version::reported(version), Version::reported(etcd));
    let notifies = etcd >= Version::new(3, 5, 13)
        || (Version::new(3, 4, 31)..Version::new(3, 5, 0)).contains(&etcd);
    let rules = RULES.iter().filter(|rule| {
        rule.component == component
            && rule.from.as_ref().is_none_or(|from| version >= Version::reported(from))
            && rule.before.as_ref().is_none_or(|before| version < Version::reported(before))
            && !(rule.only_with_old_etcd && notifies)
    });
    rules
        .flat_map(|rule| &rule.flags)
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .collect()
}

#[cfg(test)]
mod tests {
    use kubegale_model::base::names::{API_SERVER, CONTROLLER_MANAGER};

    #[test]
    fn watch_list_gates_are_set_only_with_an_old_etcd_and_before_they_are_locked() {
        for (version, etcd, is_set) in [
            ("1.34.3", "3.4.16", true),
            ("1.37.2", "3.4.16", true),
            ("1.37.2", "3.5.33", false),
            ("1.38.0-alpha.1", "3.4.16", false),
            ("1.38.0", "3.4.16", false),
            ("0.0.0-master", "3.4.16", false),
        ] {
            for component in [API_SERVER, CONTROLLER_MANAGER] {
                let flags = format!("{:?}", super::of(component, version, etcd));
                assert_eq!(flags.contains("WatchList"), is_set, "{component} {version}: {flags}");
            }
        }
    }
}
