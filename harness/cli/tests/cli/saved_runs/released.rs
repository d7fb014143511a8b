//! Every release reads the files that earlier releases saved. The fixtures in `version-1` and
//! `version-2` are such files, grouped by the version of the history format. Never edit them.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use kubegale::{
    report::{Leg, Report, SearchReport, Verdict},
    scenario::Extension,
};
use kubegale_model::history::{FORMAT_VERSION, Header, Record};
use serde_json::{Value, json};

use crate::Desk;

const VERSION_1_RUNS: [&str; 4] = ["first", "pods-and-nodes", "objects", "programs"];
const VERSION_2_RUNS: [&str; 7] =
    ["autoscaling", "containers", "crash", "library", "objects", "outage", "processes"];
const VERSION_2_SEARCHES: [&str; 2] = ["explore", "sweep"];

/// Every kind of event that version 0.1.0 can write.
const VERSION_2_EVENTS: &str = "
    apiOverloaded apiScrapeFailed apiScraped asserted auditRead awaitingPods callsCounted
    callsRetried cloudAnswered clusterStarted commandEnded disturbed endStateRead expectationAdded
    failedOver gap gaveUp hpaGone hpaRead hpaSeen kindsListed logAllowed logRead machineSampled
    measureDoubted measuredObjectGone measuring namespaceSeen noGroupFits nodeGone nodeSeen
    objectCounted objectMeasured objectRefused objectRequested objectSeen objectWritten obstacle
    opCutShort opEnded opStarted opUnderWay phaseAdded phaseEnded phaseStarted podDeleteRequested
    podGone podSeen processDied processFailed processRestarting processStarted processStopped
    processUntouched processUsed proxied queuesScraped resourcesListed ruleCounted runEnded
    scaleRequested scraped scrapingWithCredentials serviceChanged skipped specSeen warned watching
    webhookMissed webhooksTimed";

fn get_fixture_directory(version: u32, name: &str) -> PathBuf {
    format!("{}/tests/version-{version}/{name}", env!("CARGO_MANIFEST_DIR")).into()
}

/// Returns the directories of all runs of version 2, including those of the searches.
fn list_version_2_runs() -> Vec<PathBuf> {
    let search_runs = VERSION_2_SEARCHES.iter().flat_map(|name| {
        let entries = fs::read_dir(get_fixture_directory(2, name).join("runs")).unwrap();
        entries.map(|entry| entry.unwrap().path())
    });
    VERSION_2_RUNS.iter().map(|name| get_fixture_directory(2, name)).chain(search_runs).collect()
}

fn read_file(directory: &Path, name: &str) -> String {
    let path = directory.join(name);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Returns a temporary directory with copies of the files `names` of `directory`.
fn copy_files(directory: &Path, names: &[&str]) -> Desk {
    let workspace = Desk::with("");
    for name in names {
        fs::write(workspace.path(name), read_file(directory, name)).unwrap();
    }
    workspace
}

/// Asserts that `kubegale check` reproduces the report that was saved in `run_directory`.
fn assert_report_is_reproduced(run_directory: &Path) {
    let saved: Report = serde_json::from_str(&read_file(run_directory, "report.json")).unwrap();
    let expected_status = match saved.verdict {
        Verdict::Pass => 0,
        Verdict::Fail => 1,
        Verdict::Inconclusive => 4,
    };
    let workspace = copy_files(run_directory, &["history.jsonl"]);
    let output = workspace.expect(expected_status, "check --json history.jsonl");
    let rebuilt: Report = serde_json::from_str(&output.stdout).unwrap();

    let summarize = |report: Report| {
        let checks = report.checks.into_iter();
        let checks = checks.map(|check| (check.name, check.verdict, check.value, check.samples));
        // The durations of the stages are not compared: version 1 timed some pods from a later start.
        let count_pods = |stages: &[Leg]| stages.first().map(|total| total.finished);
        let phases = report.phases.into_iter().map(|phase| {
            let pod_counts = [count_pods(&phase.pod_startup), count_pods(&phase.pod_deletion)];
            (phase.name, phase.seconds, pod_counts)
        });
        (Vec::from_iter(checks), Vec::from_iter(phases), report.setup)
    };
    assert_eq!(summarize(rebuilt), summarize(saved), "{}", run_directory.display());
}

/// Returns the JSON pointer of the first value of `saved` that `rewritten` lacks or has changed.
/// `rewritten` may have more keys, because keys can be added within a format version.
fn find_lost_value(saved: &Value, rewritten: &Value) -> Option<String> {
    match (saved, rewritten) {
        (Value::Object(saved), Value::Object(rewritten)) => {
            saved.iter().find_map(|(key, value)| {
                let pointer = match rewritten.get(key) {
                    Some(rewritten_value) => find_lost_value(value, rewritten_value)?,
                    None => String::new(),
                };
                Some(format!("/{key}{pointer}"))
            })
        }
        (Value::Array(saved), Value::Array(rewritten)) if saved.len() == rewritten.len() => {
            saved.iter().zip(rewritten).enumerate().find_map(|(index, (saved, rewritten))| {
                Some(format!("/{index}{}", find_lost_value(saved, rewritten)?))
            })
        }
        _ => (saved != rewritten).then(String::new),
    }
}

/// Asserts that the JSON in `$text` loses no value when it is parsed as `$type` and written again.
macro_rules! assert_round_trip {
    ($type:ty, $text:expr, $location:expr) => {{
        let (text, location): (&str, _) = ($text, $location);
        let parsed: $type =
            serde_json::from_str(text).unwrap_or_else(|error| panic!("{location:?}: {error}"));
        let saved = serde_json::from_str(text).unwrap();
        assert_eq!(find_lost_value(&saved, &json!(parsed)), None, "{location:?}");
    }};
}

#[test]
fn a_removed_or_changed_value_is_lost_and_an_added_key_is_not() {
    let saved = json!({"a": [{"b": 1}]});
    for (rewritten, expected) in [
        (json!({"a": [{"b": 1, "c": 2}]}), None),
        (json!({"a": [{"b": 2}]}), Some("/a/0/b")),
        (json!({"a": [{}]}), Some("/a/0/b")),
        (json!({"a": []}), Some("/a")),
    ] {
        assert_eq!(find_lost_value(&saved, &rewritten).as_deref(), expected, "{rewritten}");
    }
}

#[test]
fn released_scenarios_are_valid() {
    let version_1 = VERSION_1_RUNS.iter().map(|name| get_fixture_directory(1, name));
    let version_2 = VERSION_2_RUNS.iter().chain(&VERSION_2_SEARCHES);
    for directory in version_1.chain(version_2.map(|name| get_fixture_directory(2, name))) {
        copy_files(&directory, &["scenario.yaml"]).expect(0, "validate scenario.yaml");
    }
}

#[test]
fn runs_of_version_1_get_the_same_verdicts() {
    for name in VERSION_1_RUNS {
        assert_report_is_reproduced(&get_fixture_directory(1, name));
    }
}

#[test]
fn runs_of_version_2_get_the_same_verdicts() {
    for directory in list_version_2_runs() {
        assert_report_is_reproduced(&directory);
    }
}

#[test]
fn runs_of_version_2_lose_no_value_in_a_round_trip() {
    for directory in list_version_2_runs() {
        assert_round_trip!(Report, &read_file(&directory, "report.json"), &directory);
        for (line_number, line) in (1..).zip(read_file(&directory, "history.jsonl").lines()) {
            match line_number {
                1 => assert_round_trip!(Header, line, (&directory, line_number)),
                _ => assert_round_trip!(Record, line, (&directory, line_number)),
            }
        }
    }
}

#[test]
fn runs_of_version_2_cover_every_kind_of_event() {
    let mut kinds = BTreeSet::new();
    for directory in list_version_2_runs() {
        for line in read_file(&directory, "history.jsonl").lines().skip(1) {
            let record: Value = serde_json::from_str(line).unwrap();
            kinds.extend(record["event"].as_object().unwrap().keys().cloned());
        }
    }
    assert_eq!(kinds, VERSION_2_EVENTS.split_whitespace().map(str::to_owned).collect());
}

#[test]
fn search_reports_lose_no_value_in_a_round_trip() {
    for name in VERSION_2_SEARCHES {
        let text = read_file(&get_fixture_directory(2, name), "report.json");
        assert_round_trip!(SearchReport, &text, name);
    }
}

#[test]
fn the_file_of_a_saved_finding_is_valid_and_matches_its_report() {
    let directory = get_fixture_directory(2, "explore");
    let report: SearchReport = serde_json::from_str(&read_file(&directory, "report.json")).unwrap();
    let finding = &report.findings[0];
    let file = finding.file.as_deref().unwrap();
    let text = read_file(&directory, file);
    assert_eq!(Extension::from_yaml(&text).unwrap().unwrap(), finding.extension);

    // `extends` is an absolute path. The manual tells users to make it relative when they move the file.
    let workspace = copy_files(&directory, &["scenario.yaml"]);
    let absolute_path = finding.extension.extends.to_str().unwrap();
    fs::write(workspace.path(file), text.replace(absolute_path, "scenario.yaml")).unwrap();
    workspace.expect(0, &format!("validate {file}"));
}

#[test]
fn a_newer_format_version_is_refused() {
    let directory = get_fixture_directory(1, "first");
    let workspace = Desk::with("");
    let newer_version = FORMAT_VERSION + 1;
    for (file, command, key) in [
        ("scenario.yaml", "validate", "version: "),
        ("history.jsonl", "check", r#""formatVersion":"#),
    ] {
        let (old, new) = (format!("{key}1"), format!("{key}{newer_version}"));
        fs::write(workspace.path(file), read_file(&directory, file).replacen(&old, &new, 1))
            .unwrap();
        let output = workspace.expect(2, &format!("{command} {file}"));
        let expected = format!("not {newer_version}: use a newer one");
        assert!(output.stderr.contains(&expected), "{output:?}");
    }
}
