//! Parameters, and the expressions that use them.

use serde_json::json;

use super::*;

const SIZED: &str = r#"version: 1
name: sized
params:
  nodes: 10
  pods: ${{ nodes * 3 }}
  image: web:1
nodes:
  workers: {count: "${{ nodes }}"}
workloads:
  web:
    replicas: ${{ pods / 2 }}
processes:
  tool: {command: [tool, "--image=${{ image }}"]}
expect:
  - podStartup.count == ${{ pods }}
"#;

fn sized(text: &str, params: &[(&str, &str)]) -> Result<Scenario, String> {
    Scenario::from_yaml_with(text, params.iter().copied()).map_err(|it| it.to_string())
}

#[test]
fn a_parameter_reaches_every_value_and_the_defaults_below_it() {
    let scenario = sized(SIZED, &[("nodes", "100"), ("image", "1.30")]).unwrap();
    assert_eq!((scenario.nodes["workers"].count, scenario.workloads["web"].replicas), (100, 150));
    assert_eq!(scenario.expect[0].to_string(), "podStartup.count == 300");
    assert_eq!(json!(scenario.params), json!({"nodes": 100, "pods": 300, "image": "1.30"}));
}

#[test]
fn each_mistake_in_an_expression_or_a_setting_is_placed_and_explained() {
    for (right, wrong, setting, message) in [
        (
            "pods / 2",
            "podz / 2",
            None,
            "line 11, column 15: unknown parameter `podz`: did you mean `pods`?",
        ),
        ("pods / 2", "1 if true else podz", None, "line 11, column 15: unknown parameter `podz`"),
        (
            "pods / 2",
            "pods / 4",
            None,
            "line 11, column 15: expected a whole number from 0 to 4 billion, with no leading zero: `${{ pods / 4 }}` gives 7.5",
        ),
        ("pods / 2", "image", None, "line 11, column 15: expected a whole number"),
        ("pods / 2", "pods +", None, "line 11, column 15: in `pods +`: unexpected end"),
        ("pods / 2", "pods // 0", None, "line 11, column 15: in `pods // 0`"),
        ("pods / 2", "image.tag", None, "line 11, column 15: `image.tag` gives no value"),
        ("pods / 2", "round", None, "line 11, column 15: `round` is known only inside a `repeat`"),
        (
            "pods / 2",
            "random(3, 1)",
            None,
            "line 11, column 15: in `random(3, 1)`: `random` takes the lower bound first",
        ),
        (
            "pods / 2",
            "'x' * 9999999",
            None,
            "line 11, column 15: `\\'x\\' * 9999999` gives more than the limit",
        ),
        ("2 }}", "2", None, "line 11, column 15: `${{` has no `}}`"),
        (r#""${{ nodes }}""#, "${{ nodes }}", None, "line 8, column 21: put the value in quotes"),
        ("  image:", "  copy:", None, "line 6, column 3: `copy` has a meaning of its own"),
        (" web:1", "", None, "line 6, column 3: `image` has no default"),
        ("", "", Some(("node", "3")), "--set: unknown parameter `node`: did you mean `nodes`?"),
        (
            "",
            "",
            Some(("nodes", "many")),
            "line 4, column 3: --set nodes: the default is a number, and this is not",
        ),
        (
            "",
            "",
            Some(("nodes", "010")),
            "line 4, column 3: --set nodes: a number cannot begin with 0",
        ),
        ("", "", Some(("nodes", "200000")), "line 7, column 1: 200000 is more than the limit"),
    ] {
        let found = sized(&SIZED.replace(right, wrong), setting.as_slice()).unwrap_err();
        assert!(found.starts_with(message), "{wrong} {setting:?}: {found}");
    }
}

#[test]
fn the_seed_decides_each_draw_and_what_a_test_changed_stays() {
    let text = SIZED
        .replace("pods / 2", "random(1, 1000000)")
        .replace("${{ image }}", "${{ random(1, 1000000) }}");
    let scenario = sized(&text, &[]).unwrap().process("more", Process::new("more"));
    let replicas = |seed| scenario.seeded(seed).unwrap().workloads["web"].replicas;
    assert!(replicas(1) == replicas(1) && replicas(1) != replicas(2));
    assert_eq!(scenario.seeded(1).unwrap().processes, scenario.processes);
}

#[test]
fn a_file_with_no_parameters_may_hold_another_tools_expressions() {
    let text = "{version: 1, name: t, processes: {a: {command: [a, '${{ github.sha }}']}}, expect: [errorLogs.count == 0]}";
    assert_eq!(sized(text, &[]).unwrap().processes["a"].command[1], "${{ github.sha }}");
    let strict = text.replace("name: t", "name: t, params: {a: 1}");
    assert!(sized(&strict, &[]).unwrap_err().contains("unknown parameter `github`"));
    let escaped = strict.replace("'${{ github.sha }}'", r#""${{ '${{' }} github.sha }}""#);
    assert_eq!(sized(&escaped, &[]).unwrap().processes["a"].command[1], "${{ github.sha }}");
}

#[test]
fn a_parameter_that_is_or_goes_into_a_credential_is_not_saved() {
    let text = r#"{version: 1, name: t, params: {password: hunter2a, dsn_of: hunter2b, size: 3, tag: plain-text},
        processes: {a: {command: [a, "-p${{ password }}", "${{ tag }}"], env: {DB: "db:${{ dsn_of }}"}}},
        phases: [{name: p, steps: [repeat: {times: 2, steps: [run: {command: [b, "--token=hunter2${{ round }}"]}]}]}]}"#;
    let scenario = sized(text, &[]).unwrap();
    let saved = json!(scenario.redacted());
    assert!(!saved.to_string().contains("hunter2"), "{saved}");
    assert_eq!(
        (&saved["params"]["size"], &saved["params"]["tag"]),
        (&json!(3), &json!("plain-text"))
    );
    assert_eq!(scenario.create_redactor(&[]).redact("hunter21"), "[hidden]");
}

#[test]
fn a_secret_parameter_shows_in_no_relative_and_in_no_label_that_is_cut() {
    let text = r#"{version: 1, name: t,
        params: {seed: hunter2a, token: "${{ seed | upper }}", header: "x${{ token }}", pinPassword: 8473625190, secrets: 10},
        phases: [{name: p, steps: [run: {command: [a, "${{ 'x' * 70 }}", "${{ token }}", "${{ pinPassword }}"]}]}]}"#;
    let scenario = sized(text, &[]).unwrap();
    let mut saved = json!(scenario.redacted()).to_string();
    crate::plan::for_each_op(&scenario, |op| saved += &op.label);
    for part in ["hunter", "HUNT", "84736"] {
        assert!(!saved.contains(part), "{part}: {saved}");
    }
    assert!(saved.contains(r#""secrets":10"#), "{saved}");
    assert_eq!(scenario.create_redactor(&[]).redact("8473625190"), "[hidden]");
}

#[test]
fn the_schema_takes_an_expression_in_place_of_a_number() {
    let schema = Scenario::schema();
    assert_eq!(
        schema["definitions"]["NodeGroup"]["properties"]["count"]["anyOf"][1]["$ref"],
        "#/definitions/Expression"
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_parameter_stays_text_whatever_it_holds(text in r##"(\$\{\{ nodes \}\}|[\n:,'"#&*{}\[\] a1-]){0,12}"##) {
        let scenario = sized(SIZED, &[("image", &text)]).unwrap();
        prop_assert_eq!(&scenario.processes["tool"].command, &["tool".to_owned(), format!("--image={text}")]);
    }

    #[test]
    fn a_damaged_expression_is_valid_or_refused(text in crate::tests::parsers::damaged(vec![SIZED])) {
        if let Ok(scenario) = Scenario::from_yaml(&text) {
            prop_assert_eq!(scenario.validate(), Ok(()));
        }
    }
}
