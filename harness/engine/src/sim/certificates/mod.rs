//! Stands in for cert-manager where it is not installed, so that webhooks can be trusted.

mod inject;
mod issue;

use std::collections::BTreeMap;

use futures::future::select_all;
use issue::Issuer;
use kubegale_model::{base::yaml, history::Event};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify, watch};

use super::Sink;
use crate::{
    client::{
        Call, Change, Connection,
        manifest::{Bundle, Manifest},
        objects::Header,
    },
    error::{Context, Result},
};

pub(crate) const GROUP: &str = "cert-manager.io";
const CRD: &str = "certificates.cert-manager.io";
/// It stands in the schema, which is replaced whole when the real CRD is applied over ours.
const MARK: &str = "kubegale stands in for cert-manager.";
const KINDS: [(&str, &str); 3] =
    [("Certificate", "Namespaced"), ("Issuer", "Namespaced"), ("ClusterIssuer", "Cluster")];

fn path_of(kind: &str) -> String {
    format!("/apis/{GROUP}/v1/{}s", kind.to_lowercase())
}

pub(crate) struct Certificates<'a> {
    connection: &'a Connection,
    recorder: Sink,
    /// The CA of each Service whose process got its certificate from kubegale.
    own: BTreeMap<String, String>,
    is_installed: watch::Sender<bool>,
    issuer: Mutex<Issuer>,
}

impl<'a> Certificates<'a> {
    pub(crate) fn new(
        connection: &'a Connection,
        own: BTreeMap<String, String>,
        recorder: Sink,
    ) -> Self {
        Self {
            connection,
            recorder,
            own,
            is_installed: watch::Sender::default(),
            issuer: Mutex::default(),
        }
    }

    /// Whether `bundle` has cert-manager's kinds, and does not bring cert-manager along.
    pub(crate) fn is_needed_by(bundle: &Bundle) -> bool {
        bundle.manifests.iter().any(|it| it.group() == GROUP)
            && bundle.manifests.iter().all(|it| it.object["metadata"]["name"] != CRD)
    }

    /// `None` if the cluster has no CRD for Certificates.
    async fn is_ours(&self) -> Result<Option<bool>> {
        let call = Call::get(format!("{}/{CRD}", inject::CRDS));
        match self.connection.api.fetch::<Value>(&call).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            crd => Ok(Some(
                crd.could_not(call)?["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"]
                    == MARK,
            )),
        }
    }

    /// Adds cert-manager's kinds, unless the cluster has them.
    pub(crate) async fn install(&self) -> Result<()> {
        let _alone = self.issuer.lock().await;
        if self.is_ours().await?.is_some() {
            return Ok(());
        }
        let crds = KINDS.map(|(kind, scope)| {
            let mut crd: Value =
                yaml::parse(include_str!("../../../manifests/cluster/cert-manager.yaml"))
                    .expect("a test reads this file");
            let plural = format!("{}s", kind.to_lowercase());
            crd["metadata"] = json!({"name": format!("{plural}.{GROUP}")});
            (crd["spec"]["names"], crd["spec"]["scope"]) =
                (json!({"kind": kind, "plural": plural}), json!(scope));
            crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = json!(MARK);
            Manifest::ours(crd)
        });
        self.connection.write(&Bundle::of(crds)).await?;
        self.is_installed.send_replace(true);
        Ok(())
    }

    /// Issues and injects all that is due now.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        let (mut issuer, api) = (self.issuer.lock().await, &self.connection.api);
        let is_installed = *self.is_installed.borrow();
        let mut issued = BTreeMap::new();
        if is_installed && self.is_ours().await? == Some(true) {
            let had_issued = issuer.has_issued();
            issued = issuer.catch_up(api).await?;
            if issuer.has_issued() && !had_issued {
                self.recorder.record(Event::Skipped("cert-manager: it is not installed, so kubegale issues Certificates and injects their CAs".into()));
            }
        }
        if issued.is_empty() && self.own.is_empty() {
            return Ok(());
        }
        inject::catch_up(api, &issued, &self.own).await
    }

    /// Does so after each change that a command or a process makes.
    pub(crate) async fn keep_up(&self) -> ! {
        let (api, changed) = (&self.connection.api, &Notify::new());
        let follow = async |paths: Vec<String>| {
            let watches = paths
                .iter()
                .map(|path| Box::pin(api.watch(path, |_, _: Change<Header>| changed.notify_one())));
            select_all(watches).await.0
        };
        let is_installed = async || drop(self.is_installed.subscribe().wait_for(|it| *it).await);
        let targets = async {
            if self.own.is_empty() {
                is_installed().await;
            }
            follow(inject::PATHS.map(str::to_owned).into()).await
        };
        let sources = async {
            is_installed().await;
            follow(KINDS.map(|it| path_of(it.0)).into()).await
        };
        let work = async {
            loop {
                changed.notified().await;
                // An outage ends with news from each watch, and a step reports a lasting error.
                let _ = self.catch_up().await;
            }
        };
        tokio::select! { never = targets => never, never = sources => never, never = work => never }
    }
}
