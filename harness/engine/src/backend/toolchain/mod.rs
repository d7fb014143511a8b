//! Finds the programs that a cluster needs: in `--bin-dir`, in the cache, or by download.

#[cfg(feature = "download")]
mod conda_index;
#[cfg_attr(not(feature = "download"), path = "no_download.rs")]
mod download;
#[cfg(feature = "download")]
mod mirror;
mod pins;
mod platform;
#[cfg(all(test, feature = "download"))]
mod tests;
#[cfg(feature = "download")]
mod unpack;

use std::{
    env,
    path::{Path, PathBuf},
};

use kubegale_model::base::{
    Backend, Version,
    names::{API_SERVER, CONTROL_PLANE, ETCD},
};
pub(crate) use pins::Pins;
use pins::{Package, Release, is_named_by};
use platform::Platform;

use crate::{
    error::{Context, Error, ErrorKind, Result},
    options::Options,
    os::{file_lock::lock, process, sandbox::Sandbox},
};

pub(crate) const KIND: &str = "kind";
pub(crate) const KUBECTL: &str = "kubectl";
const BUBBLEWRAP: &str = "bwrap";
/// The conda package with the API server, the controller manager and the scheduler.
const SERVER_PACKAGE: &str = "kubernetes-server";
/// From this release on, kubeadm needs a configuration that the pinned kind cannot write.
const FIRST_FOR_NEW_KIND: Version = Version::new(1, 36, 0);
/// From this release on, streamed lists cannot be turned off, and the pinned etcd cannot serve them.
const FIRST_FOR_NEW_ETCD: Version = Version::new(1, 38, 0);

#[derive(Clone)]
pub(crate) struct Toolchain<'a> {
    options: &'a Options,
    bin_dir: Option<PathBuf>,
    /// It lacks its third number if no pin has the minor release that was asked for.
    version: String,
    /// The release of etcd that was asked for.
    etcd: Option<String>,
    platform: Platform,
}

/// Where a program comes from.
#[cfg_attr(not(feature = "download"), expect(dead_code))]
enum Source {
    Pinned(&'static Package),
    /// conda-forge's build of this release, since Kubernetes publishes no server for macOS.
    CondaForge(String),
    /// The project's own release.
    Official {
        version: String,
        os: &'static str,
        arch: &'static str,
    },
}

impl<'a> Toolchain<'a> {
    pub(crate) fn new(options: &'a Options) -> Result<Self> {
        let pins = Pins::get();
        let mut version =
            pins.resolve(options.kubernetes.as_ref().unwrap_or(&pins.kubernetes[0].version))?;
        if options.backend == Backend::Kind
            && let Some(patch) =
                pins.official.kind_images.keys().find(|it| is_named_by(it, &version))
        {
            version.clone_from(patch);
        }
        let bin_dir = options.bin_dir.as_deref().map(checked_bin_dir).transpose()?;
        let etcd = options.etcd.as_deref().map(|it| pins.resolve_etcd(it)).transpose()?;
        let this = Self { options, bin_dir, version, etcd, platform: Platform::HERE };
        match (&this.etcd, this.own(ETCD)) {
            (Some(_), _) if options.backend != Backend::Local => Err(Error::bad_input(format!(
                "--etcd does not go with the {} back end, which has its own",
                options.backend
            ))),
            (Some(_), Some(own)) => {
                Err(Error::bad_input(format!("--etcd does not go with {}", own.display())))
            }
            _ => Ok(this),
        }
    }

    fn cache(&self) -> Result<PathBuf> {
        Ok(cache_dir()?.join(self.platform.in_conda()))
    }

    fn pinned(&self) -> Option<&'static Release> {
        Pins::get().kubernetes.iter().find(|release| release.version == self.version)
    }

    /// Settles on the newest patch release, if none was named or pinned.
    pub(crate) async fn settled(self) -> Result<Self> {
        if self.version.matches('.').count() != 1 {
            return Ok(self);
        }
        let newest = download::newest_patch(&self.version, self.platform, self.options);
        let version = newest.await.or_else(|error| {
            let cached = self.newest_patch_in_cache().ok_or(error)?;
            self.options.stage(format!(
                "the newest {} could not be looked up: using {cached} from the cache",
                self.version
            ));
            Ok::<_, Error>(cached)
        })?;
        Ok(Self { version, ..self })
    }

    fn newest_patch_in_cache(&self) -> Option<String> {
        let prefix = match self.platform.is_macos() {
            true => format!("{SERVER_PACKAGE}-{}.", self.version),
            false => official_name(API_SERVER, &format!("{}.", self.version)),
        };
        let entries = std::fs::read_dir(self.cache().ok()?).ok()?;
        let patches = entries
            .flatten()
            .filter_map(|it| it.file_name().to_str()?.strip_prefix(&prefix)?.parse::<u32>().ok());
        Some(format!("{}.{}", self.version, patches.max()?))
    }

    pub(crate) fn kind_image(&self) -> String {
        let pinned = self.pinned().and_then(|release| release.kind_image.as_ref());
        let known = pinned.or(Pins::get().official.kind_images.get(&self.version));
        let image = self.options.kind_image.as_ref().or(known);
        image.cloned().unwrap_or_else(|| format!("kindest/node:v{}", self.version))
    }

    /// An image whose tag names no release is taken to hold the one that was asked for.
    fn needs_new_kind(&self) -> bool {
        let image = self.kind_image();
        let tag = image.split('@').next().and_then(|it| Version::parse(it.rsplit_once(':')?.1));
        tag.unwrap_or_else(|| Version::reported(&self.version)) >= FIRST_FOR_NEW_KIND
    }

    /// The user's `kind` or `bwrap`, unless it is too old.
    async fn on_path(&self, program: &str) -> Result<Option<PathBuf>> {
        let path = which::which(program).ok().filter(|_| [KIND, BUBBLEWRAP].contains(&program));
        if let Some(kind) = path.as_ref().filter(|_| program == KIND && self.needs_new_kind()) {
            let found = Version::parse(&process::version_of(kind).await?);
            return Ok(path.filter(|_| found >= Version::parse(&Pins::get().official.kind)));
        }
        Ok(path)
    }

    /// The user's own build of `program`, if there is one.
    pub(crate) fn own(&self, program: &str) -> Option<PathBuf> {
        // A broken link counts, so that it is reported and not silently replaced by ours.
        Some(self.bin_dir.as_ref()?.join(program)).filter(|path| path.symlink_metadata().is_ok())
    }

    pub(crate) async fn find(&self, program: &str) -> Result<PathBuf> {
        if let Some(path) = self.own(program) {
            let refusal = || format!("{} is not a program that can be run", path.display());
            return which::which(&path).map_err(|_| Error::bad_input(refusal()));
        }
        if let Some(path) = self.on_path(program).await? {
            return Ok(path);
        }
        let source = self.source(program)?;
        let name = match &source {
            Source::Pinned(package) => package.stem().to_owned(),
            Source::CondaForge(version) => format!("{SERVER_PACKAGE}-{version}"),
            Source::Official { version, .. } => official_name(program, version),
        };
        let cache = self.cache()?;
        let path = cache.join(&name).join("bin").join(program);
        if !path.is_file() {
            std::fs::create_dir_all(&cache)
                .could_not(format!("create {} (KUBEGALE_CACHE_DIR moves it)", cache.display()))?;
            let waiting = || self.options.stage(format!("waiting for another download of {name}"));
            let _lock = lock(&cache.join(format!("{name}.lock")), waiting).await?;
            if !path.is_file() {
                let dir = cache.join(&name);
                download::install(program, &source, self.platform, &dir, self.options).await?;
            }
        }
        Ok(path)
    }

    /// The etcd for the API server, whose release in `--bin-dir` can differ from the one asked for.
    pub(crate) async fn find_etcd(&self) -> Result<PathBuf> {
        let Some(toolchain) = self.select_newer_etcd().await? else { return self.find(ETCD).await };
        match toolchain.find(ETCD).await {
            Err(error) if error.kind() == ErrorKind::Environment => {
                self.options.stage(format!(
                    "using the pinned etcd, with which streamed lists fail, in place of a newer one: {error}"
                ));
                self.find(ETCD).await
            }
            result => result,
        }
    }

    /// `None` if the user has chosen an etcd, or if the default one suits the API server.
    async fn select_newer_etcd(&self) -> Result<Option<Self>> {
        if self.etcd.is_some() || self.own(ETCD).is_some() || self.own(API_SERVER).is_none() {
            return Ok(None);
        }
        let version = process::version_of(&self.find(API_SERVER).await?).await?;
        let etcd = Some(Pins::get().official.etcd[0].clone());
        Ok((Version::reported(&version) >= FIRST_FOR_NEW_ETCD)
            .then(|| Self { etcd, ..self.clone() }))
    }

    /// Makes sure that a process can be given a pod's network and mounts here.
    pub(crate) async fn sandbox(&self) -> Result<Sandbox> {
        if !cfg!(target_os = "linux") {
            return Err(Error::environment(
                "`replaces` needs Linux's namespaces. Here, a plain process with `services` can serve webhooks",
            ));
        }
        Sandbox::new(self.find(BUBBLEWRAP).await?, &self.cache()?).await
    }

    fn source(&self, program: &str) -> Result<Source> {
        let (pins, platform, release) = (Pins::get(), self.platform.in_conda(), self.pinned());
        let pinned = match program {
            BUBBLEWRAP => pins.bubblewrap.get(&platform),
            KIND => pins.kind.get(&platform).filter(|_| !self.needs_new_kind()),
            ETCD => pins.etcd.get(&platform).filter(|package| match &self.etcd {
                Some(wanted) => package.version() == wanted,
                None => release.is_some(),
            }),
            KUBECTL => release.and_then(|release| release.client.get(&platform)),
            _ => release.and_then(|release| release.server.get(&platform)),
        };
        let version = match program {
            KIND => &pins.official.kind,
            ETCD => self.etcd.as_ref().unwrap_or(&pins.official.etcd[0]),
            _ => &self.version,
        };
        let is_server = ![KIND, ETCD, KUBECTL].contains(&program);
        match (pinned, self.platform.in_go()) {
            (Some(package), _) => Ok(Source::Pinned(package)),
            _ if program == BUBBLEWRAP => Err(Error::environment(format!(
                "`replaces` needs bubblewrap, and there is none to download for {platform}: install your distribution's package"
            ))),
            _ if is_server && self.platform.is_macos() => Ok(Source::CondaForge(version.clone())),
            (None, Some((os, arch))) => Ok(Source::Official { version: version.clone(), os, arch }),
            (None, None) => Err(Error::environment(format!(
                "there is no {program} to download for {platform}: put your own in a folder and pass it as --bin-dir"
            ))),
        }
    }
}

fn official_name(program: &str, version: &str) -> String {
    format!("official-{program}-{version}")
}

fn checked_bin_dir(dir: &Path) -> Result<PathBuf> {
    let refuse = |why: String| Error::bad_input(format!("--bin-dir {}: {why}", dir.display()));
    let dir = dir.canonicalize().map_err(|error| refuse(error.to_string()))?;
    let programs = [&CONTROL_PLANE[..], &[KIND, KUBECTL, BUBBLEWRAP]].concat();
    if !programs.iter().any(|program| dir.join(program).symlink_metadata().is_ok()) {
        return Err(refuse(format!("it holds none of {}", programs.join(", "))));
    }
    Ok(dir)
}

pub(super) fn cache_dir() -> Result<PathBuf> {
    let chosen = env::var_os("KUBEGALE_CACHE_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let dir = chosen.or_else(|| Some(dirs::cache_dir()?.join("kubegale")));
    let dir =
        dir.ok_or_else(|| Error::environment("there is no cache folder: set KUBEGALE_CACHE_DIR"))?;
    std::path::absolute(dir).could_not("find the cache folder")
}
