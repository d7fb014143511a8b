mod expressions;
mod flow;
mod limits;

use proptest::prelude::*;

use super::*;

const VALID: &str = "\
version: 1
name: web-burst
nodes:
  workers: {count: 20, cpu: 8, memory: 32Gi, pods: 110}
workloads:
  web: {replicas: 0, cpu: 100m, behaviour: {start: 1s..2s}}
phases:
  - name: up
    steps:
      - scale: {workload: web, to: 200, rate: 50/s, within: 60s}
expect:
  - podStartup.p99 < 5s
  - that: podDeletion.max < 10s
    during: up
";

fn refusal(text: &str) -> String {
    Scenario::from_yaml(text).unwrap_err().to_string()
}

#[test]
fn each_mistake_is_placed_and_explained() {
    for (right, wrong, message) in [
        ("within", "withn", "line 10, column 53: unknown key `withn`: did you mean `within`?"),
        ("- scale", "- scael", "line 10, column 9: unknown key `scael`: did you mean `scale`?"),
        ("during", "durign", "line 14, column 5: unknown key `durign`: did you mean `during`?"),
        ("during: up", "during: upp", "line 14, column 5: unknown phase `upp`"),
        ("workload: web", "workload: wbe", "line 10, column 17: unknown workload `wbe`"),
        ("to: 200", "to: -1", "line 10, column 36: expected a whole number"),
        ("60s", "60", "line 10, column 61: `60` has no unit"),
        ("60s", "2s", "line 10, column 53: going from 0 to 200 at 50/s takes 3.9s"),
        ("1s..2s", "2s..1s", "line 6, column 52: the range's minimum, 2s, is above"),
        ("100m", "100Mi", "line 6, column 22: `100Mi` is an amount of memory"),
        ("podStartup", "podStart", "line 12, column 5: unknown measure `podStart`"),
        (
            "podDeletion.max < 10s",
            "errorLogs.count == 0\n    component: ectd",
            "line 14, column 5: unknown component `ectd`",
        ),
        ("32Gi", "32m", "line 4, column 32: `32m` is thousandths of a byte"),
        ("32Gi", "32", "line 4, column 32: `32` is a number of bytes"),
        ("name: web-burst", "name: a\nprofile: fats", "line 3, column 10: unknown value `fats`"),
        ("p99 <", "p999 <", "line 12, column 5: `p999` is not"),
        ("web-burst", "../up", "line 2, column 1: `../up` is not a name"),
        ("version: 1", "version: 2\nnew: key", "line 1, column 1: this kubegale reads version 1"),
        ("name: web-burst", "name: a\nname: b", "line 3, column 1: duplicate"),
    ] {
        let found = refusal(&VALID.replace(right, wrong));
        assert!(found.starts_with(message), "{wrong}: {found}");
    }
}

#[test]
fn the_account_of_a_command_is_validated() {
    let build_text = |account: &str, expectation: &str| {
        format!(
            "version: 1
name: a
processes: {{operator: {{command: [x], serviceAccount: shop/operator}}}}
phases: [{{name: p, steps: [run: {{command: [x], serviceAccount: {account}}}]}}]
expect: [{expectation}]"
        )
    };
    Scenario::from_yaml(build_text("shop/operator", "errorLogs.count == 0")).unwrap();
    Scenario::from_yaml(build_text("shop/installer", "apiCalls.count < 9")).unwrap();
    for (account, expected) in
        [("operator", "`NAMESPACE/NAME`"), ("shop/operator", "which has the same account")]
    {
        let message = refusal(&build_text(account, "apiCalls.count < 9"));
        assert!(message.starts_with("line 4") && message.contains(expected), "{message}");
    }
}

#[test]
fn all_problems_are_reported_together() {
    let text = VALID.replace("workload: web", "workload: db").replace("during: up", "during: x");
    assert_eq!(Scenario::from_yaml(text).unwrap_err().problems().len(), 2);
}

#[test]
fn so_are_the_mistakes_of_form_in_each_part() {
    let text = VALID.replace("count", "cuont").replace("1s..2s", "1").replace("60s", "60");
    let text = text.replace("p99 <", "p99 =<").replace("name: up", "name: up\n    note: x")
        + "alowLogs: []";
    let invalid = Scenario::from_yaml(text).unwrap_err();
    let lines = Vec::from_iter(invalid.problems().iter().map(|it| it.position.unwrap().line));
    assert_eq!(lines, [4, 6, 9, 11, 13, 16], "{invalid}");
}

#[test]
fn a_step_cannot_need_what_is_away() {
    for (steps, complaint) in [
        ("kill: etcd", "etcd must be back when the phase ends: add `start: etcd`"),
        ("pause: etcd, scale: {workload: web, to: 1}, resume: etcd", "this step needs etcd"),
        ("kill: etcd, restart: kube-apiserver, start: etcd", "this step needs etcd"),
        ("pause: kube-scheduler, start: kube-scheduler", "is paused here"),
        ("resume: kube-scheduler", "is not paused here"),
        ("kill: apiserver", "unknown process `apiserver`"),
        ("kill: etcd, start: etdc, scale: {workload: web, to: 1}", "did you mean `etcd`?"),
    ] {
        let text =
            VALID.replace("phases:\n", &format!("phases:\n  - {{name: p, steps: [{steps}]}}\n"));
        let found = refusal(&text);
        assert!(found.contains(complaint) && found.lines().count() == 1, "{steps}: {found}");
    }
}

#[test]
fn an_hpa_that_the_api_server_would_refuse_is_refused_first() {
    let policy = "{type: Pod, value: 0, periodSeconds: 1801}";
    let step = format!(
        "hpa: {{workload: web, max: 3, cpu: 50%, behavior: {{scaleUp: {{policies: [{policy}]}}}}}}"
    );
    let found = refusal(
        &VALID.replace("phases:\n", &format!("phases:\n  - {{name: p, steps: [{step}]}}\n")),
    );
    for complaint in ["one of Pods, Percent, not \"Pod\"", "`value` is a number", "1800, not 1801"]
    {
        assert!(found.contains(complaint), "{found}");
    }
}

#[test]
fn a_release_is_text_and_not_a_number() {
    let scenario = Scenario::from_yaml(format!("{VALID}kubernetes: 1.30")).unwrap();
    assert_eq!(scenario.kubernetes.as_deref(), Some("1.30"));
}

#[test]
fn however_a_person_wrote_it_it_reads_the_same() {
    for (clean, untidy) in [
        ("count: 20", "count: '20'"),
        ("to: 200", "to: \"200\""),
        ("version: 1", "# Ours\n---\n---\nversion: '1' # for now"),
        ("cpu: 8", "cpu: '8'"),
        ("60s", "1m"),
        ("{count: 20, ", "{<<: &size {count: 20}, "),
        ("during: up\n", "during: up\n---\n# nothing\n"),
    ] {
        assert_eq!(
            Scenario::from_yaml(VALID.replace(clean, untidy)),
            Scenario::from_yaml(VALID),
            "{untidy}"
        );
    }
    let anchored =
        VALID.replace("name: up", "name: &first up").replace("during: up", "during: *first");
    assert_eq!(Scenario::from_yaml(anchored), Scenario::from_yaml(VALID));
    let often = VALID.replace("- podStartup", "- &slo podStartup") + &"  - *slo\n".repeat(500);
    assert_eq!(Scenario::from_yaml(often).unwrap().expect.len(), 502);
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let laughs = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    for (text, limit) in [
        (" ".repeat(5 << 20), "4 MiB"),
        (format!("a: {}{}", "[".repeat(100_000), "]".repeat(100_000)), "nest"),
        (format!("a: {}{}", "[".repeat(70), "]".repeat(70)), "of 64"),
        (format!("a0: &a0 x\n{}", String::from_iter(laughs)), "aliases"),
        (format!("a:\n{}", "- 1\n".repeat(300_000)), "values"),
        (VALID.replace("count: 20", "count: 100001"), "100000 nodes"),
        (VALID.replace("to: 200", "to: 1000001"), "1000000 pods"),
    ] {
        let found = refusal(&text);
        assert!(found.contains("limit") && found.contains(limit), "{limit}: {found}");
    }
    let apply = "- apply: {files: [a], copies: 1000001}\n      - scale:";
    assert!(refusal(&VALID.replace("- scale:", apply)).contains("from 1 to 1000000"));
}

#[test]
fn memory_is_no_amount_of_cpu_in_any_step() {
    for step in [
        "load: {workload: web, cpu: 100Mi}",
        "load: {workload: web, startup: {cpu: 100Mi}}",
        "hpa: {workload: web, max: 2, cpu: 100Mi}",
    ] {
        let found = refusal(&VALID.replace("- scale:", &format!("- {step}\n      - scale:")));
        assert!(found.contains("is an amount of memory"), "{step}: {found}");
    }
}

#[test]
fn a_scenario_that_expects_nothing_is_refused() {
    let text = VALID.split("expect").next().unwrap().replace(", within: 60s", "");
    assert!(refusal(&text).contains("expects nothing"));
}

#[test]
fn our_own_errors_cannot_be_allowed() {
    let text = format!("{VALID}allowLogs: [{{component: fake-node, message: x, reason: y}}]");
    assert!(refusal(&text).contains("own errors cannot be allowed"));
}

#[test]
fn however_an_editor_saved_it_it_reads_the_same() {
    let windows = format!("\u{feff}{}", VALID.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let marked = format!("---\n{VALID}...\n");
    for contents in [windows.as_bytes(), &utf16, marked.as_bytes()] {
        assert_eq!(Scenario::from_yaml(contents), Scenario::from_yaml(VALID));
    }
}

#[test]
fn rust_builds_what_yaml_says_and_a_history_keeps_it() {
    let text = |text: &str| text.parse().unwrap();
    let behaviour = Behaviour::default().start("1s..2s".parse::<Delay>().unwrap());
    let scale = Scale::new("web", 200).rate("50/s".parse().unwrap());
    let built = Scenario::new("web-burst")
        .nodes("workers", NodeGroup::new(20).cpu(text("8")).memory(text("32Gi")))
        .workload("web", Workload::new(0).cpu(text("100m")).behaviour(behaviour))
        .phase("up", [scale.within(std::time::Duration::from_secs(60))])
        .expect("podStartup.p99 < 5s".parse().unwrap())
        .expect("podDeletion.max < 10s".parse::<Expectation>().unwrap().during("up"));
    assert_eq!(Scenario::from_yaml(VALID).unwrap(), built);
    let saved = serde_json::to_string(&built).unwrap();
    assert_eq!(serde_json::from_str::<Scenario>(&saved).unwrap(), built);
}

#[test]
fn rust_builds_allowances_settings_and_waits_for_nodes_as_yaml_does() {
    let written = "
version: 1
name: t
nodes: {pool: {count: 1, min: 0, max: 2}}
cluster: {kube-apiserver: {featureGates: {A: false}}}
phases: [{name: p, steps: [wait: {group: pool, ready: 1}]}]
allowLogs: [{component: etcd, message: slow, reason: why}]
expect: [errorLogs.count == 0]";
    let built = Scenario::new("t")
        .nodes("pool", NodeGroup::new(1).between(0, 2))
        .tune("kube-apiserver", Tuning::default().feature_gate("A", false))
        .phase("p", [Wait::for_nodes("pool", 1)])
        .allow_log(AllowedLog::new("etcd", "slow", "why"))
        .expect("errorLogs.count == 0".parse().unwrap());
    assert_eq!(Scenario::from_yaml(written).unwrap(), built);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_allowance_covers_only_lines_with_its_pieces_in_order(
        [first, second] in ["[a-m]{1,3}", "[n-zé]{1,3}"],
        filler in "[ *0-9]{0,3}",
    ) {
        let allowed = AllowedLog::new("etcd", format!("{first}*{second}"), "why");
        let line = format!("{filler}{first}{filler}{second}{filler}");
        prop_assert!(allowed.covers("etcd", &line) && !allowed.covers("other", &line));
        for other in [format!("{second}{filler}{first}"), line.replace(&first, ""), line.replace(&second, "")] {
            prop_assert!(!allowed.covers("etcd", &other), "{other}");
        }
    }

    #[test]
    fn a_damaged_file_is_valid_or_refused_with_a_place_inside_it(
        at in 0..VALID.len(),
        cut in 0..8usize,
        junk in r"[-:{}\[\]&*!|>'#\n\t0-9é ]{0,3}",
    ) {
        let text = format!("{}{junk}{}", &VALID[..at], &VALID[VALID.len().min(at + cut)..]);
        match Scenario::from_yaml(&text) {
            Ok(scenario) => prop_assert_eq!(scenario.validate(), Ok(())),
            Err(invalid) => for problem in invalid.problems() {
                let line = problem.position.map_or(1, |position| position.line);
                prop_assert!(line <= text.lines().count() + 1, "{problem}");
            },
        }
    }
}

#[test]
fn a_process_behind_a_workload_or_a_service_has_its_own_mistakes() {
    for (keys, step, message) in [
        ("replaces: shop/deploy/op", "sleep: 1s", "write `NAMESPACE/KIND/NAME`"),
        ("replaces: web, serviceAccount: a/b", "sleep: 1s", "the pod's ServiceAccount is used"),
        ("replaces: web, metrics: $FREE_PORT_A", "sleep: 1s", "a pod has ports of its own"),
        ("replaces: web", "resume: op/leader", "write `op` here"),
        ("replaces: web", "kill: op/leader, kill: op/leader", "`op` is not running here"),
        ("container: a", "sleep: 1s", "this goes with `replaces`"),
        ("services: {webhook: 443}", "sleep: 1s", "`NAMESPACE/NAME`"),
        ("services: {a/b: $PORT}", "sleep: 1s", "`$FREE_PORT_NAME`"),
        ("ready: 'http://example.test:1'", "sleep: 1s", "a URL on loopback"),
        ("ready: $FREE_PORT_A", "kill: op/leader", "has no replicas"),
    ] {
        let added = format!(
            "processes: {{op: {{command: [op], {keys}}}}}\nphases:\n  - {{name: a, steps: [{step}]}}"
        );
        let found = refusal(&VALID.replace("phases:", &added));
        assert!(found.contains(message), "{keys} {step}: {found}");
    }
}
