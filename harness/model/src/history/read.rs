use std::{
    io::{BufRead, Read},
    sync::Arc,
};

use serde::Deserialize;

use super::{Event, FORMAT_VERSION, Header, Record, upgrade::FromVersion1};
use crate::scenario::{Behaviour, Expectation, Phase, Scenario};

const LONGEST_HEADER: u64 = 128 << 20;
/// Saved runs can have all the audited calls of a phase in one record.
const LONGEST_RECORD: u64 = 1 << 30;

/// A history that cannot be judged at all.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct Unreadable {
    line: usize,
    reason: String,
}

/// A whole history, in the order of its clock.
#[derive(Debug, Clone)]
pub struct History {
    pub(crate) header: Header,
    pub(crate) records: Vec<Record>,
    /// Why it ends early, if it does.
    pub(crate) cut_short: Option<String>,
}

impl History {
    /// Reads the contents of a `history.jsonl`. Only its last line may be broken, as a kill or a
    /// full disk leaves it.
    pub fn parse(mut contents: impl BufRead) -> Result<Self, Unreadable> {
        let lines = (1..).map_while(|line| {
            let text =
                next_line(&mut contents, if line == 1 { LONGEST_HEADER } else { LONGEST_RECORD });
            text.map(|it| it.map(|text| (line, text)))
                .map_err(|reason| Unreadable { line, reason })
                .transpose()
        });
        let mut lines = lines
            .filter(|it| !it.as_ref().is_ok_and(|(_, text)| text.trim_ascii().is_empty()))
            .peekable();
        let (line, text) = lines.next().unwrap_or(Ok((1, Vec::new())))?;
        let header = parse_header(&text).map_err(|reason| Unreadable { line, reason })?;
        let nodes =
            header.scenario.nodes.values().map(|it| u64::from(it.count.max(it.max.unwrap_or(0))));
        if nodes.sum::<u64>() > Scenario::MOST_NODES.into() {
            return Err(Unreadable {
                line,
                reason: "its scenario has more nodes than any run can".into(),
            });
        }
        let mut old = (header.format_version == 1).then(|| FromVersion1::new(&header.scenario));
        let (mut records, mut behaviours, mut count) = (Vec::new(), Vec::new(), 0);
        while let Some((line, text)) = lines.next().transpose()? {
            let mut add = |record| records.push(sharing(record, &mut behaviours));
            let read = match &mut old {
                Some(old) => old.upgrade(&text).map(|all| all.into_iter().for_each(add)),
                None => serde_json::from_slice(&text).map(&mut add),
            };
            match read {
                Ok(()) => count += 1,
                Err(error) if error.is_eof() && lines.peek().is_none() => {}
                Err(error) => return Err(Unreadable { line, reason: without_position(&error) }),
            }
        }

        let cut_short = match records.last() {
            Some(Record { event: Event::RunEnded { records: written, stopped_by }, .. }) => {
                if *written != count as u64 - 1 {
                    let reason =
                        format!("the run wrote {written} records, but {} are here", count - 1);
                    return Err(Unreadable { line: count + 1, reason });
                }
                stopped_by.clone()
            }
            _ => Some("the history breaks off before the run's end".to_owned()),
        };
        // Each thread stamps its records before they queue for the file.
        // By cached key, since a plain stable sort takes half as much memory again.
        records.sort_by_cached_key(|record| record.at);
        let mut header = header;
        for record in &records {
            match &record.event {
                Event::PhaseAdded(phase) => header.scenario.phases.push(Phase::clone(phase)),
                Event::ExpectationAdded(it) => header.scenario.expect.push(Expectation::clone(it)),
                _ => {}
            }
        }

        Ok(Self { header, records, cut_short })
    }

    /// Takes the history of a run that is still going on for a whole one.
    pub fn so_far(self) -> Self {
        Self { cut_short: None, ..self }
    }
}

fn next_line(contents: &mut impl BufRead, longest: u64) -> Result<Option<Vec<u8>>, String> {
    let mut text = Vec::new();
    match contents.take(longest + 1).read_until(b'\n', &mut text).map_err(|it| it.to_string())?
        as u64
    {
        0 => Ok(None),
        length if length > longest => {
            Err(format!("it is longer than the limit of {} MiB", longest >> 20))
        }
        _ => {
            text.pop_if(|last| *last == b'\n');
            Ok(Some(text))
        }
    }
}

/// A behaviour is larger than the rest of a record, and most runs have only a few.
fn sharing(mut record: Record, known: &mut Vec<Arc<Behaviour>>) -> Record {
    const MOST_KNOWN: usize = 32;
    if let Event::PodSeen(pod) = &mut record.event
        && let Some(own) = &mut Arc::make_mut(pod).behaviour
    {
        match known.iter().find(|it| *it == own) {
            Some(same) => *own = Arc::clone(same),
            None if known.len() < MOST_KNOWN => known.push(Arc::clone(own)),
            None => {}
        }
    }
    record
}

fn parse_header(text: &[u8]) -> Result<Header, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Versioned {
        format_version: u32,
    }

    let Versioned { format_version } = serde_json::from_slice(text)
        .map_err(|error| format!("this is not a kubegale history: {}", without_position(&error)))?;
    if !(1..=FORMAT_VERSION).contains(&format_version) {
        return Err(format!(
            "this kubegale reads format versions up to {FORMAT_VERSION}, not {format_version}: use a newer one"
        ));
    }
    serde_json::from_slice(text).map_err(|error| without_position(&error))
}

/// serde_json sees one line at a time, and would call each of them line 1.
fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause).to_owned()
}
