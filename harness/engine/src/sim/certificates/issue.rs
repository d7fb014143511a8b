//! Writes the Secret of each Certificate whose issuer exists.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{GROUP, path_of};
use crate::{
    client::{
        Api, Call,
        objects::{Dynamic, List},
    },
    error::{Context, Result},
    os::pki::{Authority, Credential},
};

/// Where cert-manager looks for the Secrets of ClusterIssuers.
const CLUSTER_NAMESPACE: &str = "cert-manager";

#[derive(Default)]
pub(super) struct Issuer {
    /// By the Secret that would hold each. With one for all, a wrong annotation would go unnoticed.
    authorities: HashMap<String, Authority>,
    /// The generation that each Certificate was last issued for, by its UID.
    issued: HashMap<String, u64>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Issuer {
    pub(super) fn has_issued(&self) -> bool {
        !self.issued.is_empty()
    }

    /// Returns the CA of each Certificate and each of their Secrets, as `KIND NAMESPACE/NAME`.
    pub(super) async fn catch_up(&mut self, api: &Api) -> Result<BTreeMap<String, String>> {
        let list =
            async |kind| api.must(Call::get(path_of(kind))).await.map(|it: List<Dynamic>| it.items);
        let issuers = [list("Issuer").await?, list("ClusterIssuer").await?].concat();
        let mut all = BTreeMap::new();
        for certificate in list("Certificate").await? {
            let (meta, spec) = (&certificate.metadata, &certificate.value["spec"]);
            let home =
                if spec["issuerRef"]["kind"] == "ClusterIssuer" { "" } else { &meta.namespace };
            let is_it = |it: &&Dynamic| {
                it.metadata.namespace == home && it.metadata.name == spec["issuerRef"]["name"]
            };
            let Some(issuer) =
                issuers.iter().find(is_it).filter(|_| spec["secretName"].is_string())
            else {
                continue;
            };
            let (how, secret) = (
                &issuer.value["spec"],
                format!("{}/{}", meta.namespace, text(&spec["secretName"])),
            );
            let root = match how["ca"]["secretName"].as_str() {
                Some(name) => {
                    format!("{}/{name}", if home.is_empty() { CLUSTER_NAMESPACE } else { home })
                }
                None if how["selfSigned"].is_object() => secret.clone(),
                None => issuer.metadata.uid.clone(),
            };
            let authority = match self.authorities.entry(root) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Authority::new("kubegale-cert-manager")?),
            };
            if self.issued.get(&meta.uid) != Some(&meta.generation) {
                issue(api, &certificate, authority).await?;
                self.issued.insert(meta.uid.clone(), meta.generation);
            }
            all.insert(
                format!("Certificate {}/{}", meta.namespace, meta.name),
                authority.certificate(),
            );
            all.insert(format!("Secret {secret}"), authority.certificate());
        }
        Ok(all)
    }
}

async fn issue(
    api: &Api,
    Dynamic { metadata, value }: &Dynamic,
    authority: &Authority,
) -> Result<()> {
    let (spec, namespace, name) = (&value["spec"], &metadata.namespace, &metadata.name);
    let hosts = Vec::from_iter(
        ["dnsNames", "ipAddresses"].iter().filter_map(|it| spec[it].as_array()).flatten().map(text),
    );
    let Credential { certificate, key } = match spec["isCA"] == true {
        true => authority.credential(),
        false => authority.issue(spec["commonName"].as_str().unwrap_or(name), None, &hosts)?,
    };
    let data = [("tls.crt", certificate), ("tls.key", key), ("ca.crt", authority.certificate())];
    let data =
        Value::from_iter(data.map(|(file, contents)| (file, BASE64_STANDARD.encode(contents))));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": spec["secretName"], "namespace": namespace}, "data": data});
    api.apply(&secret).await?;
    let now = format!("{:.0}", jiff::Timestamp::now());
    let ready = json!({"type": "Ready", "status": "True", "reason": "Ready", "observedGeneration": metadata.generation, "lastTransitionTime": now});
    let path = format!("/apis/{GROUP}/v1/namespaces/{namespace}/certificates/{name}/status");
    let call = Call::merge_patch(path, &json!({"status": {"conditions": [ready]}}));
    api.send(&call).await.map(drop).could_not(call)
}
