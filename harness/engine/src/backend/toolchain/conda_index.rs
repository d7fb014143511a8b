//! Reads which builds of the Kubernetes server conda-forge has, and their checksums.

use std::{collections::BTreeMap, fmt, fs::File, io, path::Path};

use kubegale_model::base::Version;
use serde::{Deserialize, Deserializer, de};

use super::{Package, Platform, SERVER_PACKAGE, is_named_by, mirror::Mirror};
use crate::{
    error::{Context, Error, Result},
    options::Options,
};

pub(super) struct Servers {
    platform: String,
    /// The newest build of the newest release comes last.
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Index {
    #[serde(default, deserialize_with = "only_servers")]
    packages: BTreeMap<String, Record>,
    #[serde(default, deserialize_with = "only_servers", rename = "packages.conda")]
    conda_packages: BTreeMap<String, Record>,
}

#[derive(Deserialize)]
struct Record {
    build_number: u64,
    sha256: Option<String>,
}

/// The index lists hundreds of thousands of packages, so the others are dropped as they are read.
fn only_servers<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Record>, D::Error> {
    struct OnlyServers;

    impl<'de> de::Visitor<'de> for OnlyServers {
        type Value = BTreeMap<String, Record>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("packages by their file names")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut all: A) -> Result<Self::Value, A::Error> {
            let mut servers = BTreeMap::new();
            while let Some(file) = all.next_key::<String>()? {
                // The name becomes a part of a path.
                if file.rsplitn(3, '-').nth(2) == Some(SERVER_PACKAGE) && !file.contains('/') {
                    servers.insert(file, all.next_value()?);
                } else {
                    all.next_value::<de::IgnoredAny>()?;
                }
            }
            Ok(servers)
        }
    }

    from.deserialize_map(OnlyServers)
}

fn read(file: &Path) -> io::Result<Vec<Package>> {
    let text = io::BufReader::new(zstd::Decoder::new(File::open(file)?)?);
    let Index { packages, conda_packages } = serde_json::from_reader(text)?;
    let builds = packages.into_iter().chain(conda_packages).filter_map(|(file, record)| {
        let package = Package { file, sha256: record.sha256? };
        Some(((Version::parse(package.version())?, record.build_number), package))
    });
    Ok(BTreeMap::from_iter(builds).into_values().collect())
}

impl Servers {
    pub(super) async fn fetch(
        mirror: &Mirror,
        platform: Platform,
        options: &Options,
    ) -> Result<Self> {
        let platform = platform.in_conda();
        let path = format!("{platform}/repodata.json.zst");
        let file = tempfile::NamedTempFile::new().could_not("create a temporary file")?;
        options.stage(format!("downloading {path}"));
        mirror.save(&path, file.path(), options).await?;
        let packages = tokio::task::spawn_blocking(move || read(file.path())).await;
        let packages = packages.could_not(format!("read {path}"))?;
        let packages =
            packages.map_err(|it| mirror.failure(format!("could not read {path}: {it}")))?;
        Ok(Self { platform, packages })
    }

    /// The newest build of the release that `wanted` names, as `1.35` or `1.35.2`.
    pub(super) fn newest(&self, wanted: &str) -> Result<&Package> {
        const MOST_LISTED: usize = 8;
        let newest_first = || self.packages.iter().rev();
        newest_first().find(|it| is_named_by(it.version(), wanted)).ok_or_else(|| {
            let mut versions = Vec::from_iter(newest_first().map(Package::version));
            versions.dedup();
            versions.truncate(MOST_LISTED);
            let others = match versions.is_empty() {
                true => String::new(),
                false => format!(" Its newest are {}.", versions.join(", ")),
            };
            Error::environment(format!(
                "conda-forge has no Kubernetes {wanted} for {}.{others} `--backend kind` and --bin-dir need none.",
                self.platform
            ))
        })
    }
}
