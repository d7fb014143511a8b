//! Where an object was written, so that the API server's refusal can name the line.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use super::{Node, as_kubectl};

struct Document {
    text: String,
    first_line: usize,
    /// Read only once something is refused.
    tree: OnceLock<Option<Node>>,
}

/// A value in a YAML document. It is no part of what a scenario means, so all origins are equal.
#[derive(Clone)]
pub struct Origin {
    file: Option<Arc<str>>,
    document: Arc<Document>,
    path: Arc<[String]>,
}

impl Origin {
    pub(crate) fn of_document(text: &str, first_line: usize) -> Self {
        let document = Document { text: text.to_owned(), first_line, tree: OnceLock::new() };
        Self { file: None, document: document.into(), path: Arc::default() }
    }

    pub fn in_file(self, file: &str) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    /// That of the value which these keys and indices lead to.
    pub fn below<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> Self {
        let path = self.path.iter().cloned().chain(keys.into_iter().map(str::to_owned));
        Self { path: path.collect(), ..self.clone() }
    }

    fn line(&self) -> usize {
        let Document { text, first_line, tree } = &*self.document;
        let read = || serde_saphyr::from_multiple_with_options(text, as_kubectl()).ok()?.pop();
        let found = tree.get_or_init(read).as_ref().and_then(|it| it.locate(&self.path));
        found.map_or(*first_line, |position| first_line + position.line - 1)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}:{}", self.line()),
            None => write!(f, "line {}", self.line()),
        }
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Origin").finish_non_exhaustive()
    }
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
