//! Keeps what the history holds of a log small, however long the log is.

use std::collections::HashMap;

use super::{Race, is_crash, redact_line, subject};
use crate::{base::Redactor, history::LogLine, scenario::AllowedLog};

/// So many lines of a reading are kept one by one.
const MOST_SINGLE: usize = 200;
/// Beyond so many, lines that are judged alike are one record, whatever they say.
const MOST_DISTINCT: usize = 2000;
/// Only so many characters of a line are kept, from both of its ends.
const LONGEST_QUOTE: usize = 2000;

/// Whether it is a crash, the rule that allows it, and the race that it tells of.
type Standing = (bool, Option<usize>, Option<(Race, &'static str)>);

/// The errors, or the unread entries, of one reading of one log.
#[derive(Debug)]
pub struct Digest<'a> {
    component: &'a str,
    rules: &'a [AllowedLog],
    redactor: &'a Redactor,
    lines: Vec<LogLine>,
    places: HashMap<(Standing, Option<String>), usize>,
}

impl<'a> Digest<'a> {
    pub fn new(component: &'a str, rules: &'a [AllowedLog], redactor: &'a Redactor) -> Self {
        Self { component, rules, redactor, lines: Vec::new(), places: HashMap::new() }
    }

    pub fn add(&mut self, line: u64, text: &str) {
        let text = match text.len() {
            // The history's writer redacts what is kept, but would not recognise a secret that is cut in two.
            LONGEST_QUOTE.. => quote(&redact_line(text, self.component, self.rules, self.redactor)),
            _ => text.to_owned(),
        };
        if self.lines.len() < MOST_SINGLE {
            return self.lines.push(LogLine { line, text, ..LogLine::default() });
        }
        let rule = self.rules.iter().position(|it| it.covers(self.component, &text));
        let race = Race::of(self.component, &text);
        let standing = (is_crash(&text), rule, race);
        let mut key = (standing, Some(if race.is_some() { subject(&text) } else { shape(&text) }));
        if self.lines.len() >= MOST_DISTINCT && !self.places.contains_key(&key) {
            key.1 = None;
        }
        match self.places.get(&key) {
            Some(&index) => self.lines[index].repeats = self.lines[index].repeats.saturating_add(1),
            None => {
                self.lines.push(LogLine { line, text, repeats: 0, is_mixed: key.1.is_none() });
                self.places.insert(key, self.lines.len() - 1);
            }
        }
    }

    pub fn into_lines(self) -> Vec<LogLine> {
        self.lines
    }
}

/// An error's cause stands at its end, so it is the middle that is cut.
fn quote(text: &str) -> String {
    let Some((head, _)) = text.char_indices().nth(LONGEST_QUOTE * 3 / 4 - 1) else {
        return text.to_owned();
    };
    match text.char_indices().nth_back(LONGEST_QUOTE / 4 - 1) {
        Some((tail, _)) if tail > head + 1 => format!("{}…{}", &text[..head], &text[tail..]),
        _ => text.to_owned(),
    }
}

/// The same for lines that differ only in words with digits, such as times and pods' names.
pub(crate) fn shape(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c));
    let words = words.filter(|it| !it.is_empty() && !it.contains(|c: char| c.is_ascii_digit()));
    Vec::from_iter(words).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_counted_in_few_records_and_hides_no_line_of_another_standing() {
        let rules = [AllowedLog::new("operator", "retrying", "It is tried again.")];
        let redactor = Redactor::default();
        let (mut digest, mut random) =
            (Digest::new("operator", &rules, &redactor), fastrand::Rng::with_seed(1));
        for line in 0..20_000 {
            let word = String::from_iter((0..12).map(|_| random.lowercase()));
            digest.add(line, &format!("ERROR retrying {word}"));
        }
        digest.add(20_000, "ERROR the disk is gone");
        digest.add(20_001, "panic: retrying");
        let lines = digest.into_lines();
        assert_eq!(lines.iter().map(LogLine::count).sum::<u64>(), 20_002);
        assert_eq!(lines.len(), MOST_DISTINCT + 3);
        let last = Vec::from_iter(lines[MOST_DISTINCT + 1..].iter().map(|it| &*it.text));
        assert_eq!(last, ["ERROR the disk is gone", "panic: retrying"]);
    }
}
