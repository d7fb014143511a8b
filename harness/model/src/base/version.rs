//! The versions of Kubernetes and of etcd.

/// A release such as `1.34.3`. A pre-release or a vendor's build counts as the release itself.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(semver::Version);

impl Version {
    /// The release with these three numbers.
    pub const fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self(semver::Version::new(major, minor, patch))
    }

    /// Reads `1.34`, `v1.34.3` or `1.35.0-rc.1`. A missing patch number is 0.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches('v');
        let patch = if text.matches('.').count() == 1 { ".0" } else { "" };
        let version = semver::Version::parse(&format!("{text}{patch}")).ok()?;
        Some(Self::new(version.major, version.minor, version.patch))
    }

    /// What a program reports of itself. A build with no version, such as `v0.0.0-master`, is
    /// taken for newer than any release.
    pub fn reported(text: &str) -> Self {
        Self::parse(text).filter(|it| it.0.major > 0).unwrap_or(Self::new(u64::MAX, 0, 0))
    }

    /// The first two numbers.
    pub fn major_and_minor(&self) -> (u64, u64) {
        (self.0.major, self.0.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_suffix_changes_a_release(minor: u32, patch: u32, suffix in r"([-+][a-z]{1,4}(\.[1-9])?)?") {
            let release = Version::new(1, minor.into(), patch.into());
            proptest::prop_assert!(Version::reported("v0.0.0-master") > release);
            proptest::prop_assert_eq!(Version::reported(&format!("v1.{minor}.{patch}{suffix}")), release);
        }
    }
}
