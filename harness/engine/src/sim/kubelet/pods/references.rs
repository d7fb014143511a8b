//! The Secrets, ConfigMaps and tokens that a pod's spec names.

use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::sim::kubelet) enum Source {
    Secret,
    ConfigMap,
}

impl Source {
    pub(in crate::sim::kubelet) fn kind(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::ConfigMap => "configmap",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::sim::kubelet) struct Reference {
    pub(in crate::sim::kubelet) source: Source,
    pub(in crate::sim::kubelet) name: String,
    pub(super) keys: Vec<String>,
    /// The volume that it fills, unless it fills a container's environment.
    pub(super) volume: Option<String>,
    pub(super) is_optional: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::sim::kubelet) struct Token {
    #[serde(alias = "1")]
    pub(in crate::sim::kubelet) audience: String,
    #[serde(alias = "2")]
    pub(in crate::sim::kubelet) expiration_seconds: u64,
}

/// In protobuf, a name is a message of its own.
#[derive(Default, Deserialize)]
struct Name(String);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    #[serde(alias = "1")]
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "N: Deserialize<'de> + Default")]
struct Files<N = Name> {
    #[serde(alias = "1", alias = "secretName")]
    name: N,
    #[serde(alias = "2")]
    items: Vec<Item>,
    #[serde(alias = "4")]
    optional: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Projection {
    #[serde(alias = "1")]
    secret: Option<Files>,
    #[serde(alias = "3")]
    config_map: Option<Files>,
    #[serde(alias = "4")]
    service_account_token: Option<Token>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Projected {
    #[serde(alias = "1")]
    sources: Option<Vec<Projection>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Csi {
    #[serde(alias = "5")]
    node_publish_secret_ref: Option<Files<String>>,
}

/// JSON has the source's fields in the volume itself, and protobuf has them in its field 2.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    #[serde(alias = "1")]
    name: String,
    #[serde(alias = "2")]
    volume_source: Option<VolumeSource>,
    secret: Option<Files<String>>,
    config_map: Option<Files>,
    projected: Projected,
    csi: Csi,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeSource {
    #[serde(alias = "6")]
    secret: Option<Files<String>>,
    #[serde(alias = "19")]
    config_map: Option<Files>,
    #[serde(alias = "26")]
    projected: Projected,
    #[serde(alias = "28")]
    csi: Csi,
}

/// All that a pod's volumes are filled from.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Volume>")]
pub(in crate::sim::kubelet) struct Volumes {
    pub(in crate::sim::kubelet) references: Vec<Reference>,
    pub(in crate::sim::kubelet) tokens: Vec<Token>,
}

impl From<Vec<Volume>> for Volumes {
    fn from(volumes: Vec<Volume>) -> Self {
        let mut all = Self::default();
        for Volume { name: volume, volume_source, secret, config_map, projected, csi } in volumes {
            let VolumeSource { secret, config_map, projected, csi } =
                volume_source.unwrap_or(VolumeSource { secret, config_map, projected, csi });
            let secret = secret
                .or(csi.node_publish_secret_ref)
                .map(|Files { name, items, optional }| Files { name: Name(name), items, optional });
            let own = Projection { secret, config_map, service_account_token: None };
            for part in projected.sources.into_iter().flatten().chain([own]) {
                if let Some(token) =
                    part.service_account_token.filter(|it| !all.tokens.contains(it))
                {
                    all.tokens.push(token);
                }
                for (source, files) in
                    [(Source::Secret, part.secret), (Source::ConfigMap, part.config_map)]
                {
                    if let Some(Files { name: Name(name), items, optional: is_optional }) = files {
                        let (keys, volume) =
                            (items.into_iter().map(|it| it.key).collect(), Some(volume.clone()));
                        all.references.push(Reference { source, name, keys, volume, is_optional });
                    }
                }
            }
        }
        all
    }
}

/// Leaves out the token's volume. The API server adds it to nearly every pod, and it is always there.
pub(super) fn of_volumes<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Reference>, D::Error> {
    let mut volumes = Vec::<Volume>::deserialize(from)?;
    volumes.retain(|it| !it.name.starts_with("kube-api-access-"));
    Ok(Volumes::from(volumes).references)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Key {
    #[serde(alias = "1")]
    name: Name,
    #[serde(alias = "2")]
    key: String,
    #[serde(alias = "3")]
    optional: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ValueFrom {
    #[serde(alias = "3")]
    config_map_key_ref: Option<Key>,
    #[serde(alias = "4")]
    secret_key_ref: Option<Key>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Variable {
    #[serde(alias = "3")]
    value_from: ValueFrom,
}

pub(in crate::sim::kubelet) fn of_env<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<Reference>, D::Error> {
    let keys = Vec::deserialize(from)?.into_iter().flat_map(|Variable { value_from: it }| {
        [(Source::Secret, it.secret_key_ref), (Source::ConfigMap, it.config_map_key_ref)]
    });
    let named = keys.filter_map(|(source, key)| {
        let Key { name: Name(name), key, optional: is_optional } = key?;
        Some(Reference { source, name, keys: vec![key], volume: None, is_optional })
    });
    Ok(named.collect())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    #[serde(alias = "1")]
    name: Name,
    #[serde(alias = "2")]
    optional: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EnvFrom {
    #[serde(alias = "2")]
    config_map_ref: Option<Whole>,
    #[serde(alias = "3")]
    secret_ref: Option<Whole>,
}

pub(in crate::sim::kubelet) fn of_env_from<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<Reference>, D::Error> {
    let wholes = Vec::deserialize(from)?.into_iter().flat_map(|it: EnvFrom| {
        [(Source::Secret, it.secret_ref), (Source::ConfigMap, it.config_map_ref)]
    });
    let named = wholes.filter_map(|(source, whole)| {
        let Whole { name: Name(name), optional: is_optional } = whole?;
        Some(Reference { source, name, keys: Vec::new(), volume: None, is_optional })
    });
    Ok(named.collect())
}
