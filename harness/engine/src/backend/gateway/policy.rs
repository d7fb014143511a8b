//! Classifies an API request by its method and path, and decides where it is allowed.

use http::Method;
use percent_encoding::percent_decode_str;

/// Subresources that connect to a container or a node, or add a container to a running pod.
const CONTAINER_SUBRESOURCES: [&str; 5] =
    ["attach", "ephemeralcontainers", "exec", "portforward", "proxy"];
/// A GET of any other subresource can have side effects, as that of a virtual machine's console has.
const READABLE_SUBRESOURCES: [&str; 4] = ["", "log", "scale", "status"];
/// The first segments of the non-resource paths that may be read.
const READABLE_PATHS: [&str; 11] = [
    "",
    ".well-known",
    "api",
    "apis",
    "healthz",
    "livez",
    "metrics",
    "openapi",
    "openid",
    "readyz",
    "version",
];
/// The groups whose resources are reviews, which the API server does not store.
const REVIEW_GROUPS: [&str; 2] = ["authentication.k8s.io", "authorization.k8s.io"];

/// What the API server's authorizer would be asked about a request.
#[derive(Debug, Default)]
pub(super) struct Attributes {
    pub(super) is_read: bool,
    pub(super) group: String,
    /// For a request on a Namespace, its name.
    pub(super) namespace: String,
    /// Empty for a non-resource request.
    pub(super) resource: String,
    pub(super) subresource: String,
    /// The first segment of the path of a non-resource request.
    pub(super) path_root: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Decision {
    Allow,
    /// Denied with this reason if the request's namespace exists and the run did not create it.
    AllowInRunNamespace(&'static str),
    Deny(&'static str),
}

impl Attributes {
    /// `None` if the API server, or a proxy before it, could split `path` differently.
    pub(super) fn parse(method: &Method, path: &str) -> Option<Self> {
        let path = path.strip_prefix('/')?;
        let mut segments = Vec::new();
        for encoded in path.strip_suffix('/').unwrap_or(path).split_terminator('/') {
            let segment = percent_decode_str(encoded).decode_utf8().ok()?;
            if ["", ".", ".."].contains(&&*segment) || segment.contains(['/', '\\', '%']) {
                return None;
            }
            segments.push(segment);
        }
        let segments = Vec::from_iter(segments.iter().map(AsRef::as_ref));
        let is_read = method == Method::GET || method == Method::HEAD;
        let (group, rest) = match &segments[..] {
            ["api", _, rest @ ..] if !rest.is_empty() => ("", rest),
            ["apis", group, _, rest @ ..] if !rest.is_empty() => (*group, rest),
            _ => {
                let path_root = segments.first().copied().unwrap_or_default().to_owned();
                return Some(Self { is_read, path_root, ..Self::default() });
            }
        };
        // These two verbs have a deprecated form as a path prefix.
        let rest = match rest {
            ["proxy", ..] | ["watch"] => return None,
            ["watch", rest @ ..] => rest,
            _ => rest,
        };
        let (namespace, rest) = match rest {
            ["namespaces", name] | ["namespaces", name, "status" | "finalize"]
                if group.is_empty() =>
            {
                (*name, rest)
            }
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let get_segment = |index: usize| rest.get(index).copied().unwrap_or_default().to_owned();
        Some(Self {
            is_read,
            group: group.to_owned(),
            namespace: namespace.to_owned(),
            resource: get_segment(0),
            subresource: get_segment(2),
            path_root: String::new(),
        })
    }

    /// Whether the request is on the core group's `resource`. An access review can ask about `*`.
    pub(super) fn is_on_core(&self, resource: &str) -> bool {
        ["", "*"].contains(&&*self.group) && [resource, "*"].contains(&&*self.resource)
    }

    pub(super) fn decide(&self) -> Decision {
        let Self { is_read, group, namespace, resource, subresource, path_root } = self;
        let require_run_namespace = |reason| match namespace.is_empty() {
            true => Decision::Deny(reason),
            false => Decision::AllowInRunNamespace(reason),
        };
        if resource.is_empty() {
            return match *is_read && READABLE_PATHS.contains(&&**path_root) {
                true => Decision::Allow,
                false => Decision::Deny("the path is neither a resource nor a discovery endpoint"),
            };
        }
        if group.is_empty() && CONTAINER_SUBRESOURCES.contains(&&**subresource) {
            Decision::Deny("it could reach a real container or node")
        } else if self.is_on_core("serviceaccounts") && subresource == "token" {
            Decision::Deny(ISSUES_TOKEN)
        } else if *is_read && self.is_on_core("secrets") {
            require_run_namespace("it reads Secrets outside the namespaces that the run created")
        } else if (*is_read && READABLE_SUBRESOURCES.contains(&&**subresource))
            || REVIEW_GROUPS.contains(&&**group)
            // A create, to which admission adds the run's label.
            || (group.is_empty() && resource == "namespaces" && namespace.is_empty())
        {
            Decision::Allow
        } else {
            require_run_namespace("it could write outside the namespaces that the run created")
        }
    }
}

pub(super) const ISSUES_TOKEN: &str = "a ServiceAccount's token could have wider permissions";

#[cfg(test)]
mod tests {
    use super::*;

    /// `allow`, `deny`, or the namespace that must be the run's.
    fn summarize_decision(request: &str) -> String {
        let (method, path) = request.split_once(' ').unwrap();
        let Some(attributes) = Attributes::parse(&method.parse().unwrap(), path) else {
            return "deny".to_owned();
        };
        match attributes.decide() {
            Decision::Allow => "allow".to_owned(),
            Decision::Deny(_) => "deny".to_owned(),
            Decision::AllowInRunNamespace(_) => attributes.namespace,
        }
    }

    #[test]
    fn writes_and_secret_reads_need_a_namespace_of_the_run() {
        for (request, expected) in [
            ("GET /", "allow"),
            ("GET /version/", "allow"),
            ("GET /apis/apps/v1", "allow"),
            ("GET /openapi/v3/apis/apps/v1", "allow"),
            ("GET /logs/syslog", "deny"),
            ("PUT /debug/flags/v", "deny"),
            ("GET /api/v1/configmaps", "allow"),
            ("GET /api/v1/namespaces/shop", "allow"),
            ("GET /api/v1/namespaces/shop/pods/web/log", "allow"),
            ("GET /apis/rbac.authorization.k8s.io/v1/clusterroles/system%3Anode", "allow"),
            ("GET /apis/example.com/v1/namespaces/shop/machines/db/console", "shop"),
            ("GET /api/v1/secrets", "deny"),
            ("GET /api/v1/watch/secrets", "deny"),
            ("GET /api/v1/%73ecrets/", "deny"),
            ("GET /api/v1/watch/namespaces/shop/secrets/key", "shop"),
            ("HEAD /api/v1/namespaces/shop/secrets/key", "shop"),
            ("GET /api/v1/namespaces/shop/../bank/secrets", "deny"),
            ("GET /api/v1/namespaces/shop%2Fsecrets", "deny"),
            ("GET /api/v1//secrets", "deny"),
            ("DELETE /api/v1/namespaces/shop/configmaps", "shop"),
            ("DELETE /api/v1/configmaps", "deny"),
            ("PATCH /apis/apps/v1/namespaces/shop/deployments/web/scale", "shop"),
            ("POST /api/v1/namespaces/shop/pods/web/eviction", "shop"),
            ("POST /api/v1/namespaces", "allow"),
            ("DELETE /api/v1/namespaces/shop", "shop"),
            ("PUT /api/v1/namespaces/shop/finalize", "shop"),
            ("DELETE /apis/example.com/v1/namespaces/shop", "deny"),
            ("PATCH /api/v1/nodes/worker/status", "deny"),
            ("POST /apis/rbac.authorization.k8s.io/v1/clusterrolebindings", "deny"),
            ("POST /apis/certificates.k8s.io/v1/certificatesigningrequests", "deny"),
            ("POST /apis/authentication.k8s.io/v1/tokenreviews", "allow"),
            ("POST /apis/example.com/v1/previews", "deny"),
            ("POST /api/v1/namespaces/shop/serviceaccounts/operator/token", "deny"),
            ("GET /api/v1/namespaces/shop/pods/web/exec", "deny"),
            ("GET /api/v1/namespaces/shop/services/web/proxy/admin", "deny"),
            ("GET /api/v1/nodes/worker/proxy/pods", "deny"),
            ("GET /api/v1/proxy/nodes/worker", "deny"),
        ] {
            assert_eq!(summarize_decision(request), expected, "{request}");
        }
    }
}
