//! From arguments to scenarios, or to messages that point at each mistake.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use kubegale::{
    builtin,
    scenario::{Extension, Invalid, Position, Scenario},
};
use kubegale_model::base::names::NO_STAGES;

use crate::{
    outcome::{Failure, Status},
    output::plain,
};

/// Enough to see that a file is over the limit, and no more.
const MOST_BYTES: u64 = kubegale_model::base::yaml::LARGEST_FILE as u64 + 1;

/// Parameters and programs to use in place of a scenario's own.
#[derive(Default)]
pub(crate) struct Replacements<'a> {
    pub(crate) params: &'a [(String, String)],
    pub(crate) autoscaler: Option<&'a Path>,
    /// By the process's name.
    pub(crate) processes: &'a [(String, PathBuf)],
}

/// Loads all of `sources`, so that the mistakes of each are reported together.
pub(crate) fn all<'a>(
    sources: impl IntoIterator<Item = &'a Path>,
    replacements: &Replacements<'_>,
) -> Result<Vec<Scenario>, Failure> {
    let (mut scenarios, mut text) = (Vec::new(), String::new());
    for source in sources {
        match one(source, replacements) {
            Ok(scenario) => scenarios.push(scenario),
            Err(failure) => text += &failure.text,
        }
    }
    if text.is_empty() { Ok(scenarios) } else { Err(Failure { status: Status::BadInput, text }) }
}

pub(crate) fn one(source: &Path, replacements: &Replacements<'_>) -> Result<Scenario, Failure> {
    let mut scenario = read(source, replacements.params, true, Scenario::validate)?;
    for (name, program) in replacements.processes {
        if let Some(process) = scenario.processes.get_mut(name) {
            process
                .command
                .splice(..process.command.len().min(1), [program.to_string_lossy().into_owned()]);
        }
    }
    if let Some(program) = replacements.autoscaler {
        // Paths in a scenario are relative to its file, and this one is not.
        let program = std::path::absolute(program)
            .map_err(|error| Failure::bad_input(format!("--autoscaler: {error}")))?;
        scenario = scenario.with_autoscaler(&program.to_string_lossy());
    }
    kubegale::validated(&scenario).map_err(|error| {
        let (file, message) = (format!("{}:", source.display()), error.to_string());
        Failure::bad_input(if message.starts_with(&file) {
            message
        } else {
            format!("{file} {message}")
        })
    })
}

/// For a cluster that is only kept up, whose scenario need not expect anything.
pub(crate) fn unjudged(source: &Path, params: &[(String, String)]) -> Result<Scenario, Failure> {
    read(source, params, true, |it| it.validate_so_far(&|_, _| Vec::new()))
}

/// A built-in name wins over a file of that name, which `./NAME` still reaches.
fn is_built_in(source: &Path) -> bool {
    let name = source.to_string_lossy();
    builtin::scenarios().any(|builtin| builtin == name)
        || (!name.contains(['/', '.']) && !source.exists())
}

/// `may_extend` is false for a file that another extends, so that no two extend each other.
fn read(
    source: &Path,
    params: &[(String, String)],
    may_extend: bool,
    validate: fn(&Scenario) -> Result<(), Invalid>,
) -> Result<Scenario, Failure> {
    let (name, folder, mut contents) =
        (source.to_string_lossy(), source.parent().unwrap_or(Path::new("")), Vec::new());
    if is_built_in(source) {
        contents.extend(builtin::source(&name)?.as_bytes());
    } else {
        let read = File::open(source).and_then(|it| it.take(MOST_BYTES).read_to_end(&mut contents));
        read.map_err(|error| Failure::bad_input(format!("{name}: {error}")))?;
    }
    let refuse =
        |invalid| Failure { status: Status::BadInput, text: render(&plain(&name), &invalid) };
    let Some(extension) = Extension::from_yaml(&contents).transpose().map_err(refuse)? else {
        let scenario = Scenario::unvalidated(&contents, params.to_vec()).map_err(|invalid| {
            let text = String::from_utf8_lossy(&contents);
            match text.contains("kwok.x-k8s.io/v1") && text.contains("kind: Stage") {
                true => Failure::bad_input(format!("{name}: {NO_STAGES}")),
                false => refuse(invalid),
            }
        })?;
        validate(&scenario).map_err(refuse)?;
        return Ok(scenario.read_from(&name).relative_to(folder));
    };
    if !may_extend {
        return Err(Failure::bad_input(format!(
            "{name}: a file that has `extends` cannot be extended"
        )));
    }
    let base = &extension.extends;
    let base = if is_built_in(base) { base.clone() } else { folder.join(base) };
    if let Some((key, _)) = extension
        .set
        .iter()
        .find(|it| it.1.is_none() && params.iter().all(|given| given.0 != *it.0))
    {
        return Err(Failure::bad_input(format!(
            "{name}: `{key}` is a credential, and was not saved: give it with `--set {key}=VALUE`"
        )));
    }
    let saved = extension.set.iter().filter_map(|(key, text)| Some((key.clone(), text.clone()?)));
    let params = Vec::from_iter(saved.chain(params.iter().cloned()));
    let base = read(&base, &params, false, validate).map_err(|failure| Failure {
        text: format!(
            "{}\nThat file is extended by {}, with its `set`.\n",
            failure.text.trim_end(),
            plain(&name)
        ),
        ..failure
    })?;
    Ok(extension.apply_to(base))
}

fn render(file: &str, invalid: &Invalid) -> String {
    let mut rendered = String::new();
    for problem in invalid.problems() {
        let message = plain(&problem.message);
        rendered += &match (problem.position, invalid.text()) {
            (Some(position), Some(text)) if invalid.may_quote_line(problem) => {
                let snippet = Snippet::source(text)
                    .path(file)
                    .annotation(AnnotationKind::Primary.span(word_at(text, position)));
                Renderer::styled().render(&[Level::ERROR.primary_title(message).element(snippet)])
                    + "\n"
            }
            (Some(Position { line, column, .. }), _) => {
                Failure::bad_input(format!("{file}:{line}:{column}: {message}")).text
            }
            (None, _) => Failure::bad_input(format!("{file}: {message}")).text,
        };
    }
    rendered
}

/// The bytes of the key or value that begins at `position`.
fn word_at(text: &str, position: Position) -> std::ops::Range<usize> {
    let line_start: usize = text.split_inclusive('\n').take(position.line - 1).map(str::len).sum();
    let before = text[line_start..].chars().take(position.column.saturating_sub(1));
    let start = line_start + before.map(char::len_utf8).sum::<usize>();
    let word = text[start..].split([':', ',', '}', ']', '#', '\n']).next().unwrap_or_default();
    start..start + word.trim_end().len()
}
