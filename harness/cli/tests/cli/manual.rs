//! The examples and links of the manual. `tests/manual.rs` compiles its Rust examples.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use kubegale_model::base::yaml;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::Desk;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|file| file.extension().is_some_and(|it| it == "md"))
        .chain(["README.md", "CHANGELOG.md"].map(|it| root().join(it)))
        .map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let events = Vec::from_iter(Parser::new(page));
    let code = events.windows(2).filter_map(|pair| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), Event::Text(code)]
            if **name == *language =>
        {
            Some(code.to_string())
        }
        _ => None,
    });
    code.collect()
}

/// A block names its file in a first comment. A second block of that name goes on with the file.
fn files(page: &str) -> BTreeMap<String, String> {
    let mut files = BTreeMap::<String, String>::new();
    for (index, block) in blocks(page, "yaml").into_iter().enumerate() {
        let name = block.strip_prefix("# ").and_then(|it| it.split([',', '\n']).next());
        *files.entry(name.map_or(format!("{index}.yaml"), str::to_owned)).or_default() += &block;
    }
    files
}

/// A folder with the files that the examples expect a reader to have.
fn readers_desk() -> Desk {
    let (desk, example) = (Desk::with(""), root().join("harness/example-operator"));
    for name in ["crd.yaml", "greeting.yaml", "install.yaml"] {
        fs::copy(example.join(name), desk.path(name)).unwrap();
    }
    fs::copy(root().join("tests/e2e/dumped.yaml"), desk.path("dump.yaml")).unwrap();
    let search = fs::read_to_string(example.join("search.yaml")).unwrap();
    let search = search.replace("../../target/release/example-operator", "bin/operator");
    fs::write(desk.path("search.yaml"), search).unwrap();
    ["bin", "dist"].into_iter().for_each(|it| fs::create_dir(desk.path(it)).unwrap());
    for program in ["bin/operator", "bin/manager"] {
        symlink("/bin/sh", desk.path(program)).unwrap();
    }
    let manager = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "shop-controller-manager", "namespace": "shop-system"}});
    fs::write(desk.path("dist/install.yaml"), manager.to_string()).unwrap();
    desk
}

#[test]
fn each_yaml_example_is_a_valid_scenario_or_a_file_of_one() {
    let mut validated = 0;
    for (path, page) in pages() {
        let (desk, mut files) = (readers_desk(), files(&page));
        files.retain(|name, _| !name.starts_with(".github/"));
        files.iter().for_each(|(name, text)| fs::write(desk.path(name), text).unwrap());
        let (scenarios, others): (Vec<_>, Vec<_>) =
            files.iter().partition(|it| it.1.lines().any(|line| line == "version: 1"));
        for (name, _) in others {
            let is_used = scenarios.iter().any(|it| it.1.contains(name));
            assert!(is_used, "{}: no scenario uses {name}", path.display());
        }
        for (name, text) in scenarios {
            println!("{}:\n{text}", path.display());
            desk.expect(0, &format!("validate {name}"));
            validated += 1;
        }
    }
    assert!(validated > 20, "{validated}");
}

#[test]
fn each_csv_example_is_a_valid_trace() {
    let traces = Vec::from_iter(pages().flat_map(|(_, page)| blocks(&page, "csv")));
    assert!(!traces.is_empty());
    for trace in traces {
        let desk = Desk::with(
            "{version: 1, name: t, nodes: {n: {count: 1}}, workloads: {web: {}}, phases: [{name: a, steps: [load: {workload: web, trace: t.csv}]}], expect: [errorLogs.count == 0]}",
        );
        fs::write(desk.path("t.csv"), trace).unwrap();
        desk.expect(0, "validate s.yaml");
    }
}

#[test]
fn each_workflow_gives_the_action_only_inputs_that_it_has() {
    let action: Value =
        yaml::parse(&fs::read_to_string(root().join("action.yml")).unwrap()).unwrap();
    let files = pages().flat_map(|(_, page)| files(&page));
    let mut inputs = Vec::new();
    for (_, text) in files.filter(|it| it.0.starts_with(".github/")) {
        let workflow: Value = yaml::parse(&text).unwrap();
        let jobs = workflow["jobs"].as_object().unwrap().values();
        let steps = jobs.flat_map(|job| job["steps"].as_array().unwrap());
        let ours = steps.filter(|step| step["uses"] == "OWNER/REPO@main");
        inputs.extend(ours.flat_map(|step| step["with"].as_object().unwrap().keys().cloned()));
    }
    assert!(!inputs.is_empty());
    inputs.retain(|name| action["inputs"].get(name).is_none());
    assert_eq!(inputs, [""; 0]);
}

#[test]
fn each_kubegale_command_has_only_flags_that_exist() {
    let scripts = pages().flat_map(|(_, page)| [blocks(&page, "sh"), blocks(&page, "console")]);
    let text = scripts.flatten().collect::<String>().replace("\\\n", "");
    let lines = text.lines().filter_map(|it| it.trim_start_matches("$ ").strip_prefix("kubegale "));
    let (desk, lines) = (Desk::with(""), Vec::from_iter(lines));
    assert!(lines.len() > 20, "{lines:?}");
    for line in lines {
        let words = shlex::split(line).unwrap().into_iter().take_while(|it| it != ">");
        // The words before `--help` are parsed first, and nothing is run.
        let output = desk.command("").args(words).arg("--help").output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

/// GitHub's anchor for a heading.
fn anchor(heading: &str) -> String {
    let text = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    text.chars().filter(|it| it.is_alphanumeric() || *it == '-').collect()
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        for event in Parser::new_ext(&page, Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (file, heading) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let is_good = target.exists() && (heading.is_empty() || has_heading());
            if !is_good && !file.starts_with("https://") {
                broken.push(format!("{}: {dest_url}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
