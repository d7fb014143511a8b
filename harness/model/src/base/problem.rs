use std::fmt;

use super::Redactor;

/// A place in a file. Both numbers count from 1, and columns count characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

/// One thing that is wrong with a scenario.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong, and what would be right.
    pub message: String,
    /// Where it stands in the file, if there is one.
    pub position: Option<Position>,
    /// The keys and indices that lead to it.
    pub(crate) path: Vec<String>,
    /// Whether its line holds a known secret.
    pub(crate) has_secret_in_line: bool,
}

impl Problem {
    pub(crate) fn at(position: Option<Position>, message: impl Into<String>) -> Self {
        Self { message: message.into(), position, path: Vec::new(), has_secret_in_line: false }
    }

    pub(crate) fn under(path: &[&str], message: impl Into<String>) -> Self {
        let path = path.iter().map(|&key| key.to_owned()).collect();
        Self { message: message.into(), position: None, path, has_secret_in_line: false }
    }

    /// Says which round of a `repeat` has the problem. The first round is the step as written.
    pub(crate) fn in_round(mut self, round: u32) -> Self {
        if round > 0 {
            self.message = format!("in round {round}: {}", self.message);
        }
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(Position { line, column }) => write!(f, "line {line}, column {column}: ")?,
            None if self.path.is_empty() => {}
            None => write!(f, "{}: ", self.path.join(".").escape_debug())?,
        }
        f.write_str(&self.message)
    }
}

/// Why a scenario was refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invalid {
    problems: Vec<Problem>,
    text: Option<String>,
}

impl Invalid {
    pub(crate) fn new(problems: Vec<Problem>) -> Self {
        Self { problems, text: None }
    }

    pub(crate) fn with_text(self, text: &str) -> Self {
        Self { text: Some(text.to_owned()), ..self }
    }

    pub(crate) fn redact(mut self, redactor: &Redactor) -> Self {
        let lines = Vec::from_iter(self.text.iter().flat_map(|text| text.lines()));
        for problem in &mut self.problems {
            redactor.redact_in_place(&mut problem.message);
            let line = problem.position.and_then(|at| lines.get(at.line.checked_sub(1)?));
            problem.has_secret_in_line |=
                line.is_some_and(|line| !redactor.find_secrets(line.as_bytes()).is_empty());
        }
        self
    }

    /// Every problem that was found; at least one.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The decoded file that the problems' positions refer to.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self.problems.iter().map(Problem::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Invalid {}

impl std::error::Error for Problem {}
