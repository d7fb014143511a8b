//! Finds and parses manifest files. Each is parsed once for as long as its contents stay the same.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use kubegale_model::{
    base::yaml::{self, Size},
    scenario::has_expressions,
};
use serde_json::Value;

use super::{Manifest, Source};
use crate::{
    error::{Error, Result},
    os::user_file,
};

const MAX_DIRECTORY_DEPTH: usize = 20;
/// Symbolic links can make a tree that is exponentially larger than what is on the disk.
const MAX_DIRECTORY_ENTRIES: usize = 200_000;

/// Shared by the whole process, because validation, each run of a search and each round of a loop
/// all read the same files.
static CACHE: Mutex<Cache> = Mutex::new(Cache::new(yaml::LARGEST_MANIFEST));

/// One object of a file, before its expressions are expanded.
pub(super) struct Document {
    pub(super) manifest: Manifest,
    pub(super) has_expressions: bool,
}

pub(super) struct ParsedFile {
    pub(super) documents: Vec<Document>,
    pub(super) size: Size,
}

impl ParsedFile {
    /// The file is read each time, since a `run` step may have rewritten it.
    pub(super) fn load(path: &Path) -> Result<Arc<Self>> {
        let contents = user_file::read(path, yaml::LARGEST_MANIFEST, |bytes| Ok(bytes.to_vec()))?;
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        cache.get_or_parse(path, contents).map_err(Error::bad_input)
    }

    fn parse(path: &Path, contents: &[u8]) -> Result<Self, String> {
        let name = path.display().to_string();
        let mut manifests = Vec::new();
        for (origin, object) in
            yaml::manifest(contents).map_err(|cause| format!("{name}: {cause}"))?
        {
            flatten_lists(object, Source::Text(origin.in_file(&name)), &mut manifests);
        }
        let size = manifests.iter().map(|manifest| Size::from_value(&manifest.object)).sum();
        let documents = manifests.into_iter().map(|manifest| Document {
            has_expressions: has_expressions(&manifest.object),
            manifest,
        });
        Ok(Self { documents: documents.collect(), size })
    }
}

/// Adds `object` to `manifests`, or its items if it is a list. An empty document adds nothing.
pub(super) fn flatten_lists(object: Value, source: Source, manifests: &mut Vec<Manifest>) {
    let mut manifest = Manifest::new(object, source);
    if manifest.kind().ends_with("List")
        && let Some(items) = manifest.object.get_mut("items")
    {
        let items = items.as_array_mut().map(std::mem::take).unwrap_or_default();
        for (index, item) in items.into_iter().enumerate() {
            flatten_lists(item, manifest.source.below(["items", &index.to_string()]), manifests);
        }
    } else if !manifest.object.is_null() {
        manifests.push(manifest);
    }
}

struct Cache {
    entries: BTreeMap<PathBuf, CacheEntry>,
    /// The total length of the files that were parsed since it was last emptied.
    used_bytes: usize,
    max_bytes: usize,
}

struct CacheEntry {
    contents: Vec<u8>,
    parsed: Result<Arc<ParsedFile>, String>,
}

impl Cache {
    const fn new(max_bytes: usize) -> Self {
        Self { entries: BTreeMap::new(), used_bytes: 0, max_bytes }
    }

    fn get_or_parse(&mut self, path: &Path, contents: Vec<u8>) -> Result<Arc<ParsedFile>, String> {
        if let Some(entry) = self.entries.get(path).filter(|entry| entry.contents == contents) {
            return entry.parsed.clone();
        }
        if self.used_bytes + contents.len() > self.max_bytes {
            *self = Self::new(self.max_bytes);
        }
        let parsed = ParsedFile::parse(path, &contents).map(Arc::new);
        // Aliases can expand a short file.
        let expanded_bytes =
            parsed.as_ref().map_or(0, |file| file.size.text_bytes + file.size.value_count);
        self.used_bytes += contents.len().max(expanded_bytes);
        self.entries.insert(path.to_owned(), CacheEntry { contents, parsed: parsed.clone() });
        parsed
    }
}

/// `path` itself if it is a file, or else the manifests below it, sorted by name.
pub(super) fn find_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    walk_directory(path, 0, &mut 0, &mut files)?;
    Ok(files)
}

fn walk_directory(
    path: &Path,
    depth: usize,
    entry_count: &mut usize,
    files: &mut Vec<PathBuf>,
) -> io::Result<()> {
    let is_manifest = path.extension().is_some_and(|extension| {
        ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    });
    if !path.is_dir() {
        files.extend((depth == 0 || is_manifest).then(|| path.to_owned()));
        return Ok(());
    }
    if depth > MAX_DIRECTORY_DEPTH {
        return Err(io::Error::other("its folders nest too deep, or link in a circle"));
    }
    let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    *entry_count += entries.len();
    if *entry_count > MAX_DIRECTORY_ENTRIES {
        return Err(io::Error::other(format!(
            "it has more than the limit of {MAX_DIRECTORY_ENTRIES} files and directories"
        )));
    }
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    entries
        .iter()
        .try_for_each(|entry| walk_directory(&entry.path(), depth + 1, entry_count, files))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_text(cache: &mut Cache, path: &str, text: &str) -> Arc<ParsedFile> {
        cache.get_or_parse(Path::new(path), text.into()).unwrap()
    }

    #[test]
    fn a_file_is_parsed_again_only_if_its_contents_changed() {
        let mut cache = Cache::new(1000);
        let first = load_text(&mut cache, "a.yaml", "kind: A");
        load_text(&mut cache, "other.yaml", "kind: C");
        assert!(Arc::ptr_eq(&first, &load_text(&mut cache, "a.yaml", "kind: A")));
        assert_eq!(load_text(&mut cache, "a.yaml", "kind: B").documents[0].manifest.kind(), "B");
    }

    #[test]
    fn the_cache_is_emptied_when_it_is_full() {
        let mut cache = Cache::new(10);
        let first = load_text(&mut cache, "a.yaml", "kind: A");
        load_text(&mut cache, "b.yaml", "kind: B");
        assert_eq!(Arc::strong_count(&first), 1);
    }
}
