//! Appends to the summary of a GitHub Actions step. The runner discards one that is over 1 MiB.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    path::Path,
};

const MAX_FILE_BYTES: usize = (1 << 20) - 1;
/// The last 32 KiB take only headings, so that a long section does not hide the verdicts after it.
const MAX_BODY_END: usize = MAX_FILE_BYTES - (32 << 10);
const FULL_NOTICE: &str = "\n**kubegale omitted all further results**, because GitHub limits a \
                           step summary to 1 MiB. They are in the step's log.\n\n";

/// Returns how many lines of `section` were omitted. Its first line is its heading.
pub(crate) fn append_section(path: &Path, section: &str) -> io::Result<usize> {
    let mut file = File::options().create(true).read(true).append(true).open(path)?;
    // Another kubegale of the same step may be appending. Not every file can be locked.
    _ = file.lock();
    let used_bytes = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    let (text, omitted_count) = truncate_section(section, used_bytes);
    if text != FULL_NOTICE || !ends_with_full_notice(&file, used_bytes) {
        file.write_all(text.as_bytes())?;
    }
    Ok(omitted_count)
}

fn ends_with_full_notice(file: &File, length: usize) -> bool {
    let mut end = [0; FULL_NOTICE.len()];
    let offset = length.saturating_sub(end.len()) as u64;
    file.read_exact_at(&mut end, offset).is_ok() && end == FULL_NOTICE.as_bytes()
}

/// What to append to a file of `used_bytes`, and how many lines of `section` that omits.
fn truncate_section(section: &str, used_bytes: usize) -> (String, usize) {
    let body_capacity = MAX_BODY_END.saturating_sub(used_bytes);
    if section.len() < body_capacity {
        return (format!("{section}\n"), 0);
    }
    // Whole lines keep each escape and each row of a table intact.
    let heading_end = section.find('\n').map_or(section.len(), |index| index + 1);
    let fitting = &section[..section.floor_char_boundary(body_capacity)];
    let (kept, omitted) =
        section.split_at(fitting.rfind('\n').map_or(heading_end, |index| index + 1));
    let omitted_count = omitted.lines().count();
    let truncated = format!(
        "{kept}\n*Truncated: kubegale omitted the last {omitted_count} lines of this section, \
         because GitHub limits a step summary to 1 MiB. See the step's log and the reports.*\n\n"
    );
    let capacity = MAX_FILE_BYTES.saturating_sub(used_bytes);
    if truncated.len() + FULL_NOTICE.len() <= capacity {
        return (truncated, omitted_count);
    }
    let notice = if FULL_NOTICE.len() <= capacity { FULL_NOTICE } else { "" };
    (notice.to_owned(), section.lines().count())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Appends `sections` to a file that starts with `earlier`, and returns what was added.
    fn append_all(earlier: &str, sections: &[String]) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, earlier).unwrap();
        for section in sections {
            append_section(file.path(), section).unwrap();
        }
        let contents = fs::read_to_string(&file).unwrap();
        assert!(contents.len() < 1 << 20, "{} bytes", contents.len());
        contents.strip_prefix(earlier).unwrap().to_owned()
    }

    fn build_section(name: &str, row_count: usize) -> String {
        format!("## {name}: ✗ fail\n{}", "| ✓ | é |\n".repeat(row_count))
    }

    #[test]
    fn a_long_section_is_truncated_at_a_line_and_later_verdicts_still_show() {
        let added = append_all("earlier\n", &[build_section("a", 200_000), build_section("b", 9)]);
        let kept_count = added.matches("| ✓ | é |\n").count();
        assert!(kept_count > 70_000, "{kept_count}");
        let notice =
            format!("|\n\n*Truncated: kubegale omitted the last {} lines", 200_000 - kept_count);
        assert!(added.contains(&notice));
        assert!(added.contains("## b: ✗ fail\n\n*Truncated: kubegale omitted the last 9 lines"));
    }

    #[test]
    fn a_full_summary_says_so_once() {
        let added = append_all(&"x".repeat(1_040_000), &vec![build_section("a", 9); 100]);
        assert!(added.starts_with("## a: ✗ fail\n") && added.ends_with(FULL_NOTICE));
        assert_eq!(added.matches(FULL_NOTICE).count(), 1);
    }

    #[test]
    fn nothing_is_added_if_other_commands_left_no_room() {
        assert_eq!(append_all(&"x".repeat(MAX_FILE_BYTES - 10), &[build_section("a", 1)]), "");
    }
}
