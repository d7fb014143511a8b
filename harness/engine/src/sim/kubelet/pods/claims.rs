//! Checks that a pod's ResourceClaims are reserved for it, as a kubelet does.

use serde_json::Value;

use super::spec::Claim;
use crate::client::{Api, ApiError, Call};

/// Why the pod with this namespace, name and UID cannot have its devices yet, if it cannot.
pub(super) async fn unreserved(
    api: &Api,
    [namespace, pod, uid]: [&str; 3],
    claims: &[Claim],
) -> Result<Option<String>, ApiError> {
    // The daemon keeps no pod's list of generated claims, since so few pods have one.
    let mut generated = Value::Null;
    if claims.iter().any(|it| it.resource_claim_name.is_empty()) {
        let call = Call::get(format!("/api/v1/namespaces/{namespace}/pods/{pod}"));
        generated = match api.fetch::<Value>(&call).await {
            Err(error) if !error.will_pass() => return Ok(Some(format!("fetch the pod: {error}"))),
            answer => answer?["status"]["resourceClaimStatuses"].take(),
        };
    }
    for claim in claims {
        let name =
            match generated.as_array().into_iter().flatten().find(|it| it["name"] == *claim.name) {
                _ if !claim.resource_claim_name.is_empty() => claim.resource_claim_name.as_str(),
                None => {
                    return Ok(Some(format!(
                        "the ResourceClaim for {:?} is not created yet",
                        claim.name
                    )));
                }
                Some(status) => match status["resourceClaimName"].as_str() {
                    Some(name) => name,
                    // The controller has found that none is needed.
                    None => continue,
                },
            };
        let call = Call::get(format!(
            "/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaims/{name}"
        ));
        let found: Value = match api.fetch(&call).await {
            Err(error) if !error.will_pass() => {
                return Ok(Some(format!("fetch ResourceClaim {name}: {error}")));
            }
            answer => answer?,
        };
        if found["status"]["reservedFor"]
            .as_array()
            .into_iter()
            .flatten()
            .all(|it| it["uid"] != uid)
        {
            return Ok(Some(format!("pod {pod} is not allowed to use ResourceClaim {name}")));
        }
    }
    Ok(None)
}
