//! Plays a case against any cluster with one node, and writes down what happened to its pod.
//!
//! A case is a manifest whose leading comments are its script. `await KEY: VALUE` waits for a
//! fact, and any other line is a shell command. The play ends when the pod is gone.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
    thread,
};

use serde_json::Value;

use super::trace::Facts;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kubelet/cases");

pub(crate) struct Case {
    pub(crate) name: String,
    /// The file that holds what a real kubelet did.
    pub(crate) trace: PathBuf,
    manifest: String,
}

pub(crate) fn cases() -> Vec<Case> {
    let files = fs::read_dir(CASES).unwrap().map(|entry| entry.unwrap().path());
    let manifests = files.filter(|file| file.extension().is_some_and(|ending| ending == "yaml"));
    let case = |file: PathBuf| Case {
        name: file.file_stem().unwrap().to_str().unwrap().to_owned(),
        trace: file.with_extension("trace"),
        manifest: fs::read_to_string(file).unwrap(),
    };
    manifests.map(case).collect()
}

pub(crate) struct Player<'a> {
    pub(crate) kubectl: &'a Path,
    pub(crate) kubeconfig: &'a Path,
    /// Stands in for the user's, so that kubectl's cache goes there.
    pub(crate) home: &'a Path,
}

impl Player<'_> {
    /// The trace of each case, with `at_once` of them under way at a time.
    pub(crate) fn play_all(&self, cases: &[Case], at_once: usize) -> Vec<String> {
        let node = &self.run("default", "kubectl get nodes -o jsonpath={.items[0].metadata.name}");
        let (waiting, traces) = (Mutex::new(cases.iter()), Mutex::new(BTreeMap::new()));
        let next = || waiting.lock().unwrap().next();
        thread::scope(|scope| {
            for _ in 0..at_once {
                scope.spawn(|| {
                    while let Some(case) = next() {
                        let trace = self.play(case, node);
                        traces.lock().unwrap().insert(&case.name, trace);
                    }
                });
            }
        });
        let mut traces = traces.into_inner().unwrap();
        cases.iter().map(|case| traces.remove(&case.name).unwrap()).collect()
    }

    fn play(&self, case: &Case, node: &str) -> String {
        let name = &case.name;
        let version = self.run(
            name,
            "kubectl create namespace $NAMESPACE -o jsonpath={.metadata.resourceVersion}
             kubectl wait --for=create serviceaccount/default >&2",
        );
        let watch = format!(
            "/api/v1/namespaces/{name}/pods?watch=true&timeoutSeconds=240&resourceVersion={version}"
        );
        let mut watch = self
            .command(self.kubectl)
            .args(["get", "--raw", &watch])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let manifest = case.manifest.replace("$NODE", node);
        self.run(name, &format!("kubectl create --validate=false -f - <<'END'\n{manifest}END"));

        let mut script = manifest.lines().map_while(|line| line.strip_prefix("# ")).peekable();
        let (mut trace, mut facts) = (String::new(), Facts::default());
        for line in BufReader::new(watch.stdout.take().unwrap()).lines() {
            let event: Value = serde_json::from_str(&line.unwrap()).unwrap();
            let earlier = std::mem::replace(&mut facts, Facts::of(&event["object"]));
            trace += &format!("{}\n{}", event["type"].as_str().unwrap(), facts.since(&earlier));
            if event["type"] == "DELETED" {
                break;
            }
            let is_due = |line: &&str| line.strip_prefix("await ").is_none_or(|it| facts.show(it));
            while let Some(line) = script.next_if(is_due) {
                if !line.starts_with("await ") {
                    trace += &format!("$ {line}\n");
                    self.run(name, line);
                }
            }
        }
        watch.kill().and_then(|()| watch.wait()).unwrap();
        trace
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("KUBECONFIG", self.kubeconfig).env("HOME", self.home);
        command
    }

    fn run(&self, namespace: &str, script: &str) -> String {
        let prelude = r#"kubectl() { command "$KUBECTL" --namespace "$NAMESPACE" "$@"; }"#;
        let mut shell = self.command(Path::new("sh"));
        shell.env("KUBECTL", self.kubectl).env("NAMESPACE", namespace);
        let output = shell.args(["-ec", &format!("{prelude}\n{script}")]).output().unwrap();
        assert!(output.status.success(), "{namespace}: {script}\n{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}
