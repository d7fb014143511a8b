//! The HTML report, in a real browser.

use std::{fs, path::Path, process::Command};

use serde_json::Value;

use crate::{Desk, Ended, canned::Canned};

/// The page as Chromium built it, once it has shown no console message and made no request.
fn opened(page: &Path) -> String {
    let profile = tempfile::tempdir().unwrap();
    let net_log = profile.path().join("net.json");
    let browse = |program| {
        let mut command = Command::new(program);
        command.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--enable-logging=stderr",
            "--dump-dom",
        ]);
        // The browser has errands of its own. None may leave the machine.
        command.args([
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]);
        command
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg(format!("--log-net-log={}", net_log.display()));
        command.arg(page).env("HOME", profile.path()).output().ok()
    };
    let ended = Ended::from(
        ["chromium", "google-chrome", "chromium-browser"]
            .into_iter()
            .find_map(browse)
            .expect("this test needs Chromium on PATH"),
    );
    assert_eq!(ended.status, Some(0), "{}", ended.stderr);
    let mut complaints = Vec::from_iter(
        ended.stderr.lines().filter(|line| line.contains("CONSOLE")).map(str::to_owned),
    );
    // The log is cut off where the browser exits, but has an event on each line.
    let log = fs::read_to_string(net_log).unwrap();
    let events = log
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line.trim_end_matches([',', ']'])).ok());
    let from_page =
        |it: &Value| ["null", "file://"].iter().any(|origin| it["params"]["initiator"] == *origin);
    complaints.extend(events.filter(from_page).map(|it| it["params"]["url"].to_string()));
    if complaints.is_empty() { ended.stdout } else { format!("complaints: {complaints:?}") }
}

#[test]
#[ignore = "it needs Chromium; ci/browser runs it"]
fn the_browser_shows_verdicts_and_charts_and_obeys_no_text() {
    let desk = Desk::with("");
    Canned::HOSTILE.save(&desk, "run");
    desk.expect(1, "check run");
    let page = opened(&desk.path("run/report.html"));
    let count = |part: &str| page.matches(part).count();
    assert_eq!(
        ["fail", "inconclusive", "pass"].map(|it| count(&format!("data-verdict=\"{it}\""))),
        [3, 1, 2],
        "{page}"
    );
    assert!(
        count("role=\"img\"") >= 2
            && page.contains("limit: podStartup.p99 &lt; 5s")
            && page.contains("the node's part"),
        "{page}"
    );
    assert!(
        page.contains("=1+1 &lt;script&gt;alert(\"x\")&lt;/script&gt;")
            && page.contains(r"::forged\n::stop"),
        "{page}"
    );
    // The browser escapes no `<` inside an attribute, so look only where an element can be.
    assert!(
        !page.split('"').step_by(2).any(|outside| outside.contains("<img"))
            && !page.contains("<script>alert(\"")
    );
}

#[test]
#[ignore = "it needs Chromium; ci/browser runs it"]
fn the_browser_would_notice_a_request_and_an_error() {
    let desk = Desk::with("");
    fs::write(
        desk.path("bad.html"),
        "<img src='http://127.0.0.1:59999/x'><script>nothing()</script>",
    )
    .unwrap();
    let page = opened(&desk.path("bad.html"));
    assert!(
        page.starts_with("complaints")
            && page.contains("59999")
            && page.contains("nothing is not defined"),
        "{page}"
    );
}

#[test]
#[ignore = "it needs Chromium; ci/browser runs it"]
fn the_browser_shows_a_trend_and_obeys_no_text() {
    let desk = Desk::with("");
    crate::trend::thirty_runs(&desk, 1, 1.25, true);
    desk.expect(0, "trend runs");
    let page = opened(&desk.path("runs/trend.html"));
    assert!(
        page.contains("Run 20, ")
            && page.contains("class=\"limit\"")
            && page.contains("&lt;script&gt;"),
        "{page}"
    );
    assert!(!page.split('"').step_by(2).any(|outside| outside.contains("<script")), "{page}");
}

#[test]
fn the_page_of_50_000_pods_is_small() {
    let desk = Desk::with("");
    Canned { pods: 50_000, ..Canned::HOSTILE }.save(&desk, "run");
    desk.expect(1, "check run");
    assert!(fs::metadata(desk.path("run/report.html")).unwrap().len() < 2_000_000);
}
