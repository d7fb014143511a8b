//! The operating system and the processor that programs must be built for.

use std::env::consts::{ARCH, OS};

/// Both are spelt as Rust spells them.
#[derive(Clone, Copy)]
pub(super) struct Platform {
    pub(super) os: &'static str,
    pub(super) arch: &'static str,
}

impl Platform {
    pub(super) const HERE: Self = Self { os: OS, arch: ARCH };

    pub(super) fn is_macos(self) -> bool {
        self.os == "macos"
    }

    /// The name of its folder in a conda channel, and in our cache.
    pub(super) fn in_conda(self) -> String {
        match (self.os, self.arch) {
            ("linux", "x86_64") => "linux-64".to_owned(),
            ("macos", "x86_64") => "osx-64".to_owned(),
            ("macos", "aarch64") => "osx-arm64".to_owned(),
            (os, arch) => format!("{os}-{arch}"),
        }
    }

    /// `GOOS` and `GOARCH`, if Kubernetes, etcd and kind publish programs for it.
    pub(super) fn in_go(self) -> Option<(&'static str, &'static str)> {
        let os = match self.os {
            "linux" => "linux",
            "macos" => "darwin",
            _ => return None,
        };
        match self.arch {
            "x86_64" => Some((os, "amd64")),
            "aarch64" => Some((os, "arm64")),
            _ => None,
        }
    }
}
