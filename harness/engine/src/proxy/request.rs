//! Classifies a request to the API server by its method, path and query.

use std::borrow::Cow;

use http::{Method, Uri};
use kubegale_model::{base::GroupResource, scenario::Write};

use crate::client::{answer, names::LEADER_ANNOTATION};

/// A POST to one of these subresources of the core group changes no object.
const UNSTORED_SUBRESOURCES: [&str; 5] = ["token", "exec", "attach", "portforward", "proxy"];

#[derive(Debug, PartialEq)]
pub(super) enum Purpose {
    /// With whether any old view may answer it.
    List(Collection, bool),
    Watch(Collection, Start),
    Write(Write),
    Election,
    Other,
}

/// The objects that a list or a watch reads.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Collection {
    pub(super) resource: GroupResource,
    /// Empty for all namespaces.
    pub(super) namespace: String,
}

/// Where a watch begins.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Start {
    Anywhere,
    AtVersion,
    /// It is a streamed list, up to a bookmark.
    WithList,
}

fn get_parameter<'u>(uri: &'u Uri, key: &str) -> Option<Cow<'u, str>> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|pair| pair.0 == key).map(|pair| pair.1)
}

/// The API server reads any value but `0` and `false` as true.
fn is_enabled(uri: &Uri, key: &str) -> bool {
    get_parameter(uri, key)
        .is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
}

/// Whether a GET of `uri` is a watch.
pub(crate) fn is_watch(uri: &Uri) -> bool {
    matches!(classify_request(&Method::GET, uri, &[]), Purpose::Watch(..))
}

pub(super) fn classify_request(method: &Method, uri: &Uri, body: &[u8]) -> Purpose {
    let segments = Vec::from_iter(uri.path().trim_matches('/').split('/'));
    let (group, segments) = match &segments[..] {
        ["api", _, rest @ ..] => ("", rest),
        ["apis", group, _, rest @ ..] => (*group, rest),
        _ => return Purpose::Other,
    };
    // The deprecated form of a watch, which may also name one object.
    let (has_watch_prefix, segments) = match segments {
        ["watch", rest @ ..] if method == Method::GET && !rest.is_empty() => (true, rest),
        _ => (false, segments),
    };
    let (namespace, segments) = match segments {
        ["namespaces", _, "status" | "finalize"] => ("", segments),
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        _ => ("", segments),
    };
    let [plural, name, subresource] = [0, 1, 2].map(|index| {
        percent_encoding::percent_decode_str(segments.get(index).unwrap_or(&""))
            .decode_utf8_lossy()
            .into_owned()
    });
    if plural.is_empty() {
        return Purpose::Other;
    }
    let (resource, namespace) = (GroupResource::new(&plural, group), namespace.to_owned());
    let get_text = |key| get_parameter(uri, key).unwrap_or_default();
    if has_watch_prefix || (method == Method::GET && name.is_empty()) {
        let (collection, version) =
            (Collection { resource, namespace }, get_text("resourceVersion"));
        return match has_watch_prefix || is_enabled(uri, "watch") {
            true if is_enabled(uri, "sendInitialEvents") => {
                Purpose::Watch(collection, Start::WithList)
            }
            true if ["", "0"].contains(&&*version) => Purpose::Watch(collection, Start::Anywhere),
            true => Purpose::Watch(collection, Start::AtVersion),
            false => Purpose::List(collection, version == "0" && get_text("continue").is_empty()),
        };
    }
    let is_core = group.is_empty();
    let is_unstored =
        resource.is_review() || (is_core && UNSTORED_SUBRESOURCES.contains(&&*subresource));
    if method.is_safe() || is_unstored || resource.is_event() || !get_text("dryRun").is_empty() {
        return Purpose::Other;
    }
    let is_legacy_lock = is_core
        && ["configmaps", "endpoints"].contains(&&*plural)
        && memchr::memmem::find(body, LEADER_ANNOTATION.as_bytes()).is_some();
    if resource.is_lease() || is_legacy_lock {
        return Purpose::Election;
    }
    let name =
        match answer::names(if name.is_empty() && method == Method::POST { body } else { &[] }) {
            Some(names) if !names.name.is_empty() => names.name,
            Some(names) => names.generate_name + "*",
            None if name.is_empty() => "*".to_owned(),
            None => name,
        };
    Purpose::Write(Write {
        verb: method.to_string(),
        resource: plural,
        group: resource.group,
        namespace,
        name,
        subresource,
    })
}

/// The same list, as it was at `revision`.
pub(super) fn at_revision(uri: &Uri, revision: &str) -> String {
    let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(pairs.filter(|it| !it.0.starts_with("resourceVersion")));
    query.append_pair("resourceVersion", revision).append_pair("resourceVersionMatch", "Exact");
    format!("{}?{}", uri.path(), query.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe_request(request: &str, body: &str) -> String {
        let (method, uri) = request.split_once(' ').unwrap();
        match classify_request(&method.parse().unwrap(), &uri.parse().unwrap(), body.as_bytes()) {
            Purpose::Write(write) => format!("{write} in {}", write.namespace),
            Purpose::List(list, may_be_old) => format!("list {} {may_be_old}", list.resource),
            Purpose::Watch(watch, start) => format!("watch {} {start:?}", watch.resource),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn only_what_can_change_an_object_is_a_write() {
        for (request, body, expected) in [
            ("PUT /apis/batch/v1/namespaces/a/jobs/work/status", "", "PUT jobs/work/status in a"),
            (
                "POST /api/v1/namespaces/a/pods",
                r#"{"metadata":{"generateName":"web-"}}"#,
                "POST pods/web-* in a",
            ),
            ("PUT /api/v1/namespaces/a/finalize", "", "PUT namespaces/a/finalize in "),
            ("DELETE /api/v1/namespaces/a", "", "DELETE namespaces/a in "),
            ("POST /api/v1/namespaces/a/pods/web/exec", "", "Other"),
            ("PUT /api/v1/nodes/a?dryRun=All", "", "Other"),
            ("GET /apis/batch/v1", "", "Other"),
        ] {
            assert_eq!(describe_request(request, body), expected);
        }
    }

    #[test]
    fn events_reviews_and_leases_are_identified_by_their_group() {
        for (request, expected) in [
            ("POST /api/v1/namespaces/a/events", "Other"),
            ("POST /apis/events.k8s.io/v1/namespaces/a/events", "Other"),
            ("POST /apis/authentication.k8s.io/v1/tokenreviews", "Other"),
            ("POST /apis/authorization.k8s.io/v1/subjectaccessreviews", "Other"),
            ("PUT /apis/coordination.k8s.io/v1/namespaces/a/leases/b", "Election"),
            ("PUT /api/v1/namespaces/a/configmaps/b", "Election"),
            ("PUT /apis/example.com/v1/namespaces/a/events/b", "PUT events/b in a"),
            ("PUT /apis/example.com/v1/namespaces/a/previews/b", "PUT previews/b in a"),
            ("PUT /apis/example.com/v1/namespaces/a/leases/b", "PUT leases/b in a"),
            ("PUT /apis/example.com/v1/namespaces/a/users/b/token", "PUT users/b/token in a"),
        ] {
            assert_eq!(describe_request(request, LEADER_ANNOTATION), expected);
        }
    }

    #[test]
    fn each_spelling_of_a_list_or_a_watch_is_recognised() {
        for (path, expected) in [
            ("/api/v1/pods?resourceVersion=0", "list pods true"),
            ("/api/v1/pods?resourceVersion=0&watch=False", "list pods true"),
            ("/apis/batch/v1/namespaces/a/jobs/?resourceVersion=7", "list jobs.batch false"),
            ("/api/v1/pods?watch=true&resourceVersion=7", "watch pods AtVersion"),
            ("/api/v1/pods?watch=TRUE", "watch pods Anywhere"),
            ("/api/v1/pods?watch=1&sendInitialEvents=True", "watch pods WithList"),
            ("/api/v1/watch/namespaces/a/pods?resourceVersion=7", "watch pods AtVersion"),
            ("/api/v1/watch/namespaces/a/pods/web", "watch pods Anywhere"),
        ] {
            assert_eq!(describe_request(&format!("GET {path}"), ""), expected);
        }
    }
}
