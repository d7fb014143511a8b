//! `manifests/releases.yaml`.

use std::{collections::BTreeMap, sync::LazyLock};

use kubegale_model::base::{Version, yaml};
use serde::Deserialize;

use crate::error::{Error, Result};

const OLDEST_MINOR: u64 = 18;

type ByPlatform = BTreeMap<String, Package>;

#[derive(Deserialize)]
pub(crate) struct Pins {
    pub(super) etcd: ByPlatform,
    pub(super) kind: ByPlatform,
    pub(super) bubblewrap: ByPlatform,
    pub(super) official: Official,
    pub(crate) kubernetes: Vec<Release>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Official {
    pub(super) etcd: Vec<String>,
    pub(super) kind: String,
    /// By the release of Kubernetes in each.
    pub(super) kind_images: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Release {
    pub(crate) version: String,
    pub(super) kind_image: Option<String>,
    pub(super) server: ByPlatform,
    pub(super) client: ByPlatform,
}

#[derive(Deserialize)]
pub(super) struct Package {
    pub(super) file: String,
    #[cfg_attr(not(feature = "download"), expect(dead_code))]
    pub(super) sha256: String,
}

impl Package {
    pub(super) fn stem(&self) -> &str {
        self.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2")
    }

    /// conda names a package `NAME-VERSION-BUILD`.
    pub(super) fn version(&self) -> &str {
        self.stem().rsplit('-').nth(1).unwrap_or_default()
    }
}

impl Pins {
    pub(crate) fn get() -> &'static Self {
        static PINS: LazyLock<Pins> = LazyLock::new(|| {
            yaml::parse(include_str!("../../../manifests/releases.yaml"))
                .expect("a test reads this file")
        });
        &PINS
    }

    /// The newest pinned release that `wanted` names, as `1.34` or `1.34.3`. If there is none,
    /// `wanted` itself.
    pub(crate) fn resolve(&self, wanted: &str) -> Result<String> {
        let version = wanted.trim().trim_start_matches('v');
        let pinned = || self.kubernetes.iter().map(|release| release.version.as_str());
        if let Some(found) = pinned().find(|it| is_named_by(it, version)) {
            return Ok(found.to_owned());
        }
        // The text becomes a part of a path and of an address, so a build's `+` is not taken.
        let numbers = Version::parse(version)
            .filter(|_| !version.contains('+'))
            .map(|it| it.major_and_minor());
        match numbers {
            Some((1, OLDEST_MINOR..)) => Ok(version.to_owned()),
            Some((1, minor @ 2..=9)) if version == format!("1.{minor}") => {
                Err(Error::bad_input(format!(
                    "`{version}` is too old a release. If a YAML reader made it of 1.{minor}0, put that in quotes"
                )))
            }
            _ => Err(Error::bad_input(format!(
                "`{}` is not a Kubernetes release from 1.{OLDEST_MINOR} on: name one, or choose from {}",
                wanted.escape_debug(),
                Vec::from_iter(pinned()).join(", ")
            ))),
        }
    }

    /// The release of etcd that `wanted` names, as `3.6` or `3.6.4`.
    pub(super) fn resolve_etcd(&self, wanted: &str) -> Result<String> {
        let version = wanted.trim().trim_start_matches('v');
        let pinned = self.etcd.values().map(Package::version);
        let known = Vec::from_iter(pinned.chain(self.official.etcd.iter().map(String::as_str)));
        if let Some(found) = known.iter().find(|it| is_named_by(it, version)) {
            return Ok((*found).to_owned());
        }
        let is_whole = version.split('.').count() >= 3 && !version.contains('+');
        match Version::parse(version).map(|it| it.major_and_minor()) {
            Some((3, 4..)) if is_whole => Ok(version.to_owned()),
            _ => Err(Error::bad_input(format!(
                "--etcd: `{}` is not a release from 3.4.0 on: give all three numbers, or choose from {}",
                wanted.escape_debug(),
                known.join(", ")
            ))),
        }
    }
}

/// Whether `wanted` is `release`, or its first two numbers.
pub(super) fn is_named_by(release: &str, wanted: &str) -> bool {
    release == wanted || release.rsplit_once('.').is_some_and(|(minor, _)| minor == wanted)
}

#[cfg(test)]
mod tests {
    use super::Pins;

    #[test]
    fn a_minor_release_is_its_newest_pin() {
        let resolve = |wanted| Pins::get().resolve(wanted).ok();
        for (wanted, version) in [
            ("1.33", "1.33.4"),
            ("v1.33.2", "1.33.2"),
            ("1.30", "1.30.3"),
            ("1.27", "1.27"),
            ("1.35.0-rc.1", "1.35.0-rc.1"),
        ] {
            assert_eq!(resolve(wanted).as_deref(), Some(version));
        }
        for wanted in
            ["", "1", "1.3", "1.17.2", "1.33.", "1.033", "1.35-rc.1", "1.35.0-../x", "latest"]
        {
            assert_eq!(resolve(wanted), None, "{wanted}");
        }
    }

    #[test]
    fn etcd_needs_three_numbers_unless_its_minor_release_is_known() {
        let resolve = |wanted| Pins::get().resolve_etcd(wanted).ok();
        for (wanted, version) in [("3.4", "3.4.16"), ("v3.6", "3.6.14"), ("3.7.1", "3.7.1")] {
            assert_eq!(resolve(wanted).as_deref(), Some(version));
        }
        for wanted in ["", "3", "3.99", "3.3.27", "1.34.3", "3.6.0-../x", "3.6.0+a", "latest"] {
            assert_eq!(resolve(wanted), None, "{wanted}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_release_is_safe_in_a_path_and_stays_itself(wanted in r" ?v?1\.[1-3][0-9](\.[0-9]-?)?[a-z0-9./?%é -]{0,2}") {
            if let Ok(version) = Pins::get().resolve(&wanted) {
                assert!(version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c)), "{version}");
                assert_eq!(Pins::get().resolve(&version).unwrap(), version);
            }
        }
    }
}
