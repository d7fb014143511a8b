//! Bad input exits 2 before anything boots, and says where and why.

use std::fs;

use crate::Desk;

const MISSPELT: &str = "\
version: 1
name: typo
nodes: {workers: {count: 1}}
workloads:
  web: {replica: 1}
";

#[test]
fn a_misspelt_key_is_shown_in_its_place() {
    let desk = Desk::with(MISSPELT);
    let ended = desk.expect(2, "run hpa-scale s.yaml");
    insta::assert_snapshot!(ended.stderr, @r"
    error: unknown key `replica`: did you mean `replicas`?
     --> s.yaml:5:9
      |
    5 |   web: {replica: 1}
      |         ^^^^^^^
    ");
    assert_eq!(desk.expect(2, "validate s.yaml").stderr, ended.stderr);
    assert!(!desk.path("kubegale-runs").exists());
}

#[test]
fn a_range_may_be_a_point_but_not_upside_down() {
    let desk = |range| {
        let head = "version: 1\nname: t\nexpect: [errorLogs.count == 0]";
        Desk::with(&format!("{head}\nnodes: {{a: {{count: 1, behaviour: {{start: {range}}}}}}}"))
    };
    desk("2s..2s").expect(0, "validate s.yaml");
    let stderr = desk("3s..2s").expect(2, "run s.yaml").stderr;
    assert!(
        stderr.contains("minimum, 3s, is above its maximum, 2s") && stderr.contains("s.yaml:4:"),
        "{stderr}"
    );
}

#[test]
fn a_missing_manifest_or_program_is_found_before_anything_boots() {
    for (rest, complaint) in [
        ("phases: [{name: p, steps: [apply: {files: [gone.yaml]}]}]", "gone.yaml: No such file"),
        (
            "phases: [{name: p, steps: [apply: {files: [s.yaml]}]}]",
            "s.yaml:1: this is no Kubernetes object",
        ),
        ("phases: [{name: p, steps: [apply: {files: [/dev/zero]}]}]", "limit of 64 MiB"),
        (
            "phases: [{name: p, steps: [load: {workload: deployment/a, trace: /dev/zero}]}]",
            "limit of 64 MiB",
        ),
        ("processes: {op: {command: [./gone]}}", "there is no program `./gone`"),
        ("cluster: {etcd: {flags: {data-dir: x}}}", "kubegale must set this flag itself"),
    ] {
        let desk =
            Desk::with(&format!("version: 1\nname: t\nexpect: [errorLogs.count == 0]\n{rest}"));
        let stderr = desk.expect(2, "run s.yaml").stderr;
        assert!(stderr.contains(complaint) && !desk.path("kubegale-runs").exists(), "{stderr}");
    }
}

#[test]
fn a_go_template_is_called_a_template() {
    let desk = Desk::with(
        "{version: 1, name: t, expect: [errorLogs.count == 0], phases: [{name: p, steps: [apply: {files: [m.yaml]}]}]}",
    );
    for metadata in
        ["name: {{ .Release.Name }}", "name: web-{{.Iteration}}", "{{- include \"labels\" . }}"]
    {
        fs::write(
            desk.path("m.yaml"),
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  {metadata}\n"),
        )
        .unwrap();
        let stderr = desk.expect(2, "validate s.yaml").stderr;
        let has_line = stderr.contains("m.yaml: line 4,") || stderr.contains("m.yaml:4:");
        assert!(has_line && stderr.contains("template"), "{stderr}");
    }
}

#[test]
fn every_missing_file_is_named_at_once() {
    let steps =
        "[apply: {files: [a.yaml, d.yaml]}, load: {workload: deployment/web, trace: b.csv}]";
    let desk = Desk::with(&format!(
        "{{version: 1, name: t, expect: [errorLogs.count == 0], processes: {{p: {{command: [./c]}}}}, phases: [{{name: p, steps: {steps}}}]}}"
    ));
    let stderr = desk.expect(2, "validate s.yaml").stderr;
    assert!(
        ["a.yaml: ", "d.yaml: ", "b.csv: ", "`./c`"].iter().all(|it| stderr.contains(it)),
        "{stderr}"
    );
}

#[test]
fn a_bad_argument_is_named() {
    let desk = Desk::with("precious");
    for (arguments, complaint) in [
        ("run hpa-scael", "did you mean `hpa-scale`"),
        ("run missing.yaml", "missing.yaml: No such file"),
        ("run --suite defualt", "did you mean `default`"),
        ("run hpa-scale --fault slow-strat", "did you mean `slow-start`"),
        ("run hpa-scale --kubernetes 0.9", "choose from 1.34.3"),
        ("run hpa-scale --bin-dir .", "it holds none of etcd"),
        ("run hpa-scale --backend local --kind-image x", "does not go with"),
        ("node --kubeconfig missing", "--kubeconfig: could not read missing"),
        ("node --kubeconfig s.yaml --manage-nodes-with-label-selector a=b=c", "`a=b=c` is not a"),
        ("node --kubeconfig s.yaml --manage-all-nodes --manage-single-node a", "does not go with"),
        (r#"cluster --write-kubeconfig new --behaviour {"stop":"2s..1s"}"#, "is above its maximum"),
        ("run hpa-scale --backend existing", "unless its `component` is"),
        ("run hpa-scale --backend kind --kubeconfig s.yaml", "does not go with"),
        ("run apiserver-restart --backend kind", "needs the local back end"),
        ("run /dev/zero", "larger than the limit of 4 MiB"),
        ("node --kubeconfig s.yaml --shard 2/2", "INDEX from 0"),
        ("check .", "name the folder of one run"),
        ("check s.yaml", "not a kubegale history"),
        ("cluster --write-kubeconfig s.yaml", "kubegale did not write it"),
    ] {
        let stderr = desk.expect(2, arguments).stderr;
        assert!(stderr.contains(complaint), "{arguments}: {stderr}");
    }
    assert_eq!(fs::read_to_string(desk.path("s.yaml")).unwrap(), "precious");
    assert!(!desk.path("kubegale-runs").exists());
}

#[test]
fn a_files_text_cannot_steer_the_terminal() {
    let stderr = Desk::with("\"\\e[2Jname\": 1\n").expect(2, "validate s.yaml").stderr;
    assert!(stderr.contains("[2Jname") && !stderr.contains('\x1b'), "{stderr:?}");
}

#[test]
fn the_list_names_what_run_accepts() {
    let stdout = Desk::with("").expect(0, "list").stdout;
    for name in ["pod-latency", "default", "double-delete", "1.34.3"] {
        assert!(stdout.contains(&format!("\n  {name} ")), "{stdout}");
    }
}

#[test]
fn the_profile_large_is_refused_on_a_release_that_is_too_old() {
    let said = Desk::with("").expect(2, "run density-1k --kubernetes 1.20.3").stderr;
    assert!(said.contains("needs Kubernetes 1.25 or later"), "{said}");
}

#[test]
#[serial_test::parallel]
fn a_run_that_cannot_fit_says_so_before_it_boots() {
    let workloads =
        Vec::from_iter((0..400).map(|index| format!("w{index}: {{replicas: 1000000}}"))).join(", ");
    let desk = Desk::with(&format!(
        "{{version: 1, name: huge, nodes: {{n: {{count: 9, max: 90}}}}, workloads: {{{workloads}}}, phases: [{{name: a, steps: [resize: {{group: n, to: 90}}]}}], expect: [podStartup.max < 5s]}}"
    ));
    let said = desk.expect(3, "run s.yaml").stderr;
    assert!(
        said.contains("huge has 90 nodes and 400000000 pods") && said.contains("MiB are free"),
        "{said}"
    );
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        r#"ulimit -n 200; exec "$0" run pod-latency"#,
        env!("CARGO_BIN_EXE_kubegale"),
    ]);
    let ended = crate::Ended::from(shell.current_dir(desk.path("")).output().unwrap());
    assert!(ended.status == Some(3) && ended.stderr.contains("and the limit is 200"), "{ended:?}");
    assert!(!desk.path("kubegale-runs").exists());
}

#[test]
fn a_mistake_in_a_templated_file_is_found_before_anything_boots() {
    let web = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web-${{ copy }}\nspec:\n  replicas: ${{ size }}\n";
    for (steps, complaint) in [
        ("apply: {files: [web.yaml], values: {sise: 1}}", "web.yaml:6: unknown parameter `size`"),
        (
            "apply: {files: [web.yaml], copies: 9, values: {size: '${{ 1 // (8 - copy) }}'}}",
            "s.yaml:1: in copy 8",
        ),
        (
            "apply: {files: [web.yaml]}",
            "web.yaml:4: a file's expressions are expanded only if its step has `values`",
        ),
        (
            "parallel: [apply: {files: [web.yaml], copies: 9, values: {size: 1}}, scale: {workload: deployment/web-7, to: 2}]",
            "sets the replicas of deployment/web-7 too",
        ),
        (
            "delete: {files: [any.yaml], values: {k: '${{ random(1, 2) }}'}}",
            "s.yaml:1: `random` draws other names",
        ),
        ("run: {command: [no-such-program]}", "s.yaml:1: there is no program `no-such-program`"),
    ] {
        let desk = Desk::with(&format!(
            "{{version: 1, name: t, phases: [{{name: p, steps: [{steps}]}}], expect: [errorLogs.count == 0]}}"
        ));
        fs::write(desk.path("web.yaml"), web).unwrap();
        fs::write(
            desk.path("any.yaml"),
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'c${{ k }}'}}",
        )
        .unwrap();
        let refusal = desk.expect(2, "validate s.yaml").stderr;
        assert!(refusal.contains(complaint), "{steps}: {refusal}");
    }
}
