//! What the proxy adds to a call when it disturbs nothing.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{rig::Rig, sheet::Sheet};

const CALLS: usize = 1000;
const KINDS: [&str; 2] = ["GET", "PATCH"];

/// One curl makes each kind of call on one connection, and prints the time of each.
const CLIENT: &str = r#"
field() { sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/" "$KUBECONFIG"; }
call() { curl --silent --insecure --fail --header "Authorization: Bearer $(field token)" "$@"; }
maps=$(field server)/api/v1/namespaces/default/configmaps
for kind in GET PATCH; do
  call --request $kind --header 'Content-Type: application/merge-patch+json' --data '{}' --output /dev/null \
    --write-out "%{method} %{http_code} %{time_total}\n" "$maps/subject?n=[1-$1]"
done
call --header 'Content-Type: application/json' --data "{\"metadata\": {\"name\": \"$2\"}}" --output /dev/null "$maps"
exec sleep 1000
"#;

pub(super) fn delay(rig: &Rig<'_>) -> Result<Sheet> {
    let mut sheet = Sheet::new(format!(
        "Two clients of one API server take turns at {CALLS} calls of each kind. One has a proxy."
    ));
    for _ in rig.turns(&["both"]) {
        let names = ["direct", "proxied"];
        let process =
            |name| json!({"command": ["sh", "-c", CLIENT, "sh", CALLS.to_string(), name]});
        let subject = json!({"apply": {"objects": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "subject"}}]}});
        let turn = |name| {
            [
                json!({"start": name}),
                json!({"wait": {"kind": "ConfigMap", "name": name, "until": "exists", "within": "2m"}}),
            ]
        };
        let steps = Vec::from_iter([subject].into_iter().chain(names.into_iter().flat_map(turn)));
        let scenario = json!({
            "version": 1, "name": "proxy", "processes": {"direct": process("direct"), "proxied": process("proxied")},
            "phases": [{"name": "all", "steps": steps}], "endState": {"atRest": ["proxied"]},
        });
        let run = rig.play(&rig.trial("proxy")?, &scenario)?;
        for kind in KINDS {
            let [direct, proxied] = names.map(|name| {
                let log = fs::read_to_string(run.dir.join(format!("logs/{name}.log")))?;
                let times = log.lines().filter_map(|it| {
                    it.strip_prefix(kind)?.strip_prefix(" 200 ")?.parse::<f64>().ok()
                });
                let mut times = Vec::from_iter(times);
                ensure!(times.len() == CALLS, "only {} calls of {name} were answered", times.len());
                times.sort_by(f64::total_cmp);
                Ok(times[CALLS / 2] * 1e3)
            });
            let (direct, proxied) = (direct?, proxied?);
            sheet.add(
                kind,
                [("Direct, ms", direct), ("Proxied, ms", proxied), ("Added, ms", proxied - direct)],
            );
        }
    }
    KINDS.iter().for_each(|kind| sheet.limit(kind, "Added, ms", 1.0));
    Ok(sheet)
}
