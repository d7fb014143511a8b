//! The limits on one expression, and on all that a file expands to.

use serde_json::{Value, json};

use super::*;

/// The value of a parameter whose default is `source`.
fn evaluate(source: &str) -> Result<Value, String> {
    let default = json!(format!("${{{{ {source} }}}}"));
    let text = format!(
        "version: 1\nname: t\nexpect: [errorLogs.count == 0]\nparams:\n  \
         pods: [{{name: b, size: 2}}, {{name: a, size: 3}}]\n  result: {default}"
    );
    let scenario = Scenario::from_yaml(text).map_err(|invalid| invalid.to_string())?;
    Ok(scenario.params["result"].clone())
}

#[test]
fn each_construct_of_the_language_keeps_its_meaning() {
    for (source, expected) in [
        ("-(2 ** 3) + 7 // 2 * (5 % 3)", json!(-2)),
        ("1 < 2 <= pods | length and not (0 or false)", json!(true)),
        ("'a' ~ 1 ~ ('x' if false)", json!("a1")),
        ("1 if pods[0].size == 2 else 1 // 0", json!(1)),
        ("pods[0].missing | default('none given')", json!("none given")),
        ("[pods[0].missing is defined, 3 is odd, 2 is in [1, 2]]", json!([false, true, true])),
        ("(range(9) | list)[1:7:2] + [0] * 2", json!([1, 3, 5, 0, 0])),
        (
            "{'a': (1, 2), pods[0].name: dict(c=1, **{'d': 2})}",
            json!({"a": [1, 2], "b": {"c": 1, "d": 2}}),
        ),
        ("range(*[1, 3])", json!([1, 2])),
        ("pods | sort(attribute='name,size') | map(attribute='name') | join('-')", json!("a-b")),
        ("pods | selectattr('size', 'gt', 2) | map(attribute='name') | map('upper')", json!(["A"])),
        ("[pods | sum(attribute='size'), [[1], [2]] | sum(start=[])]", json!([5, [1, 2]])),
        ("[[3, 1] | min, [3, 1] | max, [1, 1] | unique, ' a ' | trim]", json!([1, 3, [1], "a"])),
        ("pods | groupby('size') | map(attribute='grouper')", json!([2, 3])),
        ("{'b': 1, 'a': 2} | dictsort", json!([["a", 2], ["b", 1]])),
        ("'%s-%03d' | format('pod', 7)", json!("pod-007")),
        ("range(100000) | map('string') | join(',') | length", json!(588_889)),
        ("range(10000) | sort(reverse=true) | first", json!(9999)),
        ("('x' * 3000000) | upper | length", json!(3_000_000)),
    ] {
        assert_eq!(evaluate(source), Ok(expected), "{source}");
    }
}

#[test]
fn an_expression_with_a_huge_intermediate_value_or_cost_is_refused() {
    for source in [
        "'%9999999999d' | format(1)",
        "('%(a)s' * 20000) | format(a=[0] * 500000) | length",
        "([1] * 99999999) | list | length",
        "([[0] * 99999] * 99999) | string | length",
        "(([[0] * 99999] * 99999) ~ '') | length",
        "[[0] * 99999] * 99999 == [[0] * 99999] * 99999",
        "(['x' * 999999] * 99999) | join | length",
        "range(100000) | join('x' * 100000) | length",
        "range(100000) | map('default', 'x') | map('replace', 1, [0] * 99999) | length",
        "('x' * 100000) | replace('x', 'x' * 100000) | length",
        "('x' * 999999) | trim('y' * 999999 ~ 'x') | length",
        "['x' * 999999] | map('trim', 'y' * 999999 ~ 'x') | length",
        "([(1,)] * 99999) | sum(start=(1,)) | length",
        "([(1,)] * 99999) | sum(none, (1,)) | length",
        "(['z' * 999999] + ['a'] * 99999) | max | length",
        "([{'a': 1}] * 9999) | sort(attribute='a,' * 99999) | length",
        "range(*([1] * 99999999))",
        &"-".repeat(4000),
        &format!("1{}", "+1".repeat(2000)),
        &format!("{}1", "1 if 1 else ".repeat(330)),
        &format!("{}1{}", "(".repeat(2000), ")".repeat(2000)),
    ] {
        let error = evaluate(source).expect_err(source);
        assert!(error.starts_with("line 6, column 11: in `"), "{error}");
        assert!(error.rsplit("`: ").next().unwrap().contains("limit"), "{error}");
    }
}

#[test]
fn a_lazy_result_is_refused_as_it_is_converted() {
    let error = evaluate("[[]] * 99999999").unwrap_err();
    assert!(error.ends_with("gives more than the limit of 3 MiB"), "{error}");
}

#[test]
fn a_slice_of_a_lazy_list_is_traversed_once() {
    assert_eq!(evaluate("(([1] * 99999)[99998:] * 99999) | sum"), Ok(json!(99_999)));
}

#[test]
fn a_step_at_the_end_of_the_integer_range_is_no_panic() {
    let result = evaluate("[1, 2][::-9223372036854775808]");
    assert!(result == Ok(json!([2])) || result.unwrap_err().ends_with("out of range"));
}

#[test]
fn an_expansion_over_a_total_limit_is_refused_once_on_its_line() {
    let list = |count, item: &str| vec![item; count].join(", ");
    let run = |command: &str| format!("run: {{command: [a, {command}]}}");
    let phase = |steps: String| format!("phases: [{{name: p, steps: [{steps}]}}]");
    let large = "\"${{ 'x' * 3000000 }}\"";
    let parameters = (0..99).map(|index| format!("p{index}: \"${{{{ large ~ {index} }}}}\""));
    for (body, expected) in [
        (
            format!("params: {{large: {large}, {}}}", Vec::from_iter(parameters).join(", ")),
            "32 MiB of text",
        ),
        (format!("processes: {{a: {{command: [{}]}}}}", list(99, large)), "32 MiB of text"),
        (phase(run(&list(99, large))), "32 MiB of text"),
        (phase(run(&list(99, "'${{ range(99999) }}'"))), "250000 values"),
        (phase(format!("parallel: [{}]", list(99, &run(large)))), "128 MiB of text"),
        (
            phase(format!(
                "repeat: {{times: 999, steps: [{}]}}",
                run(&format!("'${{{{ round }}}}', {}", "x".repeat(1 << 20)))
            )),
            "128 MiB of text",
        ),
        (
            phase(format!(
                "repeat: {{times: 99999, steps: [{}]}}",
                run("\"${{ ('x' * 3000000) | length + round }}\"")
            )),
            "50000000 operations",
        ),
    ] {
        let error =
            refusal(&format!("version: 1\nname: t\nexpect: [errorLogs.count == 0]\n{body}"));
        assert!(
            error.starts_with("line 4,") && error.ends_with(expected),
            "{body:.80}: {error:.500}"
        );
        assert_eq!(error.lines().count(), 1, "{error:.500}");
    }
}

#[test]
fn each_copy_has_a_budget_of_its_own() {
    let apply = Apply::default().value("large", "${{ 'x' * 3000000 }}");
    let template = Template::new(&apply, &BTreeMap::new(), None, 0);
    for copy in 0..20 {
        assert!(template.scope_of(copy).is_ok(), "copy {copy}");
    }
    let mut object = json!(vec!["${{ large }}"; 20]);
    let (path, message) = template.scope_of(0).unwrap().expand(&mut object).unwrap_err();
    assert_eq!(path, ["10"]);
    assert!(message.ends_with("32 MiB of text"), "{message}");
}
