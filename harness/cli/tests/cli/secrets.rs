//! A seeded secret enters through each way in, and no output holds it in any encoding.

use std::{collections::BTreeMap, fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustix::process::Signal;
use serde_json::json;
use serial_test::parallel;

use crate::{
    Desk, Ended,
    background::{Background, eventually},
};

/// Each is a placeholder in `SCENARIO` or a file name, and gets a secret of its own.
const WAYS_IN: [&str; 12] = [
    "VARIABLE",
    "ARGUMENT",
    "INHERITED",
    "MAPPING",
    "PARAMETER",
    "VALUE",
    "INLINE",
    "MANIFEST",
    "PATCH",
    "LITERAL",
    "GENERATED",
    "SHORT",
];

/// The file `encodings` holds every encoding of every secret, so the programs that print it stand
/// for any that repeat a secret. `early` prints it before the cluster has any of the Secrets.
const SCENARIO: &str = r#"
version: 1
name: leaks
params: {database: {size: 1, login: <MAPPING>}, licence: none}
processes:
  early: {command: [sh, -c, "sed 's/^/level=error msg=/' encodings; exec sleep 600"]}
  operator:
    command: [sh, -c, "cat $KUBECONFIG encodings | sed 's/^/level=info msg=/'; echo; exec sleep 600", --token, <ARGUMENT>]
    env: {ANYTHING: <VARIABLE>, DATABASE: "${{ database.login }}"}
phases:
  - name: first
    steps: [sleep: 1500ms]
  - name: plant
    steps:
      - apply: {files: [secret.json], values: {note: <VALUE>}}
      - apply:
          objects:
            - {apiVersion: v1, kind: Secret, metadata: {name: inline}, stringData: {a: <INLINE>, pin: <SHORT>}}
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {a: <INLINE>, pin: <SHORT>}}
      - patch: {kind: Secret, name: inline, with: {stringData: {b: <PATCH>}}}
      - run: {command: [kubectl, create, secret, generic, literal, --from-literal, <a=LITERAL>]}
      - run: {command: [kubectl, create, secret, generic, generated, --from-file=GENERATED]}
      - run: {command: [kubectl, create, configmap, all, --from-file=encodings]}
      - start: operator
      - run: {command: [kubectl, get, "secrets,configmaps", -o, yaml]}
      - run: {command: [sh, -c, "cat encodings; kubectl create token default; echo planted"]}
"#;

struct Fixture {
    desk: Desk,
    secrets: BTreeMap<&'static str, String>,
}

/// The encodings that programs commonly give `secret`.
fn encode(secret: &str) -> Vec<String> {
    let escape_others = |escape: &dyn Fn(u32) -> String| {
        String::from_iter(secret.chars().map(|character| match character.is_ascii_alphanumeric() {
            true => character.to_string(),
            false => escape(character.into()),
        }))
    };
    vec![
        secret.to_owned(),
        json!(secret).to_string().trim_matches('"').to_owned(),
        escape_others(&|code| format!("\\u{code:04x}")),
        escape_others(&|code| format!("%{code:02X}")),
        BASE64_STANDARD.encode(secret),
        String::from_iter(secret.bytes().map(|byte| format!("{byte:02x}"))),
    ]
}

impl Fixture {
    /// `ending` continues the list of phases.
    fn new(seed: u64, ending: &str) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut create_word =
            |length| String::from_iter((0..length).map(|_| random.alphanumeric()));
        let secrets = BTreeMap::from(WAYS_IN.map(|way| match way {
            "SHORT" => (way, format!("Z{}7", create_word(3))),
            _ => (way, format!("{}\"&/ {}", create_word(10), create_word(10))),
        }));
        let mut scenario = format!("{SCENARIO}{ending}");
        for (way, secret) in &secrets {
            scenario = scenario.replace(&format!("<{way}>"), &json!(secret).to_string());
            scenario =
                scenario.replace(&format!("<a={way}>"), &json!(format!("a={secret}")).to_string());
        }
        let desk = Desk::side_by_side(&scenario);
        let manifest = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "file"},
            "data": {"a": BASE64_STANDARD.encode(&secrets["MANIFEST"])},
            "stringData": {"b": "${{ licence }}", "c": "${{ note }}"},
        });
        let mut encodings = Vec::from_iter(secrets.values().flat_map(|secret| encode(secret)));
        let long_secrets = secrets.values().filter(|secret| secret.len() > 5);
        encodings
            .extend(long_secrets.map(|secret| BASE64_STANDARD.encode(format!("user:{secret}"))));
        fs::write(desk.path("secret.json"), manifest.to_string()).unwrap();
        fs::write(desk.path("GENERATED"), &secrets["GENERATED"]).unwrap();
        fs::write(desk.path("encodings"), encodings.join("\n") + "\n").unwrap();
        Self { desk, secrets }
    }

    fn create_command(&self) -> std::process::Command {
        let mut command = self.desk.command("run s.yaml --set");
        command.arg(format!("licence={}", self.secrets["PARAMETER"]));
        command.env("CI_TOKEN", &self.secrets["INHERITED"]).env("GITHUB_ACTIONS", "true");
        command.env("GITHUB_STEP_SUMMARY", self.desk.path("step-summary.md"));
        command
    }

    #[track_caller]
    fn run(&self, expected_status: i32) -> Ended {
        let ended = Ended::from(self.create_command().output().unwrap());
        assert_eq!(ended.status, Some(expected_status), "{}{}", ended.stdout, ended.stderr);
        self.assert_no_leak(&format!("{}{}", ended.stdout, ended.stderr));
        ended
    }

    /// Either half of a secret is a leak, whatever happened to the characters between them.
    #[track_caller]
    fn assert_no_leak(&self, terminal_output: &str) {
        let mut outputs = vec![("the terminal".to_owned(), terminal_output.to_owned())];
        for path in ["kubegale-runs", "step-summary.md"] {
            read_files(&self.desk.path(path), &mut outputs);
        }
        let encodings = fs::read_to_string(self.desk.path("encodings")).unwrap();
        let halves = self.secrets.values().flat_map(|secret| secret.split("\"&/ "));
        for forbidden in encodings.lines().chain(halves).chain(["eyJhbGciOi"]) {
            for (name, text) in &outputs {
                let line = text.lines().find(|line| line.contains(forbidden));
                assert!(line.is_none(), "{name} holds {forbidden}: {line:?}\n{:#?}", self.secrets);
            }
        }
    }

    fn read_log(&self, name: &str) -> String {
        fs::read_to_string(self.desk.run_dir().join(format!("logs/{name}.log"))).unwrap_or_default()
    }
}

fn read_files(path: &Path, outputs: &mut Vec<(String, String)>) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| read_files(&entry.unwrap().path(), outputs));
    } else if path.exists() {
        outputs.push((path.display().to_string(), fs::read_to_string(path).unwrap()));
    }
}

#[test]
#[parallel]
fn no_secret_leaks_from_a_pass() {
    let ending = r"
expect: [{that: errorLogs.count == 0, component: operator}]
endState: {objects: {configmap/copy: {.data.a: <INLINE>, .data.pin: <SHORT>}}}";
    let fixture = Fixture::new(1, ending);
    fixture.run(0);
    let log = fixture.read_log("operator");
    assert!(log.matches("level=info msg=[hidden]\n").count() >= 6 * WAYS_IN.len(), "{log}");
}

#[test]
#[parallel]
fn no_secret_leaks_from_a_failure() {
    let ending = r#"
      - wait: {kind: ConfigMap, name: all, until: .data.encodings == none, timeout: 1s}
      - wait: {kind: Secret, name: inline, until: .data.pin == none, timeout: 1s}
      - run: {command: [sh, -c, "head -15 encodings; exit 1"]}
expect: [errorLogs.count == 0]
endState:
  within: 1s
  objects:
    configmap/all: {.data.encodings: none}
    configmap/copy: {.data.a: <PATCH>, .data.pin: none}"#;
    let fixture = Fixture::new(2, ending);
    fixture.run(1);
    let checks = fixture.desk.report().checks;
    let evidence = Vec::from_iter(
        checks.iter().flat_map(|check| check.evidence.iter().chain([&check.message])),
    );
    for quote in
        ["level=error msg=[hidden]", ".data.encodings is [hidden]", "configmap/copy has .data.a"]
    {
        assert!(evidence.iter().any(|line| line.contains(quote)), "{quote}: {evidence:#?}");
    }
}

#[test]
#[parallel]
fn no_secret_leaks_from_bad_input() {
    // The API server quotes the invalid label.
    let refused = "      - patch: {kind: ConfigMap, name: copy, with: {metadata: {labels: {a: <GENERATED>}}}}";
    let ended = Fixture::new(3, refused).run(2);
    assert!(ended.stderr.contains("Invalid value: \"[hidden]\""), "{ended:?}");

    for (mistake, message) in [
        ("      - run: {command: [a], env: {A: <VARIABLE>}, timout: 1s}", "timout"),
        ("      - run: {command: [a], env: <VARIABLE>}", "s.yaml:"),
        ("      - patch: {kind: Secret, with: {stringData: {a: <PATCH>]}}", "s.yaml:"),
    ] {
        let ended = Fixture::new(4, mistake).run(2);
        assert!(ended.stderr.contains(message), "{ended:?}");
    }
}

#[test]
#[parallel]
fn no_secret_leaks_after_sigkill() {
    let fixture = Fixture::new(5, "      - sleep: 10m");
    // A line that is logged before its Secret exists can be hidden only some time after that.
    let scenario = fs::read_to_string(fixture.desk.path("s.yaml")).unwrap();
    fs::write(
        fixture.desk.path("s.yaml"),
        scenario.replace("- start: operator", "- start: operator\n      - start: early"),
    )
    .unwrap();
    let mut run = Background::spawn(fixture.create_command());
    fixture.desk.wait_for_history("sleep 600s");
    eventually("the logs", || {
        ["early", "operator"].iter().all(|name| fixture.read_log(name).contains("msg="))
    });
    run.end(Signal::KILL);
    fixture.assert_no_leak(&run.output());

    let is_private = |entry: fs::DirEntry| entry.path().join("kubegale-owner.lock").exists();
    eventually("the removal of the raw logs", || {
        !fs::read_dir(fixture.desk.path("")).unwrap().flatten().any(is_private)
    });
}

#[test]
#[parallel]
#[ignore = "it writes more than 1 GiB"]
fn endless_output_stops_the_run_and_cannot_pass() {
    let desk = Desk::side_by_side(&format!(
        "{{version: 1, name: s, processes: {{noisy: {{command: ['yes', 'level=info msg={}']}}}}, phases: [{{name: p, steps: [sleep: 10m]}}], expect: [errorLogs.count == 0]}}",
        "x".repeat(4000)
    ));
    let ended = desk.expect(4, "run s.yaml");
    assert!(ended.stdout.contains("the output in logs/noisy.log exceeded the limit"), "{ended:?}");
    let size = desk.run_dir().join("logs/noisy.log").metadata().unwrap().len();
    assert!(size < 1 << 30, "{size}");
}
