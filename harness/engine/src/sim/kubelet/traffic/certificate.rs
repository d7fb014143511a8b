//! Gets a node its own identity as a kubelet does, from the cluster's signer.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::{
    client::{Api, Call},
    error::{Context, Error, Result},
    os::pki::{self, Credential},
};

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
const SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn obtain(api: &Api, node: &str) -> Result<Credential> {
    let (request, key) = pki::signing_request(&format!("system:node:{node}"), "system:nodes")?;
    let usages = ["digital signature", "key encipherment", "client auth"];
    let request = json!({
        "metadata": {"generateName": "kubegale-node-"},
        "spec": {"request": BASE64_STANDARD.encode(request), "signerName": SIGNER, "usages": usages},
    });
    let made: Value = api.must(Call::create(REQUESTS, &request)).await?;
    let path = format!("{REQUESTS}/{}", made["metadata"]["name"].as_str().unwrap_or_default());
    let signed = timeout(PATIENCE, approve(api, &path)).await;
    // The controller manager removes it within a day if this fails.
    let _ = api.send(&Call::delete(path, None)).await;
    let unsigned = |_| Error::environment(format!("nothing signs the requests for {SIGNER}"));
    Ok(Credential { certificate: signed.map_err(unsigned)??, key })
}

/// Returns the certificate once it is signed.
async fn approve(api: &Api, path: &str) -> Result<String> {
    let approval = json!({"status": {"conditions": [{"type": "Approved", "status": "True", "reason": "FakeNode"}]}});
    let mut request: Value =
        api.must(Call::merge_patch(format!("{path}/approval"), &approval)).await?;
    let mut pause = Duration::from_millis(20);
    loop {
        if let Some(encoded) = request["status"]["certificate"].as_str() {
            let pem = BASE64_STANDARD.decode(encoded).could_not("read a certificate")?;
            return String::from_utf8(pem).could_not("read a certificate");
        }
        pause = (pause * 2).min(Duration::from_secs(1));
        sleep(pause).await;
        request = api.must(Call::get(path)).await?;
    }
}
