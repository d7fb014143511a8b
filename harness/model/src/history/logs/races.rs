//! The errors that a healthy control plane logs when it loses a race, and then tries again.
//!
//! They are known by their cause, which the API server and the shared libraries word alike on
//! every release, and not by the message that each controller puts before it.

use crate::base::{
    names::{API_SERVER, CONTROL_PLANE},
    wildcard,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Race {
    Conflict,
    Gone,
    /// Something was not found that the user has to supply. It is routine only where the history
    /// shows that it was being deleted.
    Missing,
    Lag,
    HungUp,
}

/// The resources that controllers write to, and so find gone.
const WRITTEN: &str = "controllerrevisions cronjobs csinodes daemonsets deployments endpoints \
    endpointslices events horizontalpodautoscalers ipaddresses jobs leases namespaces nodes \
    persistentvolumeclaims persistentvolumes poddisruptionbudgets pods replicasets \
    replicationcontrollers resourceclaims resourcequotas services statefulsets";

/// From Kubernetes 1.36, a controller logs this at each sync that comes before its cache shows its last write.
const BEHIND_OWN_WRITE: &str = "is not as new as written version";

const CAUSES: [(Race, &str); 30] = [
    (Race::Gone, "because it is being terminated"),
    (Race::Gone, "UID in precondition"),
    (Race::Gone, " is being deleted"),
    (Race::Gone, "does not exist any more"),
    (Race::Gone, "unexpected items still remain in namespace"),
    // The line before it has the cause, and is judged by that.
    (Race::Gone, "failed to swap taints of node"),
    (Race::Gone, "found no controllers for pod"),
    (Race::Gone, "nodeinfo not found for node name"),
    (Race::Gone, "not found in scheduler cache"),
    (Race::Gone, "PartialObjectMetadata*could not find the requested resource"),
    (Race::Gone, "metadata.uid: Invalid value"),
    (Race::Conflict, "Operation cannot be fulfilled on "),
    (Race::Conflict, "the object has been modified"),
    (Race::Lag, BEHIND_OWN_WRITE),
    (Race::Lag, "cache is out of date"),
    (Race::Lag, "\" already exists"),
    (Race::Lag, "serviceaccount \"default\" not found"),
    (Race::Lag, "status unknown for quota"),
    (Race::Lag, "Status after running PostFilter plugins for pod*not found"),
    (Race::Lag, "is not allocated; repairing"),
    (Race::Lag, "may have leaked: flagging"),
    (Race::Lag, "Too large resource version"),
    (Race::HungUp, "write: broken pipe"),
    (Race::HungUp, "connection reset by peer"),
    (Race::HungUp, "client disconnected"),
    (Race::HungUp, "context canceled"),
    // The WebSocket of each `kubectl exec` can end so.
    (Race::HungUp, "Error on socket receive*use of closed network connection"),
    (Race::HungUp, "http2: stream closed"),
    // A request that ran out of time logs these too, but also its missed deadline.
    (Race::HungUp, "http: Handler timeout"),
    (Race::HungUp, "Post-timeout activity"),
];

impl Race {
    /// With the words that show it. `None` for any component but the control plane's own.
    pub(crate) fn of(component: &str, line: &str) -> Option<(Self, &'static str)> {
        if !CONTROL_PLANE.contains(&component) {
            return None;
        }
        let line = line.replace('\\', "");
        // To any other component, a reset connection is the API server failing it.
        let has_clients = component == API_SERVER || line.contains("http2: stream closed");
        let is_webhook = line.contains("calling webhook");
        let known = CAUSES.into_iter().find(|&(race, cause)| {
            (race != Self::HungUp || (has_clients && !is_webhook))
                && wildcard::is_inside(cause, &line)
        });
        if let Some(found) = known {
            return Some(found);
        }
        if component == API_SERVER && line.contains("Timeout or abort while handling") {
            return Some((Self::HungUp, "Timeout or abort while handling"));
        }
        let (resource, _) = missing(&line)?;
        let resource = resource.split('.').next().unwrap_or_default().to_lowercase();
        let is_written =
            WRITTEN.split(' ').any(|it| it == resource || it.strip_suffix('s') == Some(&resource));
        Some((if is_written { Self::Gone } else { Self::Missing }, "not found"))
    }

    /// The parts of `line` that make it a race.
    pub(super) fn find_phrases(component: &str, line: &str) -> Vec<String> {
        let Some((_, cause)) = Self::of(component, line) else { return Vec::new() };
        let unescaped = line.replace('\\', "");
        let object = missing(&unescaped).into_iter().flat_map(<[&str; 2]>::from);
        cause.split(['*', '"']).chain(object).map(str::to_owned).collect()
    }

    /// The name of what `line` says is not found.
    pub(crate) fn missing_name(line: &str) -> Option<String> {
        missing(&line.replace('\\', "")).map(|(_, name)| name.to_owned())
    }

    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Conflict => "A routine race: a write lost a conflict, and is tried again.",
            Self::Gone | Self::Missing => "A routine race: its object has gone, or is going.",
            Self::Lag => "A routine race: a cache lagged behind the API server.",
            Self::HungUp => "A routine race: a client hung up.",
        }
    }
}

/// Reads `pods "web-0" not found`.
fn missing(line: &str) -> Option<(&str, &str)> {
    let (before, name) = line.split_once("\" not found")?.0.rsplit_once(" \"")?;
    Some((before.rsplit([' ', '"', '[']).next()?, name))
}

/// What stays the same each time that one error comes for one object.
pub(crate) fn subject(line: &str) -> String {
    // Each write has its own race, so only a cache that stays behind one write repeats itself.
    let written = line
        .split_once(BEHIND_OWN_WRITE)
        .and_then(|it| it.1.split(|c: char| !c.is_ascii_digit()).find(|it| !it.is_empty()));
    let is_name = |word: &&str| {
        let is_address = word.matches('.').count() == 3;
        let is_uid = word.len() == 36;
        is_address || is_uid || word.starts_with(char::is_alphabetic)
    };
    // klog's header begins with a letter and the date.
    let words = line.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)).skip(1);
    Vec::from_iter(words.filter(is_name).chain(written)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::names::{CONTROLLER_MANAGER, FAKE_NODE};

    const CONFLICT: &str = r#"err="Operation cannot be fulfilled on resourcequotas \"q\": the object has been modified""#;

    #[test]
    fn a_race_is_known_by_its_cause() {
        for (line, race) in [
            (CONFLICT, Some(Race::Conflict)),
            (r#"err="unable to taint Node \"n-1\": nodes \"n-1\" not found""#, Some(Race::Gone)),
            (r#"err="deployment.apps \"web\" not found""#, Some(Race::Gone)),
            ("read version: 7 is not as new as written version: 9", Some(Race::Lag)),
            (
                r#"error looking up service account a/b: serviceaccount \"b\" not found"#,
                Some(Race::Missing),
            ),
            (r#"err="deployments/scale.apps \"web\" not found""#, Some(Race::Missing)),
            (r#"Job.batch \"work\" is invalid: status.startTime: Required value"#, None),
            (r#"pods \"web-\" is forbidden: exceeded quota: q"#, None),
            ("read tcp 127.0.0.1:1->127.0.0.1:2: read: connection reset by peer", None),
        ] {
            assert_eq!(Race::of(CONTROLLER_MANAGER, line).map(|it| it.0), race, "{line}");
        }
    }

    #[test]
    fn only_the_control_plane_has_routine_races() {
        assert_eq!([FAKE_NODE, "operator"].map(|it| Race::of(it, CONFLICT)), [None, None]);
    }

    #[test]
    fn a_cache_that_lags_repeats_itself_only_while_it_is_behind_the_same_write() {
        let of = |read, written| {
            subject(&format!(
                r#"E0101 00:00:00.0 7 replica_set.go:640] "Unhandled Error" err="sync \"shop/web\" failed with read version: {read} is not as new as written version: {written} for group resource pods""#
            ))
        };
        assert_eq!(of(7, 20), of(9, 20));
        assert_ne!(of(7, 20), of(20, 21));
    }

    #[test]
    fn the_subject_keeps_the_object_and_drops_times_and_versions() {
        let of = |time, object, version| {
            subject(&format!("E1229 {time} 7 a.go:1] sync \"shop/{object}\": version {version}"))
        };
        assert_eq!(of("06:50:11.3", "web-1", 7), of("07:00:00.9", "web-1", 90));
        assert_ne!(of("06:50:11.3", "web-1", 7), of("06:50:11.3", "web-2", 7));
    }
}
