//! One benchmark's samples, and its targets, as Markdown.

use std::fmt;

#[derive(Default)]
pub(super) struct Sheet {
    about: String,
    /// Each with its contender and its measure.
    samples: Vec<(String, &'static str, f64)>,
    targets: Vec<Target>,
}

struct Target {
    what: String,
    value: f64,
    most: f64,
}

impl Sheet {
    pub(super) fn new(about: impl Into<String>) -> Self {
        Self { about: about.into(), ..Self::default() }
    }

    pub(super) fn add(
        &mut self,
        contender: &str,
        samples: impl IntoIterator<Item = (&'static str, f64)>,
    ) {
        for (measure, value) in samples {
            eprintln!("  {measure}: {}", figure(value));
            self.samples.push((contender.to_owned(), measure, value));
        }
    }

    /// The least, the median and the greatest.
    fn spread(&self, contender: &str, measure: &str) -> Option<[f64; 3]> {
        let own = self.samples.iter().filter(|it| it.0 == contender && it.1 == measure);
        let mut values = Vec::from_iter(own.map(|it| it.2));
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        Some([values[0], values[last / 2].midpoint(values[last.div_ceil(2)]), values[last]])
    }

    fn median(&self, contender: &str, measure: &str) -> Option<f64> {
        self.spread(contender, measure).map(|[_, median, _]| median)
    }

    pub(super) fn limit(&mut self, contender: &str, measure: &str, most: f64) {
        let target = |value| Target { what: format!("{measure} of {contender}"), value, most };
        self.targets.extend(self.median(contender, measure).map(target));
    }

    /// Sets `contender` against whichever of `others` did best by `measure`.
    pub(super) fn limit_ratio(
        &mut self,
        contender: &str,
        others: &[impl AsRef<str>],
        measure: &str,
        most: f64,
    ) {
        let medians =
            others.iter().map(AsRef::as_ref).filter_map(|it| Some((it, self.median(it, measure)?)));
        let best = medians.min_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((ours, (other, theirs))) = self.median(contender, measure).zip(best) {
            let what = format!("{measure}: {contender} ÷ {other}");
            self.targets.push(Target { what, value: ours / theirs, most });
        }
    }
}

/// Three significant digits, or all of a greater whole number.
fn figure(value: f64) -> String {
    let decimals = if value.is_normal() { 2.0 - value.abs().log10().floor() } else { 0.0 };
    format!("{value:.*}", decimals.clamp(0.0, 4.0) as usize)
}

fn in_order<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

impl fmt::Display for Sheet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.about)?;
        let contenders = in_order(self.samples.iter().map(|it| it.0.as_str()));
        if !contenders.is_empty() {
            writeln!(
                f,
                "\n| | {} |\n|---|{}",
                contenders.join(" | "),
                "---|".repeat(contenders.len())
            )?;
        }
        for measure in in_order(self.samples.iter().map(|it| it.1)) {
            let cell =
                |contender: &&str| match self.spread(contender, measure).map(|it| it.map(figure)) {
                    Some([least, median, most]) if least != most => {
                        format!("{median} ({least} to {most})")
                    }
                    Some([_, median, _]) => median,
                    None => String::new(),
                };
            writeln!(
                f,
                "| {measure} | {} |",
                Vec::from_iter(contenders.iter().map(cell)).join(" | ")
            )?;
        }
        if !self.targets.is_empty() {
            writeln!(f, "\n| Target | Median | At most | |\n|---|---|---|---|")?;
        }
        for Target { what, value, most } in &self.targets {
            let word = if value <= most { "met" } else { "MISSED" };
            writeln!(f, "| {what} | {} | {} | {word} |", figure(*value), figure(*most))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn we_are_set_against_the_best_median_and_rounding_meets_no_target() {
        let mut sheet = Sheet::new("A race.");
        for (contender, values) in
            [("us", &[9.0, 1.0, 2.0][..]), ("slow", &[1.0, 50.0, 60.0]), ("quick", &[7.0, 9.0])]
        {
            sheet.add(contender, values.iter().map(|&value| ("CPU", value)));
        }
        sheet.limit_ratio("us", &["slow", "quick", "absent"], "CPU", 0.25);
        sheet.limit_ratio("us", &["absent"], "CPU", 9.0);
        sheet.limit("us", "CPU", 1.9999);
        let text = sheet.to_string();
        assert!(
            text.contains(
                "| CPU | 2.00 (1.00 to 9.00) | 50.0 (1.00 to 60.0) | 8.00 (7.00 to 9.00) |"
            ),
            "{text}"
        );
        let targets =
            "| CPU: us ÷ quick | 0.250 | 0.250 | met |\n| CPU of us | 2.00 | 2.00 | MISSED |\n";
        assert!(text.ends_with(targets), "{text}");
    }
}
