//! Reads Prometheus' text format, and OpenMetrics.

use std::{borrow::Cow, collections::HashMap};

pub(super) const REPLICA: &str = "kubegale_replica";
/// Parsed lines, samples and labels take many times the memory of their text.
const MAX_LINES: usize = 2_000_000;
const MAX_SAMPLES_PER_METRIC: usize = 500_000;
const MAX_LABELS_PER_METRIC: usize = 5_000_000;

/// A page whose lines have been sorted by name. Only those that are asked for are read further.
pub(crate) struct Page<'t> {
    /// Each run of lines that have the same name, with the replica that they are from.
    runs: Vec<(Cow<'t, str>, Vec<&'t str>, Option<&'t str>)>,
    types: HashMap<Cow<'t, str>, &'t str>,
    /// Whether HTTP vouches for its length, as it does not for a body that ends with its connection.
    pub(crate) is_framed: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Sample<'t> {
    pub(super) labels: Vec<(Cow<'t, str>, Cow<'t, str>)>,
    pub(super) value: f64,
}

impl Sample<'_> {
    pub(super) fn label(&self, name: &str) -> Option<&str> {
        self.labels.iter().find(|it| it.0 == name).map(|it| &*it.1)
    }
}

fn nonsense(line: &str) -> String {
    format!("this is no line of metrics: {:.100}", line.escape_debug().to_string())
}

impl<'t> Page<'t> {
    pub(crate) fn parse(text: &'t str) -> Result<Self, String> {
        // Its last number could be the first digits of a greater one.
        let last = text.rsplit('\n').next().unwrap_or_default().trim();
        if !["", "# EOF"].contains(&last) {
            return Err("the page is cut off: its last line has no end".to_owned());
        }
        if memchr::memchr_iter(b'\n', text.as_bytes()).count() > MAX_LINES {
            return Err(format!("the page has more than the limit of {MAX_LINES} lines"));
        }
        let mut page = Self { runs: Vec::new(), types: HashMap::new(), is_framed: false };
        for line in text.lines().map(str::trim_ascii).filter(|it| !it.is_empty()) {
            if let Some((name, lines, _)) = page.runs.last_mut()
                && line.strip_prefix(&**name).is_some_and(|it| it.starts_with('{'))
            {
                lines.push(line);
                continue;
            }
            match line.strip_prefix('#').map(str::trim_ascii_start) {
                Some(comment) => {
                    let declared = comment
                        .strip_prefix("TYPE")
                        .filter(|it| it.starts_with([' ', '\t']))
                        .and_then(name);
                    page.types.extend(declared);
                }
                None => {
                    let named =
                        name(line.strip_prefix('{').unwrap_or(line)).filter(|it| !it.1.is_empty());
                    page.runs.push((named.ok_or_else(|| nonsense(line))?.0, vec![line], None));
                }
            }
        }
        Ok(page)
    }

    /// Adds the page of a process. The series of a `replica` get its name as a label.
    pub(crate) fn add(&mut self, page: Self, replica: Option<&'t str>) {
        self.runs.extend(page.runs.into_iter().map(|(name, lines, _)| (name, lines, replica)));
        self.types.extend(page.types);
    }

    /// Such as `counter`.
    pub(super) fn type_of(&self, family: &str) -> Option<&'t str> {
        self.types.get(family).copied()
    }

    /// The names of its samples. One can come several times.
    pub(crate) fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.runs.iter().map(|it| &*it.0)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names().any(|it| it == name)
    }

    pub(super) fn samples(&self, name: &str) -> Result<Vec<Sample<'t>>, String> {
        let lines = self
            .runs
            .iter()
            .filter(|it| it.0 == name)
            .flat_map(|it| it.1.iter().map(|line| (line, it.2)));
        let count_labels = |line: &str| memchr::memchr_iter(b'=', line.as_bytes()).count();
        let label_count: usize = lines.clone().map(|(line, _)| count_labels(line)).sum();
        for (count, limit, what) in [
            (lines.clone().count(), MAX_SAMPLES_PER_METRIC, "samples"),
            (label_count, MAX_LABELS_PER_METRIC, "labels"),
        ] {
            if count > limit {
                return Err(format!("`{name}` has more than the limit of {limit} {what}"));
            }
        }
        let samples = lines.map(|(line, replica)| {
            let mut sample = sample(line).ok_or_else(|| nonsense(line))?;
            sample.labels.extend(replica.map(|it| (REPLICA.into(), it.into())));
            Ok(sample)
        });
        samples.collect()
    }

    /// What names its last series.
    pub(super) fn tail(&self) -> Option<&'t str> {
        let (name, lines, _) = self.runs.last()?;
        let line = lines.last()?;
        line.get(..line.find("} ").map_or(name.len(), |end| end + 1))
    }

    /// Whether it looks cut off before `tail`, with which an earlier page ended. Series come and
    /// go, so of a page of known length, only the loss of the whole metric says so.
    pub(super) fn ends_before(&self, tail: &str) -> bool {
        let is_it =
            |line: &str| line.strip_prefix(tail).is_some_and(|rest| rest.starts_with([' ', '\t']));
        match self.is_framed {
            true => !self.has(tail.split('{').next().unwrap_or_default().trim_end()),
            false => !self.runs.iter().rev().flat_map(|it| &it.1).any(|it| is_it(it)),
        }
    }
}

/// A plain or a quoted name, and what follows it.
fn name(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let text = text.trim_ascii_start();
    if text.starts_with('"') {
        return quoted(text);
    }
    let end = text
        .bytes()
        .position(|it| !it.is_ascii_alphanumeric() && it != b'_' && it != b':')
        .unwrap_or(text.len());
    (end > 0).then(|| (text[..end].into(), text[end..].trim_ascii_start()))
}

fn quoted(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let (mut rest, mut unescaped) = (text.trim_ascii_start().strip_prefix('"')?, String::new());
    loop {
        let (plain, after) = rest.split_at(memchr::memchr2(b'"', b'\\', rest.as_bytes())?);
        if let Some(after) = after.strip_prefix('"') {
            return Some((
                if unescaped.is_empty() { plain.into() } else { (unescaped + plain).into() },
                after.trim_ascii_start(),
            ));
        }
        let mut escaped = after[1..].chars();
        unescaped += plain;
        match escaped.next()? {
            'n' => unescaped.push('\n'),
            itself @ ('\\' | '"') => unescaped.push(itself),
            other => unescaped.extend(['\\', other]),
        }
        rest = escaped.as_str();
    }
}

/// A timestamp or an exemplar after the value is passed over.
fn sample(line: &str) -> Option<Sample<'_>> {
    let (mut rest, mut labels) =
        (if line.starts_with('{') { line } else { name(line)?.1 }, Vec::new());
    if let Some(inside) = rest.strip_prefix('{') {
        rest = inside.trim_ascii_start();
        while !rest.starts_with('}') {
            let (label, after) = name(rest)?;
            rest = match after.strip_prefix('=') {
                Some(after) => {
                    let (value, after) = quoted(after)?;
                    labels.push((label, value));
                    after
                }
                // A quoted name of the metric stands among its labels.
                None if line.starts_with('{') && labels.is_empty() => after,
                None => return None,
            };
            rest = if rest.starts_with('}') {
                rest
            } else {
                rest.strip_prefix(',')?.trim_ascii_start()
            };
        }
        rest = &rest[1..];
    }
    Some(Sample { labels, value: rest.split_ascii_whitespace().next()?.parse().ok()? })
}

#[cfg(test)]
/// Each construct that the format's specification gives an example of.
pub(super) const PAGE: &str = r#"# HELP jobs_total Jobs that were \\ taken.\n
# TYPE jobs_total counter
jobs_total{queue="a",code="200"} 1311 1700000000000
jobs_total{queue="a",code="400",}    17 1700000000000

# A comment, which may say TYPE.
opened_seconds{path="D:\\WORK\\A.TXT",error="No such file:\n\"A.TXT\" } 5"} 1.25e9
bare 12.5
	spaced { a = "b" , c="d" }	-3
odd{cause="a division by zero"} +Inf -4000
unknown NaN
{"dotted.name","dotted.label"="é"} 7
# TYPE wait_seconds histogram
wait_seconds_bucket{le="0.05"} 240
wait_seconds_bucket{le="1"} 1339 # {trace_id="a"} 0.67
wait_seconds_bucket{le="+Inf"} 1443
wait_seconds_sum 534.5
wait_seconds_count 1443
# TYPE call_seconds summary
call_seconds{quantile="0.5"} 47
call_seconds_sum 1.7e+07
call_seconds_count 2693
"#;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_that_would_take_too_much_memory_to_parse_is_refused() {
        let error = Page::parse(&"a 1\n".repeat(MAX_LINES + 1)).err().unwrap();
        assert!(error.ends_with("limit of 2000000 lines"), "{error}");
        for (text, expected) in [
            ("a{} 1\n".repeat(MAX_SAMPLES_PER_METRIC + 1), "limit of 500000 samples"),
            (format!("a{{{}}} 1\n", "b=\"\",".repeat(MAX_LABELS_PER_METRIC + 1)), "5000000 labels"),
        ] {
            let error = Page::parse(&text).unwrap().samples("a").unwrap_err();
            assert!(error.ends_with(expected), "{error}");
        }
    }

    #[test]
    fn each_construct_of_the_format_is_read() {
        for text in [PAGE.to_owned(), PAGE.replace('\n', "\r\n"), format!("{PAGE}# EOF")] {
            let page = Page::parse(&text).unwrap();
            let values =
                |name| Vec::from_iter(page.samples(name).unwrap().iter().map(|it| it.value));
            let label =
                |name, label| page.samples(name).unwrap()[0].label(label).unwrap().to_owned();
            assert_eq!(values("jobs_total"), [1311.0, 17.0]);
            assert_eq!(
                ["opened_seconds", "bare", "spaced", "odd", "dotted.name"].map(|it| values(it)[0]),
                [1.25e9, 12.5, -3.0, f64::INFINITY, 7.0]
            );
            assert!(values("unknown")[0].is_nan());
            assert_eq!(values("wait_seconds_bucket"), [240.0, 1339.0, 1443.0]);
            assert_eq!(label("opened_seconds", "path"), r"D:\WORK\A.TXT");
            assert_eq!(label("opened_seconds", "error"), "No such file:\n\"A.TXT\" } 5");
            assert_eq!([label("spaced", "c"), label("dotted.name", "dotted.label")], ["d", "é"]);
            assert_eq!(
                ["jobs_total", "call_seconds", "bare"].map(|it| page.type_of(it)),
                [Some("counter"), Some("summary"), None]
            );
        }
    }

    #[test]
    fn what_is_no_page_of_metrics_is_refused() {
        for text in ["ok\n", "<html>\n", "m{a=b} 1\n", "m{a=\"b\" 1\n", "m one\n", "m{a} 1\n"] {
            assert!(Page::parse(text).and_then(|it| it.samples("m")).is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_label_and_value_come_back(label in r#"[a"\\\n,{}=# é]{0,8}"#, value: f64) {
            let escaped = label.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let text = format!("m{{l=\"{escaped}\"}} {value:e}\n");
            let expected = Sample { labels: vec![("l".into(), label.into())], value };
            proptest::prop_assert_eq!(Page::parse(&text).unwrap().samples("m"), Ok(vec![expected]));
        }
    }
}
