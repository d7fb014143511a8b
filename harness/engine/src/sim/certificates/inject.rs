//! Fills in the `caBundle` of webhooks, conversions and APIServices.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    client::{
        Api, Call,
        manifest::client_configs,
        objects::{Dynamic, List},
    },
    error::{Context, Result},
};

pub(super) const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
pub(super) const PATHS: [&str; 4] = [
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
    "/apis/apiregistration.k8s.io/v1/apiservices",
    CRDS,
];
const ANNOTATIONS: [(&str, &str); 2] = [
    ("cert-manager.io/inject-ca-from", "Certificate"),
    ("cert-manager.io/inject-ca-from-secret", "Secret"),
];

/// `issued` has the CAs that annotations can name, and `own` has one for each of some Services.
pub(super) async fn catch_up(
    api: &Api,
    issued: &BTreeMap<String, String>,
    own: &BTreeMap<String, String>,
) -> Result<()> {
    for path in PATHS {
        for Dynamic { metadata, value } in api.must::<List<Dynamic>>(Call::get(path)).await?.items {
            let named = ANNOTATIONS.iter().find_map(|(key, kind)| {
                issued.get(&format!("{kind} {}", metadata.annotations.get(key)?))
            });
            let changes = client_configs(&value).into_iter().filter_map(|(place, service)| {
                let (config, bundle) =
                    (value.pointer(&place)?, BASE64_STANDARD.encode(own.get(&service).or(named)?));
                let is_due =
                    config["caBundle"] != bundle && config["insecureSkipTLSVerify"] != true;
                is_due.then(
                    || json!({"op": "add", "path": format!("{place}/caBundle"), "value": bundle}),
                )
            });
            let changes = Vec::from_iter(changes);
            if !changes.is_empty() {
                let call =
                    Call::json_patch(format!("{path}/{}", metadata.name), &Value::from(changes));
                api.send(&call.clone().unread()).await.could_not(call)?;
            }
        }
    }
    Ok(())
}
