//! The places that programs are fetched from.

use std::{env, fs::File, io::Write, path::Path, time::Duration};

use rattler_conda_types::{Channel, ChannelConfig};
use reqwest::{Response, Url};
use sha2::{Digest, Sha256};

use crate::{
    error::{Context, Error, Result, with_causes},
    options::{Options, Progress},
    os::pki,
};

/// Far more than a list of checksums.
const LONGEST_TEXT: usize = 1 << 20;
/// Ten times the largest package, so that a server that never stops does not fill the disk.
const LARGEST_FILE: u64 = 2 << 30;

pub(super) struct Mirror {
    /// The environment variable that moves it.
    variable: &'static str,
    base: String,
}

impl Mirror {
    pub(super) fn conda_forge() -> Self {
        let config = ChannelConfig::default_with_root_dir("/".into());
        Self::new(
            "KUBEGALE_MIRROR",
            Channel::from_name("conda-forge", &config).base_url.url().as_str(),
        )
    }

    pub(super) fn kubernetes() -> Self {
        Self::new("KUBEGALE_KUBERNETES_MIRROR", "https://dl.k8s.io/release")
    }

    pub(super) fn etcd() -> Self {
        Self::new("KUBEGALE_ETCD_MIRROR", "https://github.com/etcd-io/etcd/releases/download")
    }

    pub(super) fn kind() -> Self {
        Self::new(
            "KUBEGALE_KIND_MIRROR",
            "https://github.com/kubernetes-sigs/kind/releases/download",
        )
    }

    fn new(variable: &'static str, default: &str) -> Self {
        let chosen = env::var(variable).ok().filter(|base| !base.is_empty());
        Self { variable, base: chosen.unwrap_or_else(|| default.to_owned()) }
    }

    #[cfg(test)]
    pub(super) fn at(base: String) -> Self {
        Self { base, ..Self::conda_forge() }
    }

    /// An error that says what can be done about it.
    pub(super) fn failure(&self, problem: String) -> Error {
        Error::environment(format!(
            "{problem}. Try again, set {} to a mirror, or pass --bin-dir.",
            self.variable
        ))
    }

    fn url(&self, path: &str) -> Result<Url> {
        let url = Url::parse(&format!("{}/{path}", self.base.trim_end_matches('/')));
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            Error::bad_input(format!("{} is not an http or https address", self.variable))
        })
    }

    /// Hands `take` each piece of the file, with the length of the whole if that is known.
    async fn read(
        &self,
        path: &str,
        mut take: impl FnMut(&[u8], Option<u64>) -> Result<()>,
    ) -> Result<()> {
        let url = self.url(path)?;
        // Only the host is named, since a mirror's address can hold a token.
        let host = url.host_str().unwrap_or_default().to_owned();
        let failed = |error: reqwest::Error| {
            let cause = with_causes(&error.without_url());
            self.failure(format!("could not download {path} from {host}: {cause}"))
        };
        pki::crypto_provider();
        let patience = Duration::from_secs(60);
        let client =
            reqwest::Client::builder().connect_timeout(patience).read_timeout(patience).build();
        let response = client.map_err(failed)?.get(url).send().await;
        let mut response = response.and_then(Response::error_for_status).map_err(failed)?;
        let total = response.content_length();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            take(&chunk, total)?;
        }
        Ok(())
    }

    pub(super) async fn text(&self, path: &str) -> Result<String> {
        let mut bytes = Vec::new();
        self.read(path, |chunk, _| {
            bytes.extend_from_slice(chunk);
            match bytes.len() {
                ..LONGEST_TEXT => Ok(()),
                _ => Err(self.failure(format!("{path} is far too long"))),
            }
        })
        .await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Returns the SHA-256 of what it wrote to `to`.
    pub(super) async fn save(&self, path: &str, to: &Path, options: &Options) -> Result<String> {
        let (writing, name) =
            (format!("write {}", to.display()), path.rsplit('/').next().unwrap_or(path));
        let (mut file, mut hash, mut bytes) =
            (File::create(to).could_not(&writing)?, Sha256::new(), 0);
        self.read(path, |chunk, total| {
            hash.update(chunk);
            bytes += chunk.len() as u64;
            if bytes.max(total.unwrap_or(0)) > LARGEST_FILE {
                return Err(self.failure(format!(
                    "{name} is larger than the limit of {} GiB",
                    LARGEST_FILE >> 30
                )));
            }
            options.tell(Progress::Download { file: name.to_owned(), bytes, total });
            file.write_all(chunk).could_not(&writing)
        })
        .await?;
        Ok(hex::encode(hash.finalize()))
    }
}
