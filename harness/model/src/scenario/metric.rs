//! Which Prometheus series a measure takes.

use std::{fmt, str::FromStr};

use regex::Regex;

use crate::base::{ParseError, Unit, units::serde_as_text};

/// A metric's name with label matchers, as in PromQL: `workqueue_depth{name=~"job|cronjob"}`.
#[derive(Debug, Clone)]
pub struct Metric {
    text: String,
    name: String,
    matchers: Vec<Matcher>,
}

#[derive(Debug, Clone)]
struct Matcher {
    label: String,
    pattern: Regex,
    is_negated: bool,
}

impl Metric {
    /// The name without the matchers.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A label that a series lacks counts as empty.
    #[doc(hidden)]
    pub fn matches<'l>(&self, value_of: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.matchers
            .iter()
            .all(|it| it.pattern.is_match(value_of(&it.label).unwrap_or_default()) != it.is_negated)
    }

    #[doc(hidden)]
    pub fn chooses_by(&self, label: &str) -> bool {
        self.matchers.iter().any(|it| it.label == label)
    }

    /// By Prometheus' convention, the name ends in the unit.
    pub(crate) fn unit(&self) -> Unit {
        match self.name.trim_end_matches("_total").trim_end_matches("_sum").rsplit('_').next() {
            Some("seconds") => Unit::Seconds,
            Some("bytes") => Unit::Bytes,
            _ => Unit::Number,
        }
    }
}

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl FromStr for Metric {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        let refusal = || {
            let text = text.escape_debug();
            ParseError(format!(
                r#"`{text}` is not a metric such as `workqueue_depth` or `workqueue_depth{{name="job"}}`. For PromQL's functions, write a statistic such as `rate` or `p99` in `expect`"#
            ))
        };
        let (name, rest) = split_name(text).ok_or_else(refusal)?;
        let mut rest = match rest {
            "" => "",
            _ => rest
                .strip_prefix('{')
                .and_then(|it| it.strip_suffix('}'))
                .ok_or_else(refusal)?
                .trim(),
        };
        let mut matchers = Vec::new();
        while !rest.is_empty() {
            let (label, after) = split_name(rest).ok_or_else(refusal)?;
            let operator = ["=~", "!~", "!=", "="]
                .into_iter()
                .find(|it| after.starts_with(it))
                .ok_or_else(refusal)?;
            let (value, after) =
                split_quoted(after[operator.len()..].trim_start()).ok_or_else(refusal)?;
            let pattern =
                if operator.ends_with('~') { value.clone() } else { regex::escape(&value) };
            let pattern = Regex::new(&format!("^(?s:{pattern})$")).map_err(|_| {
                ParseError(format!("`{}` is not a regular expression", value.escape_debug()))
            })?;
            matchers.push(Matcher {
                label: label.to_owned(),
                pattern,
                is_negated: operator.starts_with('!'),
            });
            rest = match after.trim() {
                "" => "",
                more => more.strip_prefix(',').ok_or_else(refusal)?.trim_start(),
            };
        }
        Ok(Self { text: text.to_owned(), name: name.to_owned(), matchers })
    }
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !c.is_alphanumeric() && !"_:.".contains(c)).unwrap_or(text.len());
    (end > 0).then(|| (&text[..end], text[end..].trim_start()))
}

/// The text between the quotes that `text` begins with, and what follows them.
fn split_quoted(text: &str) -> Option<(String, &str)> {
    let mut characters = text.chars();
    let (quote, mut value) = (characters.next().filter(|it| "\"'`".contains(*it))?, String::new());
    loop {
        match characters.next()? {
            next if next == quote => return Some((value, characters.as_str())),
            '\\' if quote != '`' => match characters.next()? {
                'n' => value.push('\n'),
                escaped @ ('\\' | '"' | '\'') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            next => value.push(next),
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
serde_as_text!(Metric, "a metric such as `workqueue_depth{name=\"job\"}`");

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(matchers: &str) -> bool {
        let metric: Metric = format!("calls_total{matchers}").parse().unwrap();
        metric.matches(|label| match label {
            "code" => Some("503"),
            "path" => Some("a\",b}"),
            _ => None,
        })
    }

    #[test]
    fn matchers_work_as_in_promql() {
        for text in [
            "",
            "{}",
            r#" { code = '503', }"#,
            r#"{code=~"5\\d."}"#,
            r#"{path="a\",b}",verb=""}"#,
            r#"{code!~"5"}"#,
        ] {
            assert!(matches(text), "{text}");
        }
        for text in [r#"{code="5.."}"#, r#"{code=~"5|4"}"#, r#"{code!="503"}"#, r#"{verb=~".+"}"#] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn the_rest_of_promql_is_refused() {
        for text in [
            "",
            "rate(a[1m])",
            "a + b",
            "a{b=c}",
            r#"a{b="c" d="e"}"#,
            r#"a{b=~"("}"#,
            r#"a{b="c""#,
        ] {
            assert!(text.parse::<Metric>().is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_value_can_be_matched_exactly(value in r#"[a.*"\\\n,}é ]{0,8}"#) {
            let quoted = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let (metric, longer) = (format!("m{{l=\"{quoted}\"}}").parse::<Metric>().unwrap(), format!("{value}a"));
            proptest::prop_assert!(metric.matches(|_| Some(&value)) && !metric.matches(|_| Some(&longer)));
        }
    }
}
