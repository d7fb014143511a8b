//! Each format is read back by a parser of its own, and users' text must come out as text.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::{
    Desk,
    canned::{Canned, HOSTILE},
};

fn rebuilt(file: &str) -> String {
    let desk = Desk::with("");
    Canned::HOSTILE.save(&desk, "run");
    desk.expect(1, "check run");
    let text = fs::read_to_string(desk.path("run").join(file)).unwrap();
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text}");
    text
}

#[test]
fn junit_has_an_error_for_an_inconclusive_check() {
    let xml = rebuilt("junit.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases = document.descendants().filter(|it| it.has_tag_name("testcase"));
    let cases = Vec::from_iter(cases.map(|it| {
        (it.attribute("name").unwrap(), it.first_element_child().unwrap().tag_name().name())
    }));
    let step = format!("{HOSTILE}: scale web to 100");
    let expected = [
        (&*step, "system-out"),
        ("podStartup.p99 < 5s", "failure"),
        ("errorLogs.count == 0", "failure"),
        ("podDeletion.max < 1s", "error"),
        ("::error::name", "failure"),
        ("every pod is accounted for", "system-out"),
    ];
    assert_eq!(cases, expected);
    let first = document.descendants().find(|it| it.has_tag_name("testcase")).unwrap();
    assert_eq!(first.attribute("time"), Some("7.010"));
}

#[test]
fn csv_has_a_row_for_each_pod_and_no_formula() {
    let text = rebuilt("pods.csv");
    let mut table = csv::Reader::from_reader(text.as_bytes());
    let rows: Vec<std::collections::HashMap<String, String>> =
        table.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 100);
    let cells =
        ["pod", "start_phase", "start_ms", "run_ms", "deletion_ms"].map(|it| rows[0][it].as_str());
    assert_eq!(
        cells,
        [&format!("'{HOSTILE}-0"), &format!("'{HOSTILE}"), "6000.000", "5999.000", ""]
    );
}

#[test]
fn markdown_has_no_markup_but_its_own() {
    let (markdown, mut cells) = (rebuilt("summary.md"), Vec::new());
    for event in Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match event {
            Event::Start(Tag::TableCell | Tag::Item | Tag::Paragraph | Tag::Heading { .. }) => {
                cells.push(String::new())
            }
            Event::Text(text) => *cells.last_mut().unwrap() += &text,
            Event::Start(
                Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::List(None) | Tag::Strong,
            )
            | Event::End(_) => {}
            other => panic!("{other:?} in {markdown}"),
        }
    }
    assert!(cells.contains(&format!("{HOSTILE}: scale web to 100")), "{cells:#?}");
    assert!(cells.iter().any(|cell| cell.contains(&format!("note={HOSTILE}"))), "{cells:#?}");
    assert!(!markdown.contains("http://"), "{markdown}");
}

#[test]
fn perfdash_gets_clusterloaders_names_and_figures() {
    let file: Value = serde_json::from_str(&rebuilt(
        "perfdash/PodStartupLatency_PodStartupLatency_load_canned_2026-01-02T030405Z.json",
    ))
    .unwrap();
    let item = json!({"data": {"Perc50": 6003.0, "Perc90": 6007.0, "Perc99": 6008.0}, "unit": "ms", "labels": {"Metric": "pod_startup"}});
    assert_eq!((&file["version"], &file["dataItems"][0]), (&json!("1.0"), &item));
}

#[test]
fn a_folder_of_runs_gets_an_index_that_replaces_no_page_of_the_users() {
    let desk = Desk::with("");
    Canned::HOSTILE.save(&desk, "runs/a#b");
    Canned { pods: 100, start_ms: 50, is_hostile: false }.save(&desk, "runs/c");
    fs::write(desk.path("runs/index.html"), "mine").unwrap();
    let stdout = desk.expect(1, "check runs").stdout;
    assert!(stdout.lines().last().unwrap().starts_with("FAIL "), "{stdout}");
    let page = |name| fs::read_to_string(desk.path("runs").join(name)).unwrap();
    assert_eq!(page("index.html"), "mine");
    assert!(
        page("kubegale-index.html").contains(r#"href="./a%23b/report.html""#)
            && !page("kubegale-index.html").contains("<script")
    );
    desk.expect(0, "check runs/c --out elsewhere");
    assert_eq!(
        fs::read_to_string(desk.path("elsewhere/report.html")).unwrap(),
        page("c/report.html")
    );
}

#[test]
fn perfdash_gets_the_pods_that_were_bound_in_five_seconds() {
    let file: Value = serde_json::from_str(&rebuilt(
        "perfdash/SchedulingThroughput_load_canned_2026-01-02T030405Z.json",
    ))
    .unwrap();
    assert_eq!(file, json!({"perc50": 20.0, "perc90": 20.0, "perc99": 20.0, "max": 20.0}));
}
