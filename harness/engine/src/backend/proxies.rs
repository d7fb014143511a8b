//! Starts the proxies of a local control plane, and points its own clients at them.

use std::{collections::BTreeMap, fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use kubegale_model::{
    base::names::{CONTROLLER_MANAGER, SCHEDULER},
    scenario::{Disturbance, Scenario},
};
use serde_json::Value;

use super::{ControlPlane, KUBECONFIG};
use crate::{
    client::Identity,
    error::{Context, Result},
    options::Options,
    os::{health::Health, pki::Credential, tls},
    proxy::{Proxy, Setting},
};

const ACTION: &str = "set up a proxy";

/// `dir` has the control plane's keys and kubeconfigs, and no component has read them yet.
pub(super) async fn start(
    dir: &Path,
    scenario: &Scenario,
    options: &Options,
    has_streaming_disabled: bool,
    health: &Health,
) -> Result<BTreeMap<String, Proxy>> {
    let read = |name: &str| fs::read_to_string(dir.join(name)).could_not(ACTION);
    let mut proxies = BTreeMap::new();
    for target in options.proxied_in(scenario) {
        let own = scenario
            .disturbances()
            .filter(|it| it.target == target)
            .filter_map(|it| it.disturbance().ok());
        let mut setting = Setting {
            acceptor: tls::api_acceptor(
                &Credential { certificate: read("api.crt")?, key: read("api.key")? },
                &read("api-ca.crt")?,
            )?,
            admin: Identity::from_kubeconfig(&dir.join(KUBECONFIG), None).await?,
            certificate: None,
            marks: own
                .filter_map(|it| {
                    if let Disturbance::RestartOnOld(_, write) = it { Some(write) } else { None }
                })
                .collect(),
            keeps_writes: options.takes_census,
            has_streaming_disabled,
        };
        let file = match target {
            CONTROLLER_MANAGER => "controllers.kubeconfig",
            SCHEDULER => "scheduler.kubeconfig",
            _ => {
                proxies.insert(target.to_owned(), Proxy::start(setting, health)?);
                continue;
            }
        };
        let mut kubeconfig: Value = serde_json::from_str(&read(file)?).could_not(ACTION)?;
        let encoded =
            kubeconfig["users"][0]["user"]["client-certificate-data"].as_str().unwrap_or_default();
        let certificate =
            pem::parse(BASE64_STANDARD.decode(encoded).could_not(ACTION)?).could_not(ACTION)?;
        setting.certificate = Some((
            certificate.into_contents(),
            Identity::from_kubeconfig(&dir.join(file), None).await?,
        ));
        let proxy = Proxy::start(setting, health)?;
        kubeconfig["clusters"][0]["cluster"]["server"] =
            format!("https://127.0.0.1:{}", proxy.port).into();
        fs::write(dir.join(file), kubeconfig.to_string()).could_not(ACTION)?;
        proxies.insert(target.to_owned(), proxy);
    }
    Ok(proxies)
}

impl ControlPlane {
    /// The administrator, at the address that `client` is to call.
    pub(crate) fn admin_as_seen_by(&self, client: &str) -> Result<Identity> {
        self.proxies
            .get(client)
            .map_or_else(|| Ok(self.admin.clone()), |it| self.admin.at_port(it.port))
    }
}
