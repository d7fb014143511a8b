//! Saved runs that are written without a cluster, for what a real one would not give on demand.

use std::fs;

use serde_json::{Value, json};

use crate::Desk;

/// Text that each format would obey, if it were not escaped.
pub(crate) const HOSTILE: &str = "=1+1 <script>alert(\"x\")</script> ]]> &amp; 'a'|b\\|c `d` *e* [f](http://g.test) ##[error]h 100%";
pub(crate) const LOG_LINE: &str =
    "::error::forged\n::stop-commands::x \u{1b}[31m \u{0} \u{ffff} <img src=http://127.0.0.1:9/x>";

/// `pods` pods start in one phase, each in about `start_ms`. An error is logged if `is_hostile`.
pub(crate) struct Canned {
    pub(crate) pods: u64,
    pub(crate) start_ms: u64,
    pub(crate) is_hostile: bool,
}

impl Canned {
    pub(crate) const HOSTILE: Self = Self { pods: 100, start_ms: 6000, is_hostile: true };

    pub(crate) fn save(&self, desk: &Desk, dir: &str) {
        let name = if self.is_hostile { HOSTILE } else { "up" };
        let params = if self.is_hostile {
            json!({"note": format!("{HOSTILE}\n\n## {LOG_LINE}")})
        } else {
            json!({})
        };
        let scenario = json!({
            "version": 1, "name": "canned", "description": name, "params": params, "nodes": {"n": {"count": 1}}, "workloads": {"web": {"replicas": 0}},
            "phases": [{"name": name, "steps": [{"scale": {"workload": "web", "to": self.pods}}]}],
            "expect": if self.is_hostile { json!(["podStartup.p99 < 5s", "errorLogs.count == 0", "podDeletion.max < 1s"]) } else { json!(["podStartup.p99 < 5s"]) },
        });
        let header = json!({
            "formatVersion": 1, "kubegale": "0.1.0", "startedAt": "2026-01-02T03:04:05Z", "platform": "linux-x86_64", "cores": 2,
            "backend": "local", "profile": "fast", "seed": fastrand::u32(..), "faults": [], "faultOneIn": null, "scenario": scenario,
        });
        let mut lines = vec![header];
        let mut at =
            |ms: u64, event: Value| lines.push(json!({"at": ms * 1_000_000, "event": event}));
        at(0, json!({"phaseStarted": {"phase": 0}}));
        at(0, json!({"stepStarted": {"phase": 0, "step": 0}}));
        for pod in 0..self.pods {
            let due = pod * 10;
            at(
                due,
                json!({"scaleRequested": {"workload": "web", "to": pod + 1, "due": due * 1_000_000}}),
            );
            at(due, json!({"specSeen": {"workload": "web", "replicas": pod + 1}}));
            let state = |phase: &str| json!({"podSeen": {"uid": pod.to_string(), "name": format!("{name}-{pod}"), "workload": "web", "node": "n-0", "phase": phase, "ready": phase == "Running"}});
            at(due + 1, state("Pending"));
            at(due + self.start_ms + pod * 7 % 10, state("Running"));
        }
        let end = self.pods * 10 + self.start_ms + 10;
        at(end, json!({"stepEnded": {"timedOut": false}}));
        at(end, json!({"phaseEnded": {"phase": 0}}));
        if self.is_hostile {
            let errors = [json!({"line": 1, "text": LOG_LINE})];
            at(
                end,
                json!({"logRead": {"period": {"phase": 0}, "component": "etcd", "lines": 1, "understood": 1, "errors": errors}}),
            );
            at(
                end,
                json!({"asserted": {"name": "::error::name", "holds": false, "message": LOG_LINE}}),
            );
        }
        lines.push(json!({"at": end * 1_000_000, "event": {"runEnded": {"records": lines.len() - 1, "stoppedBy": null}}}));
        fs::create_dir_all(desk.path(dir)).unwrap();
        fs::write(
            desk.path(dir).join("history.jsonl"),
            String::from_iter(lines.iter().map(|it| format!("{it}\n"))),
        )
        .unwrap();
    }
}
