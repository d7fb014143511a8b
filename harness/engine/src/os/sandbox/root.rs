//! Lays out a program's file system: the machine's own, with mounts at any path on top.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

/// These start empty, as in a container.
const PRIVATE: [&str; 2] = ["/tmp", "/var/run"];

#[derive(Debug)]
pub(crate) struct Mount {
    pub(crate) source: PathBuf,
    /// An absolute path with no `..` in it.
    pub(crate) target: PathBuf,
    pub(crate) is_read_only: bool,
}

/// bubblewrap's arguments. `host` is the machine's root, and `needed` stays visible even in `/tmp`.
pub(super) fn arguments(host: &Path, mut mounts: Vec<Mount>, needed: &[&Path]) -> Vec<OsString> {
    mounts.sort_by(|a, b| a.target.cmp(&b.target));
    let mut root = Root { host, mounts: &mounts, needed, arguments: Vec::new() };
    root.add("--dir", &[Path::new(PRIVATE[0])]);
    root.mirror(Path::new("/"));
    for Mount { source, target, .. } in &mounts {
        root.add("--bind", &[source, target]);
    }
    // Only now, since one mount can lie inside another.
    for mount in mounts.iter().filter(|it| it.is_read_only) {
        root.add("--remount-ro", &[&mount.target]);
    }
    root.arguments
}

struct Root<'a> {
    host: &'a Path,
    mounts: &'a [Mount],
    needed: &'a [&'a Path],
    arguments: Vec<OsString>,
}

impl Root<'_> {
    fn add(&mut self, flag: &str, paths: &[&Path]) {
        self.arguments.push(flag.into());
        self.arguments.extend(paths.iter().map(OsString::from));
    }

    /// A mount point below a folder that is bound whole would be made on the machine itself. So
    /// each folder on the way to one is made anew, and its entries are bound one by one.
    fn mirror(&mut self, folder: &Path) {
        let entries = fs::read_dir(self.host.join(folder.strip_prefix("/").unwrap_or(folder)));
        for entry in entries.into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            let is_needed =
                self.needed.iter().any(|it| *it != Path::new("/") && path.starts_with(it));
            let is_private = !is_needed && PRIVATE.iter().any(|it| path.starts_with(it));
            let leads_to = |other: &Path| other.starts_with(&path);
            if self.mounts.iter().any(|it| it.target == path) {
                continue;
            }
            if self.mounts.iter().any(|it| leads_to(&it.target))
                || PRIVATE.iter().any(|it| leads_to(it.as_ref()))
                || (is_private && self.needed.iter().any(|it| leads_to(it)))
            {
                self.add("--dir", &[&path]);
                self.mirror(&path);
            } else if !is_private {
                match fs::read_link(entry.path()) {
                    Ok(link) => self.add("--symlink", &[&link, &path]),
                    Err(_) => self.add("--dev-bind-try", &[&entry.path(), &path]),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_mount_point_lies_in_a_folder_of_the_machine() {
        let host = tempfile::tempdir().unwrap();
        for folder in [
            "usr/bin",
            "etc/ssl",
            "etc/config/old",
            "run/secrets",
            "var/lib",
            "tmp/other",
            "tmp/my/project/bin",
        ] {
            fs::create_dir_all(host.path().join(folder)).unwrap();
        }
        std::os::unix::fs::symlink("../run", host.path().join("var/run")).unwrap();
        std::os::unix::fs::symlink("usr/bin", host.path().join("bin")).unwrap();
        let mounts = ["/etc/config", "/var/run/secrets/token", "/bin/tool", "/tmp/certs"];
        let mounts = mounts.map(|it| Mount {
            source: "volume".into(),
            target: it.into(),
            is_read_only: false,
        });
        let arguments = arguments(host.path(), mounts.into(), &[Path::new("/tmp/my/project")]);
        let mut bound = Vec::from_iter(
            arguments
                .windows(3)
                .filter(|it| it[0] == "--dev-bind-try" || it[0] == "--symlink")
                .map(|it| &it[2]),
        );
        bound.sort();
        assert_eq!(bound, ["/etc/ssl", "/run", "/tmp/my/project", "/usr", "/var/lib"]);
    }
}
