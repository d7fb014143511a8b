//! Fetches one package into the cache. It appears there whole and verified, or not at all.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kubegale_model::base::names::ETCD;

use super::{
    KIND, Pins, Platform, Source,
    conda_index::Servers,
    mirror::Mirror,
    unpack::{self, Unpack},
};
use crate::{
    error::{Context, Result},
    options::Options,
};

pub(super) struct Download {
    mirror: Mirror,
    path: String,
    sha256: String,
    /// Who says so.
    warrant: &'static str,
    unpack: Unpack,
}

pub(super) async fn newest_patch(
    minor: &str,
    platform: Platform,
    options: &Options,
) -> Result<String> {
    if platform.is_macos() && options.capabilities().runs_here {
        let servers = Servers::fetch(&Mirror::conda_forge(), platform, options).await?;
        return Ok(servers.newest(minor)?.version().to_owned());
    }
    let (mirror, path) = (Mirror::kubernetes(), format!("stable-{minor}.txt"));
    let version = Pins::get().resolve(&mirror.text(&path).await?).ok();
    let version = version.filter(|version| version.starts_with(&format!("{minor}.")));
    version.ok_or_else(|| mirror.failure(format!("{path} names no release of {minor}")))
}

/// The caller holds the lock of `dir`, so what an earlier try left can be swept away.
pub(super) async fn install(
    program: &str,
    source: &Source,
    platform: Platform,
    dir: &Path,
    options: &Options,
) -> Result<()> {
    let mirror = match (source, program) {
        (Source::Pinned(_) | Source::CondaForge(_), _) => Mirror::conda_forge(),
        (_, ETCD) => Mirror::etcd(),
        (_, KIND) => Mirror::kind(),
        _ => Mirror::kubernetes(),
    };
    Download::locate(program, source, platform, mirror, options)
        .await?
        .install_in(dir, options)
        .await
}

/// `sums` has a line for each file, or only the checksum of the one.
fn checksum_of(file: &str, sums: &str) -> Option<String> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next().filter(|sum| hex::decode(sum).is_ok_and(|it| it.len() == 32))?;
        let is_ours = |name: &str| name.trim_start_matches('*') == file;
        words.next().is_none_or(is_ours).then(|| sum.to_ascii_lowercase())
    })
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Download {
    /// Finds the file on `mirror`, and the checksum that it must have.
    pub(super) async fn locate(
        program: &str,
        source: &Source,
        platform: Platform,
        mirror: Mirror,
        options: &Options,
    ) -> Result<Self> {
        let servers;
        let (package, warrant) = match source {
            Source::Pinned(package) => (*package, "pinned"),
            Source::CondaForge(version) => {
                servers = Servers::fetch(&mirror, platform, options).await?;
                (servers.newest(version)?, "published")
            }
            Source::Official { version, os, arch } => {
                return Self::official(program, version, os, arch, mirror).await;
            }
        };
        let path = format!("{}/{}", platform.in_conda(), package.file);
        Ok(Self {
            mirror,
            path,
            sha256: package.sha256.clone(),
            warrant,
            unpack: unpack::conda_package,
        })
    }

    async fn official(
        program: &str,
        version: &str,
        os: &str,
        arch: &str,
        mirror: Mirror,
    ) -> Result<Self> {
        let (file, unpack): (_, Unpack) = match (program, os) {
            (ETCD, "linux") => (format!("etcd-v{version}-{os}-{arch}.tar.gz"), unpack::etcd_tar),
            (ETCD, _) => (format!("etcd-v{version}-{os}-{arch}.zip"), unpack::etcd_zip),
            (KIND, _) => (format!("kind-{os}-{arch}"), unpack::program),
            _ => (format!("bin/{os}/{arch}/{program}"), unpack::program),
        };
        let path = format!("v{version}/{file}");
        let sums = match program {
            ETCD => format!("v{version}/SHA256SUMS"),
            KIND => format!("{path}.sha256sum"),
            _ => format!("{path}.sha256"),
        };
        let sha256 =
            checksum_of(file_name(&path), &mirror.text(&sums).await?).ok_or_else(|| {
                mirror.failure(format!("{sums} has no checksum for {}", file_name(&path)))
            })?;
        Ok(Self { mirror, path, sha256, warrant: "published", unpack })
    }

    pub(super) async fn install_in(self, dir: &Path, options: &Options) -> Result<()> {
        let Self { mirror, path, sha256: expected, warrant, unpack } = self;
        let (file, scratch) = (file_name(&path), Scratch(dir.with_added_extension("partial")));
        let _ = fs::remove_dir_all(&scratch.0);
        fs::create_dir(&scratch.0).could_not(format!("create {}", scratch.0.display()))?;
        let (archive, unpacked) = (scratch.0.join(file), scratch.0.join("unpacked"));

        options.stage(format!("downloading {path}"));
        let sha256 = mirror.save(&path, &archive, options).await?;
        if sha256 != expected {
            return Err(mirror
                .failure(format!("{file} has SHA-256 {sha256}, not the {warrant} {expected}")));
        }

        options.stage(format!("unpacking {file}"));
        let (dir, action) = (dir.to_owned(), format!("unpack {file} into {}", dir.display()));
        let unpack = tokio::task::spawn_blocking(move || {
            unpack(&archive, &unpacked).could_not(&action)?;
            let _ = fs::remove_dir_all(&dir);
            let moved = fs::rename(&unpacked, &dir).could_not(&action);
            drop(scratch);
            moved
        });
        unpack.await.could_not("unpack")?
    }
}

struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    /// Installs from a mirror that gives `answer`, and returns the error. It hangs up only if it says so.
    async fn refusal(answer: &'static str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mirror = format!("http://user:secret@{}/channel/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut socket, _) = listener.accept().await.unwrap();
            let _ = socket.read(&mut [0; 4096]).await.unwrap();
            socket.write_all(answer.as_bytes()).await.unwrap();
            if !answer.contains("connection: close") {
                std::future::pending::<()>().await;
            }
        });
        let cache = tempfile::tempdir().unwrap();
        // What a download that was killed leaves.
        fs::create_dir_all(cache.path().join("etcd-1-0.partial/unpacked")).unwrap();
        let download = Download {
            mirror: Mirror::at(mirror),
            path: "etcd-1-0.conda".into(),
            sha256: "00".into(),
            warrant: "pinned",
            unpack: unpack::etcd_tar,
        };
        let error =
            download.install_in(&cache.path().join("etcd-1-0"), &Options::new()).await.unwrap_err();
        assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0, "nothing is left in the cache");
        let message = error.to_string();
        assert!(message.contains("KUBEGALE_MIRROR") && !message.contains("secret"), "{message}");
        message
    }

    #[tokio::test]
    async fn a_wrong_checksum_is_refused() {
        let message = refusal("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi").await;
        assert!(message.contains("not the pinned 00"), "{message}");
    }

    #[tokio::test]
    async fn a_download_that_breaks_off_is_refused() {
        let message =
            refusal("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 200\r\n\r\nhi").await;
        assert!(message.contains("could not download etcd-1-0.conda"), "{message}");
    }

    mod hardship {
        #[tokio::test]
        #[ignore = "it waits a minute for the deadline; ci/hardship runs it"]
        async fn a_download_that_stalls_is_given_up() {
            let message = super::refusal("HTTP/1.1 200 OK\r\ncontent-length: 200\r\n\r\nhi").await;
            assert!(message.contains("timed out"), "{message}");
        }
    }

    #[tokio::test]
    async fn a_download_that_would_fill_the_disk_is_refused() {
        let message = refusal("HTTP/1.1 200 OK\r\ncontent-length: 9000000000\r\n\r\nhi").await;
        assert!(message.contains("larger than the limit"), "{message}");
    }

    #[tokio::test]
    async fn a_missing_package_is_reported() {
        let message = refusal("HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n").await;
        assert!(message.contains("404"), "{message}");
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_the_files_own_checksum_is_taken(
            others in r"([0-9a-f]{64} [ *](x?etcd\.sig|xetcd)\r?\n|[ -~]{0,40}\n){0,4}",
            sum in "[0-9a-fA-F]{64}",
            name in r"( [ *]etcd)?(\r?\n)?",
        ) {
            assert_eq!(checksum_of("etcd", &others), None);
            assert_eq!(checksum_of("etcd", &format!("{others}{sum}{name}")), Some(sum.to_lowercase()));
        }
    }
}
