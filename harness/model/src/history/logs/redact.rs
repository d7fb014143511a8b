//! Hides the secrets in a log line, but not the phrases by which the line is classified.

use super::{Race, crash, is_crash};
use crate::{
    base::{
        Redactor,
        names::CONTROLLER_MANAGER,
        redactor::{PLACEHOLDER, replace_in_text},
    },
    scenario::AllowedLog,
};

/// The garbage collector's error for a new kind. Its rule is made only at the end of the run, when
/// the cluster's kinds are known.
pub const UNKNOWN_KIND_ERROR: &str = "unable to get REST mapping for ";

/// A secret can be a common word, such as the user `postgres`. The phrases that stay are public:
/// they stand in `rules` or in this crate, or are the name of an object or a kind.
pub(crate) fn redact_line(
    line: &str,
    component: &str,
    rules: &[AllowedLog],
    redactor: &Redactor,
) -> String {
    let secrets = redactor.find_secrets(line.as_bytes());
    if secrets.is_empty() {
        return line.to_owned();
    }
    let rules = rules.iter().filter(|rule| rule.covers(component, line));
    let mut phrases =
        Vec::from_iter(rules.flat_map(|rule| rule.message.split('*')).map(str::to_owned));
    phrases.extend(Race::find_phrases(component, line));
    if is_crash(line) {
        phrases.extend(crash::list_phrases().map(str::to_owned));
    }
    if let Some((_, rest)) =
        line.split_once(UNKNOWN_KIND_ERROR).filter(|_| component == CONTROLLER_MANAGER)
    {
        let kind = rest.split([' ', '"']).next().unwrap_or_default();
        phrases.push(format!("{UNKNOWN_KIND_ERROR}{kind}"));
    }
    let mut is_kept = vec![false; line.len()];
    for (start, phrase) in phrases.iter().flat_map(|phrase| line.match_indices(phrase.as_str())) {
        is_kept[start..start + phrase.len()].fill(true);
    }
    let mut hidden_ranges = Vec::new();
    for secret in secrets {
        let mut start = secret.start;
        for run in is_kept[secret].chunk_by(PartialEq::eq) {
            hidden_ranges.extend((!run[0]).then_some(start..start + run.len()));
            start += run.len();
        }
    }
    replace_in_text(line, &hidden_ranges, PLACEHOLDER).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(secrets: &[&str], component: &str, line: &str) -> String {
        let redactor = Redactor::default();
        secrets.iter().for_each(|secret| redactor.learn(secret));
        let rules = [AllowedLog::new("operator", "dial postgres://app*refused", "It starts late.")];
        redact_line(line, component, &rules, &redactor)
    }

    #[test]
    fn a_rule_still_covers_a_line_whose_secret_overlaps_it() {
        let secrets = ["postgres://app:hunter2@db"];
        let line = "ERROR dial postgres://app:hunter2@db: refused";
        assert_eq!(
            redact(&secrets, "operator", line),
            "ERROR dial postgres://app[hidden]: refused"
        );
        assert_eq!(redact(&secrets, "other", line), "ERROR dial [hidden]: refused");
    }

    #[test]
    fn a_race_and_a_crash_keep_their_class_whatever_is_secret() {
        let secrets = ["object", "deployment", "rabbitmq", "Observed", "hunter2"];
        for line in [
            "E0101 hunter2: the object has been modified",
            r#"E0101 hunter2: deployment.apps \"rabbitmq-0\" not found"#,
            "E0101 hunter2: unable to get REST mapping for rabbitmq.com/v1/Cluster.",
            "E0101 hunter2: Observed a panic",
        ] {
            assert_eq!(
                redact(&secrets, CONTROLLER_MANAGER, line),
                line.replace("hunter2", PLACEHOLDER)
            );
        }
    }
}
