//! A damaged or an outsized history spoils nothing but itself.

use std::fs;

use serde_json::{Value, json};

use crate::{Desk, Ended, canned::Canned};

const HEALTHY: Canned = Canned { pods: 100, start_ms: 400, is_hostile: false };

#[test]
fn one_damaged_run_does_not_stop_the_rest() {
    let desk = Desk::with("");
    for set in ["base", "new"] {
        (0..5).for_each(|run| HEALTHY.save(&desk, &format!("{set}/{run}")));
    }
    desk.expect(0, "compare base new");
    fs::write(desk.path("new/2/history.jsonl"), "\0\0\0").unwrap();
    let checked = desk.expect(2, "check new");
    assert!(checked.stderr.contains("new/2") && desk.path("new/4/report.html").exists());
    let compared = desk.expect(4, "compare base new");
    assert!(compared.stderr.contains("new/2") && compared.stdout.contains("podStartup.p99"));
}

/// The JSON pointer of each number in `value`.
fn numbers(value: &Value, at: String) -> Vec<String> {
    let below = |(key, it): (String, &Value)| numbers(it, format!("{at}/{key}"));
    match value {
        Value::Number(_) => vec![at],
        Value::Array(items) => {
            (0..).map(|it: u32| it.to_string()).zip(items).flat_map(below).collect()
        }
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.replace('/', "~1"), it)).flat_map(below).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn no_number_in_a_history_makes_the_judge_abort() {
    let lines = include_str!("../version-1/first/history.jsonl").lines();
    let history = Value::from_iter(lines.map(|it| serde_json::from_str::<Value>(it).unwrap()));
    // Each field of each kind of record is tried once.
    let mut places = numbers(&history, String::new());
    let field = |place: &String| place.replace(|c: char| c.is_ascii_digit(), "");
    places.sort_by_key(field);
    places.dedup_by_key(|it| field(it));
    assert!(places.len() > 20, "{places:?}");
    let desk = Desk::with("");
    for (place, number) in places.iter().flat_map(|it| [u32::MAX.into(), u64::MAX].map(|n| (it, n)))
    {
        let mut damaged = history.clone();
        *damaged.pointer_mut(place).unwrap() = json!(number);
        let lines = damaged.as_array().unwrap().iter().map(|it| format!("{it}\n"));
        fs::write(desk.path("history.jsonl"), String::from_iter(lines)).unwrap();
        let mut check = desk.command_of("sh", "-ec");
        let script = r#"ulimit -v 2000000; ulimit -t 20; exec "$0" check ."#;
        let Ended { status, stderr, .. } =
            check.args([script, env!("CARGO_BIN_EXE_kubegale")]).output().unwrap().into();
        assert!(matches!(status, Some(0 | 1 | 2 | 4)), "{place} = {number}: {status:?} {stderr}");
    }
}

#[test]
fn an_apply_of_thousands_of_inline_objects_is_reported_in_every_format() {
    let desk = Desk::with("");
    HEALTHY.save(&desk, "run");
    let history = fs::read_to_string(desk.path("run/history.jsonl")).unwrap();
    let (header, events) = history.split_once('\n').unwrap();
    let mut header: Value = serde_json::from_str(header).unwrap();
    let objects = (0..6100).map(|it| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("map-{it}")}}));
    header["scenario"]["phases"][0]["steps"][0] =
        json!({"apply": {"objects": Value::from_iter(objects), "within": "1m"}});
    fs::write(desk.path("run/history.jsonl"), format!("{header}\n{events}")).unwrap();
    let Ended { stdout, stderr, .. } = desk.command("check run").output().unwrap().into();
    assert!(stdout.contains("up: apply") && stdout.len() < 10_000, "{stdout:.500}{stderr}");
    assert!(["report.html", "junit.xml"].iter().all(|it| desk.path("run").join(it).exists()));
}
