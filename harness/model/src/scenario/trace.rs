//! Load traces: CSV files of amounts over time.

use std::{collections::BTreeSet, time::Duration};

use super::{Levels, Problem, Series, load::between};
use crate::base::{
    Position, decode,
    units::{
        Quantity,
        duration::{Exact, LONGEST},
    },
    unknown_name,
};

const COLUMNS: [&str; 4] = ["cpu", "memory", "custom.NAME", "external.NAME"];
const MOST_PROBLEMS: usize = 20;

#[doc(hidden)]
#[derive(Debug, Clone, PartialEq)]
pub struct Trace {
    columns: Vec<Series>,
    /// At least one. Their times rise from zero.
    rows: Vec<(Duration, Vec<u128>)>,
}

impl Trace {
    pub const LARGEST: usize = 64 << 20;

    /// The trace's CPU and memory are those of `container`.
    pub fn parse(bytes: &[u8], container: Option<&String>) -> Result<Self, Vec<Problem>> {
        let mut problems = Vec::new();
        match Self::read(bytes, container, &mut problems) {
            Ok(trace) if problems.is_empty() => Ok(trace),
            Err(problem) if problems.is_empty() => Err(vec![problem]),
            _ => Err(problems),
        }
    }

    /// Passes over a row with a mistake, and adds that to `problems`.
    fn read(
        bytes: &[u8],
        container: Option<&String>,
        problems: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        let text = decode(bytes, Self::LARGEST)?;
        // A spreadsheet may have put a title above the header.
        let (skipped, delimiter) = text
            .lines()
            .enumerate()
            .find_map(|(index, line)| Some((index, header_delimiter(line)?)))
            .ok_or_else(|| {
                Problem::at(
                    None,
                    "no row names the columns: begin with `time,cpu` or `seconds,cpu`",
                )
            })?;
        let mut lines = (1..)
            .zip(text.lines())
            .skip(skipped)
            .filter(|(_, line)| !line.starts_with('#'))
            .map(|(number, line)| (number, cells(line, delimiter)))
            .filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()));
        let refuse = |line, index: usize, why: String| {
            Problem::at(Some(Position { line, column: index + 1 }), why)
        };

        let (line, mut header) = lines.next().unwrap_or_default();
        while header.pop_if(|name| name.is_empty()).is_some() {}
        let mut trace = Self { columns: Vec::new(), rows: Vec::new() };
        let clock = time_column(&header).unwrap_or(0);
        let amount_columns = || (0..header.len()).filter(move |&index| index != clock);
        for index in amount_columns() {
            match series(&header[index], container).map_err(|why| refuse(line, index, why))? {
                series if trace.columns.contains(&series) => {
                    return Err(refuse(line, index, "this column is there twice".into()));
                }
                series => trace.columns.push(series),
            }
        }
        let (is_in_seconds, mut origin) = (header[clock].eq_ignore_ascii_case("seconds"), None);
        let mark = decimal_mark(lines.clone().flat_map(|(_, cells)| cells), delimiter);
        let mut add_row = |(line, cells): (usize, Vec<String>)| {
            if let Some(index) = (header.len()..cells.len()).find(|&index| !cells[index].is_empty())
            {
                return Err(refuse(
                    line,
                    index,
                    "this cell has no column; if its comma is a decimal one, quote the number"
                        .into(),
                ));
            }
            let cell = |index: usize| {
                decimal(cells.get(index).map_or("", String::as_str), mark)
                    .map_err(|why| refuse(line, index, why))
            };
            let nanos =
                time(&cell(clock)?, is_in_seconds).map_err(|why| refuse(line, clock, why))?;
            let since =
                u64::try_from(nanos - *origin.get_or_insert(nanos)).ok().map(Duration::from_nanos);
            let since = since.filter(|&since| {
                since <= LONGEST && trace.rows.last().is_none_or(|row| row.0 <= since)
            });
            let since = since.ok_or_else(|| {
                refuse(line, clock, "times must not fall, and may span at most 30 days".into())
            })?;
            let amounts = amount_columns().zip(&trace.columns).map(|(index, series)| {
                amount(&cell(index)?, series).map_err(|why| refuse(line, index, why))
            });
            let amounts = amounts.collect::<Result<_, _>>()?;
            trace.rows.push((since, amounts));
            Ok(())
        };
        problems.extend(lines.filter_map(|row| add_row(row).err()).take(MOST_PROBLEMS));
        if trace.rows.is_empty() || trace.columns.is_empty() {
            return Err(Problem::at(None, "the trace has no amount"));
        }
        Ok(trace)
    }

    pub(super) fn length(&self) -> Duration {
        self.rows.last().map_or(Duration::ZERO, |row| row.0)
    }

    /// Amounts move evenly from row to row.
    pub(super) fn levels_at(&self, time: Duration) -> Levels {
        let next = self.rows.partition_point(|row| row.0 <= time);
        let (from, to) =
            (&self.rows[next - 1], self.rows.get(next).unwrap_or(&self.rows[next - 1]));
        let way = if to.0 > from.0 { (time - from.0).div_duration_f64(to.0 - from.0) } else { 1.0 };
        let amounts = from.1.iter().zip(&to.1).map(|(&from, &to)| between(from, to, way));
        self.columns.iter().cloned().zip(amounts).collect()
    }
}

fn header_delimiter(line: &str) -> Option<u8> {
    b",;\t".iter().copied().find(|&delimiter| {
        let cells = cells(line, delimiter);
        cells.len() > 1 && time_column(&cells).is_some()
    })
}

fn time_column(header: &[String]) -> Option<usize> {
    header.iter().position(|name| {
        ["time", "timestamp", "date", "seconds"].iter().any(|it| it.eq_ignore_ascii_case(name))
    })
}

fn cells(line: &str, delimiter: u8) -> Vec<String> {
    if !line.contains('"') {
        return line.split(char::from(delimiter)).map(|cell| cell.trim().to_owned()).collect();
    }
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader
        .has_headers(false)
        .delimiter(delimiter)
        .trim(csv::Trim::All)
        .from_reader(line.as_bytes());
    reader.into_records().flatten().next().iter().flatten().map(str::to_owned).collect()
}

fn series(name: &str, container: Option<&String>) -> Result<Series, String> {
    let (kind, metric) = name.split_once('.').unwrap_or((name, ""));
    match (kind.to_ascii_lowercase().as_str(), super::validate::is_name(metric)) {
        ("cpu", _) if kind == name => Ok(Series::Cpu(container.cloned())),
        ("memory", _) if kind == name => Ok(Series::Memory(container.cloned())),
        ("custom", true) => Ok(Series::Custom(metric.to_owned())),
        ("external", true) => Ok(Series::External(metric.to_owned())),
        _ => Err(unknown_name("column", name, COLUMNS)),
    }
}

fn amount(cell: &str, series: &Series) -> Result<u128, String> {
    let amount: Quantity = cell.parse().map_err(|error: crate::base::ParseError| error.0)?;
    let mistake = match series {
        Series::Cpu(_) => amount.mistake_as_cpu(),
        Series::Memory(_) => amount.mistake_as_memory(),
        Series::Custom(_) | Series::External(_) => None,
    };
    mistake.map_or(Ok(amount.nanos()), Err)
}

/// A number with one point or comma: what stands before it, the mark, the digits after, and the rest.
fn parts(cell: &str) -> Option<(&str, char, &str, &str)> {
    let (whole, mark, rest) = match (cell.split_once(','), cell.split_once('.')) {
        (Some((whole, rest)), None) => (whole, ',', rest),
        (None, Some((whole, rest))) => (whole, '.', rest),
        _ => return None,
    };
    let (fraction, unit) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    Some((whole, mark, fraction, unit))
}

/// Whether the mark between these could be one of thousands.
fn could_be_thousands(whole: &str, fraction: &str) -> bool {
    (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3
}

/// The mark that the file's unambiguous numbers use, or else the one that goes with its delimiter.
/// `None` if they use both, or if they and the delimiter disagree on the comma.
fn decimal_mark(cells: impl Iterator<Item = String>, delimiter: u8) -> Option<char> {
    let marks = cells.filter_map(|cell| {
        let (whole, mark, fraction, _) = parts(&cell)?;
        (whole.parse::<u64>().is_ok() && !could_be_thousands(whole, fraction)).then_some(mark)
    });
    match Vec::from_iter(BTreeSet::from_iter(marks))[..] {
        [] if delimiter == b';' => Some(','),
        [] => Some('.'),
        [','] if delimiter != b';' => None,
        [only] => Some(only),
        _ => None,
    }
}

/// With a point for a decimal comma, and without the digits below a billionth.
fn decimal(cell: &str, decimal_mark: Option<char>) -> Result<String, String> {
    let Some((whole, mark, fraction, unit)) = parts(cell) else {
        return if cell.is_empty() { Err("the value is missing".into()) } else { Ok(cell.into()) };
    };
    if could_be_thousands(whole, fraction) && decimal_mark != Some(mark) {
        let name = if mark == ',' { "comma" } else { "point" };
        let (cell, unit) = (cell.escape_debug(), unit.escape_debug());
        return Err(format!(
            "the {name} in `{cell}` could be a decimal one or not: write `{whole}{fraction}{unit}` or `{whole}.{fraction}0{unit}`"
        ));
    }
    Ok(format!("{whole}.{}{unit}", &fraction[..fraction.len().min(9)]))
}

/// In nanoseconds from any origin.
fn time(cell: &str, is_in_seconds: bool) -> Result<i128, String> {
    let civil = || {
        cell.parse::<jiff::civil::DateTime>()?
            .to_zoned_datetime(jiff::tz::TimeZone::UTC)
            .map(|it| it.timestamp())
    };
    match crate::base::units::parse_decimal(cell, 9).and_then(|nanos| i128::try_from(nanos).ok()) {
        Some(nanos) if is_in_seconds || nanos == 0 => Ok(nanos),
        Some(_) => {
            Err(format!("`{cell}` has no unit: write `{cell}s`, or call the column `seconds`"))
        }
        None => match cell.parse::<jiff::Timestamp>().or_else(|_| civil()) {
            Ok(moment) => Ok(moment.as_nanosecond()),
            Err(error) if cell.get(4..5) == Some("-") => Err(format!("this is no date: {error}")),
            Err(_) => cell
                .parse()
                .map(|Exact(time)| time.as_nanos().cast_signed())
                .map_err(|error: crate::base::ParseError| error.0),
        },
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CLEAN: &str = "time,cpu,custom.rps\n0s,250m,10\n1m30s,1.5,40\n";

    fn parse(text: &str) -> Result<Trace, String> {
        Trace::parse(text.as_bytes(), None)
            .map_err(|problems| problems.iter().map(|it| format!("{it}\n")).collect())
    }

    #[test]
    fn amounts_move_evenly_between_rows() {
        let at = |seconds| {
            Vec::from_iter(
                parse(CLEAN)
                    .unwrap()
                    .levels_at(Duration::from_secs(seconds))
                    .into_values()
                    .map(|it| it / 1_000_000),
            )
        };
        assert_eq!([at(0), at(45), at(90)], [[250, 10_000], [875, 25_000], [1500, 40_000]]);
    }

    #[test]
    fn traces_as_people_save_them_agree() {
        for text in [
            "\u{feff}Load, last Friday\r\n\r\nSeconds;CPU;custom.rps;\r\n0;0,25;10;\r\n;;;\r\n90;1,5;40;",
            "\"Time\",\"cpu\",\"custom.rps\"\n2026-01-01 10:00:00,\"0,25\",10\n# noon\n2026-01-01 10:01:30,1.5000000000001,40",
            "cpu,time,custom.rps\n2.5E-01,0s,1e1\n1.5,90s,40",
            "seconds\tcpu\tcustom.rps\n1767261600\t0.25\t10\n1767261690\t1500m\t40",
        ] {
            assert_eq!(parse(text), parse(CLEAN), "{text}");
            let marked = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
            let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
            assert_eq!(Trace::parse(&utf16, None).ok(), parse(CLEAN).ok(), "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_cell() {
        for (text, complaint) in [
            ("time,cpu\n0,1\n30,2", "line 3, column 1: `30` has no unit"),
            ("time,cpu\n9s,1\n8s,2", "line 3, column 1: times must not fall"),
            ("time,cpu\n0s,1,5", "line 2, column 3: this cell has no column"),
            ("time,cpu\n0s,\"1,500\"", "line 2, column 2: the comma in `1,500`"),
            ("time,cpu,memory\n0s,1", "line 2, column 3: the value is missing"),
            ("time,cpus\n0s,1", "line 1, column 2: unknown column `cpus`"),
            ("0s,1", "no row names the columns"),
            ("time,cpu", "the trace has no amount"),
        ] {
            assert!(parse(text).unwrap_err().starts_with(complaint), "{:?}", parse(text));
        }
    }

    #[test]
    fn mistakes_are_reported_together() {
        let found = parse("time,cpu\n0s,x\n1s,1\n2,1").unwrap_err();
        assert_eq!(Vec::from_iter(found.lines().map(|it| &it[..6])), ["line 2", "line 4"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_damaged_trace_is_refused_or_can_be_played(text in crate::tests::parsers::damaged(vec![
            CLEAN,
            "Load\nseconds;cpu\n0;0,25\n;\n90;1,5",
            "time,cpu\n2026-01-01 10:00:00,\"0,25\"\n2026-01-01T10:01:30Z,1",
        ])) {
            if let Ok(trace) = parse(&text) {
                prop_assert_eq!(trace.levels_at(trace.length() / 2).len(), trace.columns.len());
            }
        }
    }
}
