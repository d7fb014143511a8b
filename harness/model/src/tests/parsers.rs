//! Each small parser, on text that is nearly right.

use std::{fmt::Display, str::FromStr};

use proptest::{prelude::*, sample::Index};

use crate::{
    base::{
        decode,
        units::{Percent, Quantity, Rate, duration::Exact},
        yaml,
    },
    history::logs::{Line, Scanner, without_colour},
    scenario::{Behaviour, Delay, NodeGroup, Objective, Owner, Share},
};

/// One of `valid`, with a few characters replaced.
pub(crate) fn damaged(valid: Vec<impl Into<String>>) -> impl Strategy<Value = String> {
    let valid = Vec::from_iter(valid.into_iter().map(Into::into));
    let junk = r#"[0-9]{0,24}|[-+.,:=/%eEms "{}\[\]\né\x00\x1b]{0,3}"#;
    (prop::sample::select(valid), any::<Index>(), 0..3_usize, junk).prop_map(
        |(text, at, cut, junk)| {
            let at = at.index(text.chars().count() + 1);
            text.chars().take(at).chain(junk.chars()).chain(text.chars().skip(at + cut)).collect()
        },
    )
}

/// What is read is written so that it reads the same, and what is not is refused in one line.
fn check<T: FromStr<Err: Display> + Display>(text: &str) -> Result<(), TestCaseError> {
    let shown =
        |text: &str| text.parse::<T>().map(|it| it.to_string()).map_err(|it| it.to_string());
    match shown(text) {
        Ok(written) => prop_assert_eq!(shown(&written), Ok(written.clone())),
        Err(refusal) => prop_assert!(!refusal.is_empty() && !refusal.contains(char::is_control)),
    }
    Ok(())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn durations(text in damaged(vec!["1m30s", "1.5h", "300ms", "0"])) {
        check::<Exact>(&text)?;
    }

    #[test]
    fn quantities(text in damaged(vec!["250m", "1.5Gi", "2.5E-01", "8"])) {
        check::<Quantity>(&text)?;
    }

    #[test]
    fn rates(text in damaged(vec!["50/s", "600 / min", "2.5/250ms"])) {
        check::<Rate>(&text)?;
        text.parse::<Rate>().into_iter().for_each(|rate| _ = rate.time_for(u32::MAX));
    }

    #[test]
    fn percentages_and_shares(text in damaged(vec!["50%", "100m"])) {
        check::<Percent>(&text)?;
        check::<Share>(&text)?;
    }

    #[test]
    fn delays(text in damaged(vec!["1s..3s", "p50=1s p99=10s", "300ms"]), chance in 0.0..=1.0) {
        check::<Delay>(&text)?;
        if let Ok(delay) = text.parse::<Delay>() {
            prop_assert!(delay.at(0.0) <= delay.at(chance) && delay.at(chance) <= delay.at(1.0));
        }
    }

    #[test]
    fn expressions(text in damaged(vec![
        "readyPods.min >= 9", "hpa.settlingTime < 5s", "hpa.overshoot <= 1", "nodes.max == 3",
        "nodeGroups.nodeTime < 1h", "nodeScaleUp.boot.p99.9 < 20s", "nodeScaleDown.max < 1m",
        "objectLatency.p50 < 1s", "apiCalls.latency.p99 < 1s", "apiCalls.writes > 0",
        "process.peakMemory < 200Mi", "podDeletion.bunching < 2.5", "podStartup.interval.min >= 3s",
    ])) {
        check::<Objective>(&text)?;
    }

    #[test]
    fn taints(key in "[a-z./-]{1,9}", value in "[a-z0-9.]{0,9}", effect in "NoSchedule|NoExecute") {
        let (whole, short) = (format!("{key}={value}:{effect}"), format!("{key}:{effect}"));
        prop_assert_eq!(NodeGroup::parts_of(&whole), [&*key, &value, &effect]);
        prop_assert_eq!(NodeGroup::parts_of(&short), [&*key, "", &effect]);
    }

    #[test]
    fn behaviours(text in damaged(vec!["{start: 1s..2s, lifecycle: instant}", "run: 5s\nexitCode: 3"])) {
        if let Ok(behaviour) = text.parse::<Behaviour>() {
            prop_assert_eq!(serde_json::to_string(&behaviour)?.parse(), Ok(behaviour));
        }
    }

    #[test]
    fn owners(text in damaged(vec!["shop/deployment/web", "job/a"])) {
        if let Some(written) = Owner::parse(&text.to_lowercase()).map(|it| it.to_string()) {
            prop_assert_eq!(Owner::parse(&written).map(|it| it.to_string()), Some(written.clone()));
        }
    }

    #[test]
    fn manifests(text in damaged(vec!["a: &x [1]\n---\nb: *x\n", "{\"a\": 1}\n{\"é\": [2]}"])) {
        for (origin, _) in yaml::manifest(text.as_bytes()).unwrap_or_default() {
            let line: usize = origin.below(["a", "0"]).to_string().replace("line ", "").parse()?;
            prop_assert!(line <= text.lines().count() + 1);
        }
    }

    #[test]
    fn encodings(text in "[a-z][a-zé😀:\n]{0,20}") {
        let windows = text.replace('\n', "\r\n");
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes = Vec::from_iter(format!("\u{feff}{windows}").encode_utf16().flat_map(order));
                prop_assert_eq!(decode(&bytes, 1000), Ok(text.clone()));
                prop_assert!(decode(&bytes[2..], 1000).unwrap_err().message.contains("byte order mark"));
            }
    }

    #[test]
    fn no_message_changes_the_severity_of_a_log_line(message in r"(\PC|level=info|ERROR|\x22){0,20}") {
        use Line::{Error, Routine};
        let quoted = serde_json::to_string(&message)?;
        for (line, expected) in [
            (format!("E0102 03:04:05.000006 1 a.go:1] {message}"), Error),
            (format!("I0102 03:04:05.000006 1 a.go:1] {message}"), Routine),
            (format!(r#"{{"msg":{quoted},"level":"error"}}"#), Error),
            (format!("time=now level=error msg={quoted}"), Error),
            (format!("2026-01-02T03:04:05Z  INFO {message}"), Routine),
            (format!("2026-01-02 03:04:05.000006 E | {message}"), Error),
            (format!("\x1b[31mERRO\x1b[0m[0000] {message}"), Error),
            (format!(" INFO operator: {message}"), Routine),
        ] {
            prop_assert_eq!(Scanner::new(true).read(&without_colour(&line)), expected, "{}", line);
        }
    }
}
