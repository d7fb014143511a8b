//! Gives a program what a container has: its own network, host name and mounts. It needs no root.
//!
//! This keeps replicas apart and ports off the machine. It is no defence against the program.

mod network;
mod root;

use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use kubegale_model::base::digest;
pub(crate) use network::{Duplex, Network, Relay};
pub(crate) use root::Mount;

use super::process::{ProcessGroup, output};
use crate::error::{Context, Error, Result};

const RELAY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/relay"));
const NAMESPACES: [&str; 4] =
    ["--unshare-net", "--unshare-uts", "--cap-add", "CAP_NET_BIND_SERVICE"];
/// Where the relay and its sockets are, as the program sees them.
const INSIDE: [&str; 2] = ["/.kubegale/relay", "/.kubegale/sockets"];
/// The kernel's settings that forbid user namespaces, each with the value that does and one that does not.
const SWITCHES: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "10000"),
];

#[derive(Clone)]
pub(crate) struct Sandbox {
    bubblewrap: PathBuf,
    relay: PathBuf,
}

/// What one program finds around it.
pub(crate) struct Layout<'a> {
    pub(crate) program: &'a Path,
    /// The folder that it runs in.
    pub(crate) folder: &'a Path,
    pub(crate) host_name: &'a str,
    pub(crate) mounts: Vec<Mount>,
    /// The port of its loopback that leads to the API server.
    pub(crate) api_port: u16,
}

impl Sandbox {
    /// Tries it out. The relay goes into `cache`, since temporary folders often may hold no programs.
    pub(crate) async fn new(bubblewrap: PathBuf, cache: &Path) -> Result<Self> {
        let relay =
            cache.join(format!("relay-{:016x}", digest(0, &String::from_utf8_lossy(RELAY))));
        if !relay.is_file() {
            let install = || {
                fs::create_dir_all(cache)?;
                let mut file = tempfile::Builder::new()
                    .permissions(PermissionsExt::from_mode(0o755))
                    .tempfile_in(cache)?;
                file.write_all(RELAY)?;
                file.into_temp_path().persist(&relay).map_err(std::io::Error::from)
            };
            install()
                .could_not(format!("write {} (KUBEGALE_CACHE_DIR moves it)", relay.display()))?;
        }
        let mut trial = Command::new(&bubblewrap);
        trial.args(NAMESPACES).args(["--dev-bind", "/", "/"]).arg(&relay).stdin(Stdio::null());
        output(trial).await.map_err(|error| {
            let remedy = remedy(|name| fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/"))).ok());
            Error::environment(format!("`replaces` needs user namespaces, and none could be made: {error}\n  {remedy}\n  A plain process with `services` needs none."))
        })?;
        Ok(Self { bubblewrap, relay })
    }

    /// A command for `group`, to which the program's arguments can be added. Its standard input
    /// must stay open for as long as it runs.
    pub(crate) fn command(
        &self,
        group: &ProcessGroup,
        relay: &Relay,
        mut layout: Layout<'_>,
    ) -> Command {
        let ours = [self.relay.as_path(), relay.folder()].into_iter().zip(INSIDE);
        layout.mounts.extend(ours.map(|(source, target)| Mount {
            source: source.into(),
            target: target.into(),
            is_read_only: false,
        }));
        let needed = [layout.folder, layout.program.parent().unwrap_or(layout.program)];
        let mut command = group.command(&self.bubblewrap);
        command.args(NAMESPACES).args(["--hostname", layout.host_name]);
        command
            .args(root::arguments(Path::new("/"), layout.mounts, &needed))
            .arg("--chdir")
            .arg(layout.folder);
        command
            .args(INSIDE)
            .arg(layout.api_port.to_string())
            .arg(layout.program)
            .stdin(Stdio::piped());
        command
    }
}

fn remedy(setting: impl Fn(&str) -> Option<String>) -> String {
    let closed =
        SWITCHES.iter().find(|(name, off, _)| setting(name).is_some_and(|it| it.trim() == *off));
    match closed {
        Some((name, _, on)) => format!("This allows them: sudo sysctl -w {name}={on}"),
        None => "In a container, `docker run --privileged` allows them.".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::remedy;

    #[test]
    fn the_remedy_names_the_setting_that_is_in_the_way() {
        assert!(
            remedy(|_| Some("1\n".into()))
                .ends_with("sysctl -w kernel.apparmor_restrict_unprivileged_userns=0")
        );
        assert!(
            remedy(|name| name.starts_with("user.").then(|| "0\n".into()))
                .ends_with("max_user_namespaces=10000")
        );
        assert!(remedy(|_| None).contains("--privileged"));
    }
}
