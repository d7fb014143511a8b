//! Reads the calls of chosen clients from the API server's audit log.

use std::{
    collections::HashMap,
    io,
    io::{BufRead, Read},
    path::PathBuf,
};

use jiff::Timestamp;
use kubegale_model::{
    base::names::{CONTROLLER_MANAGER, FAKE_NODE, RULES, SCHEDULER},
    history::{AuditedCall, Event, Moment, Period},
    scenario::{Evidence, Owner, Scenario},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Recorder, logs::added_since};
use crate::client::names::{RULES_ACCOUNT, SYSTEM_NAMESPACE, USER_AGENT};

/// Each of the controller manager's controllers has an account here.
const CONTROLLERS: &str = "system:serviceaccounts:kube-system";
/// A fake node with a kubelet's traffic is in this group, whatever gave it that traffic.
const NODES: &str = "system:nodes";
/// An entry holds no body, and the API server takes only 1 MiB of address and headers.
const LONGEST_LINE: u64 = 16 << 20;

/// So that no record of the history grows with the run.
const CALLS_PER_RECORD: usize = 10_000;

/// The users to audit, each with the client that it counts as.
#[derive(Debug, Clone, Default)]
pub(crate) struct Clients {
    users: Vec<(String, String)>,
    /// Those of the workloads that processes replace. Their pods' accounts are not known at the boot.
    namespaces: Vec<String>,
    /// The process of each pod, by the UID that its token has.
    pods: HashMap<String, String>,
}

impl Clients {
    /// Those that the scenario's expectations need; with `all_processes`, its processes too.
    /// A node daemon makes so many calls that auditing them would slow the API server.
    pub(crate) fn of(scenario: &Scenario, all_processes: bool) -> Self {
        let account = |path: &str| format!("system:serviceaccount:{}", path.replace('/', ":"));
        let ours = |name: &str| account(&format!("{SYSTEM_NAMESPACE}/{name}"));
        let (mut users, mut namespaces) = (Vec::new(), Vec::new());
        for client in scenario.clients() {
            let process = scenario.processes.get(client);
            let mut audited =
                scenario.expectations().filter(|it| it.evidence() == Evidence::AuditLog);
            if !(audited
                .any(|it| it.component.as_ref().map_or(process.is_some(), |only| only == client))
                || (all_processes && process.is_some_and(|it| !it.node_daemon)))
            {
                continue;
            }
            if let Some(workload) = process.and_then(|it| it.workload()) {
                namespaces.push(Owner::of(&workload).namespace.to_owned());
                continue;
            }
            let names = match (client, process.and_then(|it| it.service_account.as_ref())) {
                (CONTROLLER_MANAGER | SCHEDULER, _) => vec![format!("system:{client}")],
                (FAKE_NODE, _) => vec![ours(FAKE_NODE), ours("heartbeat")],
                (RULES, _) if process.is_none() => vec![ours(RULES_ACCOUNT)],
                (_, Some(path)) => vec![account(path)],
                (_, None) => vec![ours(client)],
            };
            users.extend(names.into_iter().map(|name| (name, client.to_owned())));
        }
        Self { users, namespaces, pods: HashMap::new() }
    }

    /// `None` if there is nobody to audit.
    pub(crate) fn policy(&self) -> Option<Value> {
        let users = Vec::from_iter(self.users.iter().map(|(user, _)| user.clone()));
        let mut groups =
            Vec::from_iter(self.namespaces.iter().map(|it| format!("system:serviceaccounts:{it}")));
        if self.has(CONTROLLER_MANAGER) {
            groups.push(CONTROLLERS.to_owned());
        }
        if self.has(FAKE_NODE) {
            groups.push(NODES.to_owned());
        }
        // A rule with an empty list would take everyone.
        let lists =
            [("users", users), ("userGroups", groups)].into_iter().filter(|it| !it.1.is_empty());
        let rules =
            Vec::from_iter(lists.map(|(key, names)| json!({"level": "Metadata", key: names})));
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules});
        (!rules.is_empty()).then_some(policy)
    }

    fn has(&self, client: &str) -> bool {
        self.users.iter().any(|it| it.1 == client)
    }

    /// `None` for a real kubelet, and for one that only shares its namespace with a process.
    fn client(&self, Entry { user, user_agent, .. }: &Entry) -> Option<&str> {
        if user.groups.iter().any(|it| it == NODES) {
            return (user_agent == USER_AGENT).then_some(FAKE_NODE);
        }
        let by_pod = user.extra.pod.iter().find_map(|uid| self.pods.get(uid));
        let known =
            by_pod.or_else(|| self.users.iter().find(|it| it.0 == user.username).map(|it| &it.1));
        let is_a_controller =
            self.has(CONTROLLER_MANAGER) && user.groups.iter().any(|it| it == CONTROLLERS);
        known.map(String::as_str).or(is_a_controller.then_some(CONTROLLER_MANAGER))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    stage: String,
    verb: String,
    #[serde(rename = "requestURI")]
    request_uri: String,
    user: User,
    user_agent: String,
    object_ref: Reference,
    response_status: Status,
    request_received_timestamp: String,
    stage_timestamp: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
    groups: Vec<String>,
    extra: Extra,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Extra {
    #[serde(rename = "authentication.kubernetes.io/pod-uid")]
    pod: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    api_group: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
}

pub(crate) struct AuditCursor {
    clients: Clients,
    path: PathBuf,
    offset: u64,
}

impl AuditCursor {
    pub(crate) fn new(clients: Clients, path: PathBuf) -> Self {
        Self { clients, path, offset: 0 }
    }

    pub(crate) fn note_pod(&mut self, uid: &str, process: &str) {
        self.clients.pods.insert(uid.to_owned(), process.to_owned());
    }

    pub(crate) fn read(&mut self, period: Period, recorder: &Recorder) {
        // The log has the time of day. The two clocks are compared anew at each reading.
        let (now, time_of_day) = (recorder.now(), Timestamp::now());
        let moment = |time: Timestamp| {
            Moment(now.0.saturating_add_signed(time.duration_since(time_of_day).as_nanos() as i64))
        };
        let mut calls = Vec::new();
        let add = |call| {
            calls.push(call);
            if calls.len() == CALLS_PER_RECORD {
                recorder.record(Event::AuditRead {
                    period,
                    calls: std::mem::take(&mut calls),
                    problem: None,
                });
            }
        };
        let problem = self.read_into(add, moment).err().map(|error| error.to_string());
        recorder.record(Event::AuditRead { period, calls, problem });
    }

    fn read_into(
        &mut self,
        mut add: impl FnMut(AuditedCall),
        moment: impl Fn(Timestamp) -> Moment,
    ) -> io::Result<()> {
        let (mut file, mut line) = (added_since(self.offset, &self.path)?, Vec::new());
        while file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0
            && line.ends_with(b"\n")
        {
            self.offset += line.len() as u64;
            let entry: Entry = serde_json::from_slice(&std::mem::take(&mut line))?;
            // A watch is logged when it opens and again when it ends.
            if (entry.verb == "watch") != (entry.stage == "ResponseStarted") {
                continue;
            }
            // client-go finds out in this way that streaming lists are off, and then lists.
            if entry.response_status.code == 422
                && entry.request_uri.contains("sendInitialEvents=true")
            {
                continue;
            }
            let Some(client) = self.clients.client(&entry) else { continue };
            let [received, answered] = [&entry.request_received_timestamp, &entry.stage_timestamp]
                .map(|it| it.parse::<Timestamp>().map_err(io::Error::other));
            let (received, Reference { api_group, resource, subresource, namespace, name }) =
                (received?, entry.object_ref);
            let path = entry.request_uri.split('?').next().unwrap_or_default();
            add(AuditedCall {
                group: api_group,
                path: (resource.is_empty() && !is_discovery(path)).then(|| path.to_owned()),
                at: moment(received),
                client: client.to_owned(),
                verb: match entry.verb.as_str() {
                    "create" => "POST".to_owned(),
                    "update" => "PUT".to_owned(),
                    "deletecollection" => "DELETE".to_owned(),
                    verb => verb.to_uppercase(),
                },
                resource: format!("{resource}/{subresource}").trim_end_matches('/').to_owned(),
                object: (!name.is_empty())
                    .then(|| format!("{namespace}/{name}").trim_start_matches('/').to_owned()),
                namespace,
                code: entry.response_status.code,
                micros: answered?.duration_since(received).as_micros().try_into().unwrap_or(0),
            });
        }
        if line.len() as u64 == LONGEST_LINE {
            let limit = LONGEST_LINE >> 20;
            return Err(io::Error::other(format!(
                "a line is longer than the limit of {limit} MiB"
            )));
        }
        Ok(())
    }
}

/// For a path that is no resource.
fn is_discovery(path: &str) -> bool {
    matches!(path.split('/').nth(1), Some("api" | "apis" | "openapi" | "version"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    fn log() -> Vec<u8> {
        let entries = [
            ("watch", "ResponseStarted"),
            ("create", "ResponseComplete"),
            ("watch", "ResponseComplete"),
        ];
        let lines = entries.map(|(verb, stage)| {
            let entry = json!({
                "verb": verb, "stage": stage, "user": {"username": "ann"}, "objectRef": {"resource": "pods"},
                "requestReceivedTimestamp": "2026-01-01T00:00:00Z", "stageTimestamp": "2026-01-01T00:00:01Z",
            });
            format!("{entry}\n")
        });
        lines.concat().into_bytes()
    }

    /// The verbs that are read, with a reading after each of `writes`.
    fn verbs(writes: &[&[u8]]) -> io::Result<Vec<String>> {
        let (mut file, mut calls) = (tempfile::NamedTempFile::new()?, Vec::new());
        let clients =
            Clients { users: vec![("ann".into(), "operator".into())], ..Clients::default() };
        let mut cursor = AuditCursor::new(clients, file.path().to_owned());
        for bytes in writes {
            file.write_all(bytes)?;
            cursor.read_into(|call| calls.push(call), |_| Moment(0))?;
        }
        Ok(calls.into_iter().map(|call| call.verb).collect())
    }

    #[test]
    fn any_node_of_ours_counts_as_the_fake_node_and_a_real_kubelet_does_not() {
        let counts = |agent: &str| {
            let user = json!({"username": "system:node:big", "groups": [NODES]});
            let entry = serde_json::from_value(json!({"user": user, "userAgent": agent})).unwrap();
            Clients::default().client(&entry) == Some(FAKE_NODE)
        };
        assert!(counts(USER_AGENT) && !counts("kubelet/v1.34.3"));
    }

    #[test]
    fn a_watch_is_left_out_only_if_it_learns_that_streaming_lists_are_off() {
        let counted = |(query, code)| {
            let entry = json!({
                "verb": "watch", "stage": "ResponseStarted", "user": {"username": "ann"},
                "requestURI": format!("/api/v1/pods?{query}"), "responseStatus": {"code": code},
                "requestReceivedTimestamp": "2026-01-01T00:00:00Z", "stageTimestamp": "2026-01-01T00:00:01Z",
            });
            verbs(&[format!("{entry}\n").as_bytes()]).unwrap().len()
        };
        let streaming = "watch=true&sendInitialEvents=true";
        let watches = [(streaming, 422), (streaming, 403), (streaming, 200), ("watch=true", 422)];
        assert_eq!(watches.map(counted), [0, 1, 1, 1]);
    }

    #[test]
    fn a_huge_line_is_a_problem_and_not_the_end_of_the_log() {
        let huge = format!("{{\"verb\":\"{}\"}}\n", "x".repeat(16 << 20));
        let error = verbs(&[&[huge.as_bytes(), &log()].concat()]).unwrap_err();
        assert_eq!(error.to_string(), "a line is longer than the limit of 16 MiB");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn wherever_a_write_is_cut_each_call_counts_once(at in 0..log().len()) {
            prop_assert_eq!(verbs(&[&log()[..at], &log()[at..]]).unwrap(), ["WATCH", "POST"]);
        }

        #[test]
        fn a_line_that_lost_its_end_is_a_problem(at in 1..log().iter().position(|&it| it == b'\n').unwrap()) {
            prop_assert!(verbs(&[&log()[..at], &log()]).is_err());
        }
    }
}
