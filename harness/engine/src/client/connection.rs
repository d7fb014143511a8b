//! An administrator's way into one cluster.

use kubegale_model::{
    base::{Version, names::API_SERVER},
    history::ClusterFacts,
};

use super::{
    Api, Discovery, Identity, Retries, Tenancy,
    manifest::{Bundle, Writer},
};
use crate::error::Result;

pub(crate) struct Connection {
    pub(crate) api: Api,
    pub(crate) discovery: Discovery,
    pub(crate) tenancy: Tenancy,
    /// The API server's.
    pub(crate) release: Version,
}

impl Connection {
    pub(crate) fn new(admin: &Identity, tenancy: Tenancy, facts: &ClusterFacts) -> Result<Self> {
        let server = facts.components.iter().find(|it| it.name == API_SERVER);
        let (api, release) =
            (admin.connect()?.patient(), Version::reported(server.map_or("", |it| &it.version)));
        Ok(Self { discovery: Discovery::new(&api), api, tenancy, release })
    }

    /// One for a single operation. With `retries`, it repeats each call that is refused for now,
    /// until its caller gives up.
    pub(crate) fn fork(&self, retries: Option<Retries>) -> Self {
        let api = Api { retries, ..self.api.clone() };
        Self {
            discovery: self.discovery.through(&api),
            api,
            tenancy: self.tenancy.clone(),
            release: self.release.clone(),
        }
    }

    pub(crate) async fn write(&self, bundle: &Bundle) -> Result<()> {
        Writer::new(self).write_all(bundle).await
    }
}
