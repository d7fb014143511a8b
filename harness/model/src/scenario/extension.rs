//! A file that adds disturbances to another scenario. It holds none of that one's Secrets or commands.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use super::{EndState, Insertion, Scenario, VERSION, validate};
use crate::base::{Invalid, Profile, decode, units::duration, yaml};

/// A file with the key `extends`, as `explore` writes one for each finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Extension {
    pub(crate) version: u32,
    /// What it shows, in a line.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The name of a built-in scenario, or a path from this file's folder.
    pub extends: PathBuf,
    /// Parameters, as for `--set`. A credential has no value here, and must be given again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub set: BTreeMap<String, Option<String>>,
    /// As in [`Scenario`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<String>,
    /// As in [`Scenario`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// As in [`Scenario`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub insert: Vec<Insertion>,
    /// As in [`Scenario`].
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    pub slack: Option<Duration>,
    /// Added to the other scenario's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_state: Option<EndState>,
}

impl Extension {
    /// One that changes nothing of `scenario`, and gives the parameters that are no credentials.
    #[doc(hidden)]
    pub fn of(scenario: &Scenario, extends: PathBuf) -> Self {
        let settings = scenario.source.0.iter().flat_map(|it| &it.settings);
        Self {
            version: VERSION,
            description: String::new(),
            extends,
            set: settings
                .map(|(name, text)| {
                    (name.clone(), (!scenario.is_credential(name, text)).then(|| text.clone()))
                })
                .collect(),
            kubernetes: None,
            profile: None,
            insert: Vec::new(),
            slack: None,
            end_state: None,
        }
    }

    /// `None` if the file has no `extends`, and so is for [`Scenario::from_yaml`].
    pub fn from_yaml(contents: impl AsRef<[u8]>) -> Option<Result<Self, Invalid>> {
        let text = decode(contents.as_ref(), yaml::LARGEST_FILE)
            .ok()
            .filter(|it| it.contains("extends"))?;
        let tree = yaml::Node::parse(&text).ok()?;
        tree.get("extends")?;
        let read = tree
            .read()
            .and_then(|it: Self| validate::version(it.version.into()).map_or(Ok(it), Err));
        Some(read.map_err(|it| Invalid::new(vec![it]).with_text(&text)))
    }

    #[doc(hidden)]
    pub fn to_yaml(&self) -> Result<String, impl std::error::Error + use<>> {
        serde_saphyr::to_string(self)
    }

    /// Adds itself to the scenario that it `extends`, which was read with its `set`.
    pub fn apply_to(&self, mut scenario: Scenario) -> Scenario {
        let Self { description, kubernetes, profile, insert, slack, end_state, .. } = self.clone();
        if !description.is_empty() {
            scenario.description = description;
        }
        scenario.kubernetes = kubernetes.or(scenario.kubernetes);
        scenario.profile = profile.or(scenario.profile);
        scenario.slack = slack.or(scenario.slack);
        scenario.insert.extend(insert);
        if let Some(EndState { at_rest, objects, within }) = end_state {
            let mut own =
                at_rest.into_iter().fold(scenario.end_state.unwrap_or_default(), EndState::at_rest);
            for (object, facts) in objects {
                own.objects.entry(object).or_default().extend(facts);
            }
            scenario.end_state = Some(EndState { within: within.max(own.within), ..own });
        }
        scenario
    }
}
