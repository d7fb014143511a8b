use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use proptest::prelude::*;

use super::*;

fn create_redactor(secrets: &[&str]) -> Redactor {
    let redactor = Redactor::new("{\"processes\":{\"Operator\":{}}}");
    secrets.iter().for_each(|secret| redactor.learn(secret));
    redactor
}

fn escape_url(text: &str, escape: fn(u8) -> String) -> String {
    let parts = text.bytes().map(|byte| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => escape(byte),
    });
    parts.collect()
}

/// As Python's `json.dumps` does.
fn escape_as_ascii(text: &str) -> String {
    let parts = text.encode_utf16().map(|unit| match char::from_u32(unit.into()) {
        Some(character) if character.is_ascii_alphanumeric() => character.to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    parts.collect()
}

fn escape_json(text: &str) -> String {
    let quoted = serde_json::to_string(text).unwrap();
    quoted[1..quoted.len() - 1].to_owned()
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_secret_is_hidden_in_each_encoding(
        secret in r#"[A-Z][a-z0-9 "'\\%&+/<é😀\n]{4,60}[A-Z]"#,
        user in "[a-z]{0,5}",
    ) {
        let redactor = create_redactor(&[&secret]);
        let in_url = escape_url(&secret, |byte| format!("%{byte:02X}"));
        let in_query = escape_url(&secret, |byte| if byte == b' ' { "+".into() } else { format!("%{byte:02x}") });
        let in_base64 = BASE64_STANDARD.encode(format!("{user}{secret}{user}"));
        let encodings = [
            secret.clone(),
            escape_json(&secret),
            escape_json(&escape_json(&secret)),
            escape_as_ascii(&secret),
            secret.escape_default().to_string(),
            escape_url(&escape_json(&secret), |byte| format!("%{byte:02X}")),
            secret.replace('\'', r"'\''"),
            secret.replace('\\', r"\\").replace(' ', r"\ ").replace('&', r"\&").replace('\n', r"\n"),
            in_url,
            in_query,
            escape_url(&in_base64, |byte| format!("%{byte:02X}")),
            in_base64,
            BASE64_URL_SAFE_NO_PAD.encode(format!("{user}{secret}")),
            hex::encode(&secret),
            hex::encode_upper(&secret),
            Vec::from_iter(secret.bytes().map(|byte| byte.to_string())).join(" "),
        ];
        for encoded in encodings {
            let text = format!("100% of <{encoded}> \\ end");
            prop_assert_eq!(redactor.redact(&text), "100% of <[hidden]> \\ end", "{}", encoded);
        }
    }

    #[test]
    fn any_bytes_give_sorted_disjoint_ranges(text in r#"(hunter2|aHVudGVy|Zq7x9|\\u00e9|é|[%\\&;#u{}x0-9a-f \n]){0,40}"#) {
        let ranges = create_redactor(&["hunter2", "Zq7x9", "ééé"]).find_secrets(text.as_bytes());
        prop_assert!(ranges.is_sorted_by(|a, b| a.end <= b.start), "{:?}", ranges);
        prop_assert!(ranges.iter().all(|range| !range.is_empty() && range.end <= text.len()));
    }
}

#[test]
fn a_secret_is_hidden_where_grep_has_coloured_a_part_of_it() {
    let text = "a hun\x1b[01;31m\x1b[Kter\x1b[m\x1b[K2 b";
    assert_eq!(create_redactor(&["hunter2"]).redact(text), "a [hidden] b");
}

#[test]
fn secrets_that_overlap_are_hidden_together() {
    let redactor = create_redactor(&["abcdef12", "ef1234gh", "cdef12"]);
    assert_eq!(redactor.redact("x abcdef1234gh y"), "x [hidden] y");
}

#[test]
fn a_short_value_is_hidden_only_where_it_is_a_field_or_a_distinctive_word() {
    let redactor = create_redactor(&["admin", "Zq7x9", "1", "true"]);
    for (text, expected) in [
        ("admin", "[hidden]"),
        (".data.user is admin", ".data.user is [hidden]"),
        ("  user: admin\n", "  user: [hidden]\n"),
        (r#"{\"user\": \"admin\"}"#, r#"{\"user\": \"[hidden]\"}"#),
        ("user=admin pin: WnE3eDk= one: MQ==", "user=[hidden] pin: [hidden] one: [hidden]"),
        ("the pin Zq7x9 is wrong", "the pin [hidden] is wrong"),
    ] {
        assert_eq!(redactor.redact(text), expected);
    }
    let unrelated = "the admin role: cluster-admin, aZq7x9b, replicas: 1, ready: true";
    assert_eq!(redactor.redact(unrelated), unrelated);
}

#[test]
fn a_secret_that_is_a_public_name_stays_in_prose_and_in_identifiers() {
    let redactor = create_redactor(&["operator"]);
    assert_eq!(redactor.redact("restart operator now"), "restart operator now");
    assert_eq!(redactor.redact("user: operator, b3BlcmF0b3I="), "user: [hidden], [hidden]");
    let mut label = "operator".to_owned();
    redactor.redact_identifier(&mut label);
    assert_eq!(label, "operator");
}

#[test]
fn a_long_value_is_hidden_when_it_is_indented_wrapped_or_truncated() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines = [(); 4].map(|()| String::from_iter((0..64).map(|_| random.alphanumeric())));
    let key = lines.join("\n");
    let redactor = create_redactor(&[&key]);
    assert_eq!(
        redactor.redact(&format!("> {}\n> {}", lines[1], lines[2])),
        "> [hidden]\n> [hidden]"
    );
    assert_eq!(redactor.redact(&format!("{}…", &key[..40])), "[hidden]…");
    let encoded = BASE64_STANDARD.encode(&key);
    let wrapped = Vec::from_iter(encoded.as_bytes().chunks(76).map(String::from_utf8_lossy));
    let log = format!("{}\nINFO done\n", wrapped.join("\n"));
    assert_eq!(redactor.redact(&log), "[hidden]\nINFO done\n");
}

#[test]
fn every_token_is_hidden_without_being_learned() {
    let redactor = Redactor::default();
    redactor.learn_tokens();
    let token = [r#"{"alg":"ES256","kid":"a"}"#, r#"{"sub":"b"}"#, "signature"]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part))
        .join(".");
    let text = format!("Bearer {token}, {}", BASE64_STANDARD.encode(&token));
    assert_eq!(redactor.redact(&text), "Bearer [hidden], [hidden]");
}

#[test]
fn identifiers_keep_their_equality() {
    let redactor = create_redactor(&["hunter2", "hunter3"]);
    let [a, b, again] = ["db:hunter2", "db:hunter3", "db:hunter2"].map(|text| {
        let mut text = text.to_owned();
        redactor.redact_identifier(&mut text);
        redactor.redact_identifier(&mut text);
        text
    });
    assert!(a != b && a == again && !a.contains("hunter"), "{a} {b}");
}

#[test]
fn secrets_that_are_learned_one_by_one_share_few_automata() {
    let redactor = Redactor::default();
    for index in 0..200 {
        let secret = format!("a prefix that is longer than the anchor, {index:03}");
        redactor.learn(&secret);
        assert_eq!(redactor.redact(&format!("<{secret}>")), "<[hidden]>");
    }
    assert!(redactor.compile().len() <= 8, "{}", redactor.compile().len());
    assert_eq!(redactor.secret_count(), 200);
}
