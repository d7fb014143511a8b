//! Leaves out the webhooks and APIServices that nothing would serve.

use kubegale_model::scenario::{Owner, Scenario};
use serde_json::{Value, json};

use super::{Bundle, Manifest};
use crate::client::{is_built_in, names::SYSTEM_NAMESPACE};

/// A CRD's conversion webhook, in `apiextensions.k8s.io/v1` and in `v1beta1`.
const CONVERSION_POINTERS: [&str; 2] =
    ["/spec/conversion/webhook/clientConfig", "/spec/conversion/webhookClientConfig"];
/// Replaces the host of an ExternalName Service in a snapshot.
pub(super) const UNRESOLVABLE_HOST: &str = "kubegale.invalid";

/// Replaces a `clientConfig` with a URL in a snapshot. It names a Service that never exists, so the
/// webhook is left out as any other unserved one is.
pub(super) fn build_unserved_config() -> Value {
    json!({"service": {"namespace": SYSTEM_NAMESPACE, "name": "removed-url"}})
}

/// The pointers at which `object` can have the `clientConfig` of a webhook.
pub(super) fn list_config_pointers(object: &Value) -> Vec<String> {
    let webhooks = (0..object["webhooks"].as_array().map_or(0, Vec::len))
        .map(|index| format!("/webhooks/{index}/clientConfig"));
    webhooks.chain(CONVERSION_POINTERS.map(str::to_owned)).collect()
}

fn explain_unserved(config: &Value) -> &'static str {
    match *config == build_unserved_config() {
        true => "a copy of a cluster never calls its URL",
        false => "a pod would have to serve it",
    }
}

/// The pointer to each part of `object` that names a Service and can have a `caBundle`, with that
/// Service as `NAMESPACE/NAME`.
pub(crate) fn client_configs(object: &Value) -> Vec<(String, String)> {
    let places = list_config_pointers(object).into_iter().chain(["/spec".to_owned()]);
    places
        .filter_map(|place| Some((service_in(object.pointer(&place)?)?, place)))
        .map(|(service, place)| (place, service))
        .collect()
}

fn service_in(config: &Value) -> Option<String> {
    let service = config["service"].as_object()?;
    let text = |key| service.get(key).and_then(Value::as_str).unwrap_or_default();
    Some(format!("{}/{}", text("namespace"), text("name")))
}

impl Bundle {
    fn namespace_of<'a>(&'a self, manifest: &'a Manifest) -> &'a str {
        Some(manifest.text("/metadata/namespace"))
            .filter(|it| !it.is_empty())
            .unwrap_or(&self.namespace)
    }

    /// Whether a process may serve `service`. One that comes in another step cannot be seen here,
    /// so it is enough that it shares its namespace with a workload that is replaced.
    fn may_be_served(&self, service: &str, scenario: &Scenario) -> bool {
        if scenario.processes.values().any(|it| it.services.contains_key(service)) {
            return true;
        }
        let ((namespace, name), replaced) =
            (service.split_once('/').unwrap_or_default(), scenario.replaced_workloads());
        let neighbours = || self.manifests.iter().filter(|it| self.namespace_of(it) == namespace);
        let own = neighbours().find(|it| it.kind() == "Service" && it.name() == name);
        if own.is_some_and(|service| service.text("/spec/externalName") == UNRESOLVABLE_HOST) {
            return false;
        }
        let selector = own.and_then(|it| it.object["spec"]["selector"].as_object());
        let selected = neighbours().filter(|it| {
            let labels = &it.object["spec"]["template"]["metadata"]["labels"];
            selector.is_some_and(|pairs| pairs.iter().all(|(key, value)| labels[key] == *value))
        });
        match Vec::from_iter(
            selected.map(|it| Owner { namespace, kind: it.kind(), name: it.name() }.to_string()),
        ) {
            selected if selected.is_empty() => {
                replaced.iter().any(|it| Owner::of(it).namespace == namespace)
            }
            selected => selected.iter().any(|it| replaced.contains(it)),
        }
    }

    /// A webhook that nobody answers would refuse or stall every write that it covers. `stand_in` can
    /// give a `clientConfig` for it. Returns what was left out.
    pub(crate) fn leave_out_webhooks(
        &mut self,
        scenario: &Scenario,
        mut stand_in: impl FnMut(&str) -> Option<Value>,
    ) -> Vec<String> {
        let services =
            self.manifests.iter().flat_map(|it| client_configs(&it.object)).map(|it| it.1);
        let served = Vec::from_iter(services.filter(|it| self.may_be_served(it, scenario)));
        let is_unserved =
            |config: &Value| service_in(config).is_some_and(|it| !served.contains(&it));
        let (mut skipped, mut follows_a_webhook) = (Vec::new(), false);
        // kubectl would have written the objects that follow a webhook through it.
        let mut followers = self
            .manifests
            .iter()
            .rposition(|it| !it.kind().ends_with("WebhookConfiguration"))
            .unwrap_or(0);
        self.manifests.retain_mut(|manifest| {
            let (kind, name, has_followers) =
                (manifest.kind().to_owned(), manifest.name().to_owned(), followers > 0);
            followers = followers.saturating_sub(1);
            let mut skip = |what: &str, config: &Value| {
                skipped.push(format!("{what}{kind} {name}: {}", explain_unserved(config)))
            };
            manifest.is_late = follows_a_webhook
                && !is_built_in(manifest.group())
                && manifest.group() != "cert-manager.io";
            let Manifest { object, has_webhook, is_early, .. } = manifest;
            match kind.as_str() {
                "APIService" if is_unserved(&object["spec"]) => {
                    skip("", &object["spec"]);
                    return false;
                }
                "CustomResourceDefinition" => {
                    for pointer in CONVERSION_POINTERS {
                        let config = object.pointer_mut(pointer);
                        let Some(config) = config.filter(|config| is_unserved(config)) else {
                            continue;
                        };
                        skip("the conversion webhook of ", config);
                        match stand_in(&name) {
                            Some(stub_config) => *config = stub_config,
                            None => object["spec"]["conversion"] = json!({"strategy": "None"}),
                        }
                    }
                }
                "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
                    let Some(Value::Array(webhooks)) = object.get_mut("webhooks") else {
                        return true;
                    };
                    webhooks.retain_mut(|webhook| {
                        if !is_unserved(&webhook["clientConfig"]) {
                            let is_routed = service_in(&webhook["clientConfig"]).is_some();
                            (*has_webhook, follows_a_webhook) =
                                (*has_webhook || is_routed, follows_a_webhook || is_routed);
                            return true;
                        }
                        let name = webhook["name"].as_str().unwrap_or_default();
                        skip(&format!("the webhook {name} of "), &webhook["clientConfig"]);
                        let Some(config) = stand_in(name) else { return false };
                        (webhook["clientConfig"], *has_webhook, *is_early) =
                            (config, true, has_followers);
                        true
                    });
                }
                _ => {}
            }
            true
        });
        skipped
    }
}

#[cfg(test)]
mod tests {
    use kubegale_model::scenario::Process;

    use super::*;

    #[test]
    fn a_webhook_stays_only_if_a_process_may_serve_it() {
        let meta = |name| json!({"name": name, "namespace": "shop"});
        let webhook = |namespace, name| json!({"name": name, "clientConfig": {"service": {"namespace": namespace, "name": name}}});
        let mut objects = vec![
            json!({"kind": "ValidatingWebhookConfiguration", "metadata": {"name": "all"}, "webhooks": [
                webhook("shop", "real"), webhook("shop", "fake"), webhook("shop", "later"), webhook("other", "plain"), webhook("other", "far"),
            ]}),
        ];
        for name in ["real", "fake"] {
            objects.push(json!({"kind": "Service", "metadata": meta(name), "spec": {"selector": {"app": name}}}));
            objects.push(json!({"kind": "Deployment", "metadata": meta(name), "spec": {"template": {"metadata": {"labels": {"app": name}}}}}));
        }
        let scenario = Scenario::new("t")
            .process("a", Process::new("a").replaces("shop/deployment/real"))
            .process("b", Process::new("b").service("other/plain", 1));
        let mut bundle = Bundle::of(objects.into_iter().map(Manifest::ours));
        assert_eq!(bundle.leave_out_webhooks(&scenario, |_| None).len(), 2);
        let kept = client_configs(&bundle.manifests[0].object);
        assert_eq!(
            Vec::from_iter(kept.iter().map(|it| &it.1)),
            ["shop/real", "shop/later", "other/plain"]
        );
    }
}
