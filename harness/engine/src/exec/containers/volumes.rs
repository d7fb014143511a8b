//! Writes a pod's volumes to disk, and keeps them up to date as a kubelet does.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Component, Path, PathBuf},
};

use serde_json::Value;

use super::{
    sources::{Sources, entry},
    variables::downward,
};
use crate::{
    exec::probes::{items, text},
    os::sandbox::Mount,
};

/// The link to the folder with a volume's files. Programs watch for it to change.
const CURRENT: &str = "..data";

/// The contents and the mode of each file.
type Files = BTreeMap<PathBuf, (Vec<u8>, u32)>;

pub(super) struct Volumes {
    folder: PathBuf,
    /// By volume. One that is only an empty folder is not here.
    written: BTreeMap<String, Files>,
    versions: u32,
}

/// `None` for a volume that starts empty, as all do that hold no object of the API.
fn files_of(
    volume: &Value,
    pod: &Value,
    container: &Value,
    sources: &Sources,
) -> Result<Option<Files>, String> {
    let Some(settings) =
        ["secret", "configMap", "downwardAPI", "projected"].iter().find_map(|it| volume.get(it))
    else {
        return Ok(None);
    };
    let mut files = Files::new();
    let mut add = |path: &str, item: &Value, contents: &[u8]| {
        let mode = item["mode"].as_u64().or(settings["defaultMode"].as_u64()).unwrap_or(0o644);
        // There is no fsGroup to let a program read what only the group may.
        files.insert(path.into(), (contents.to_vec(), mode as u32 | 0o400));
    };
    for part in items(&volume["projected"]["sources"]).chain([volume]) {
        match sources.data_in(part)? {
            Some((data, reference)) if items(&reference["items"]).next().is_none() => {
                data.iter().for_each(|(key, contents)| add(key, &Value::Null, contents))
            }
            Some(found) => {
                for item in items(&found.1["items"]) {
                    entry(found, text(&item["key"]))?
                        .into_iter()
                        .for_each(|it| add(text(&item["path"]), item, it));
                }
            }
            None => {}
        }
        for item in items(&part["downwardAPI"]["items"]) {
            add(text(&item["path"]), item, downward(item, pod, container, sources).as_bytes());
        }
        if let Some(token) = part.get("serviceAccountToken") {
            add(text(&token["path"]), token, sources.tokens[text(&token["audience"])].as_bytes());
        }
    }
    Ok(Some(files))
}

impl Volumes {
    pub(super) fn in_folder(folder: &Path) -> Self {
        Self { folder: folder.join("volumes"), written: BTreeMap::new(), versions: 0 }
    }

    /// Writes each volume of `container` that has changed. The error names the first that cannot be had.
    pub(super) fn update(
        &mut self,
        pod: &Value,
        container: &Value,
        sources: &Sources,
    ) -> Result<(), String> {
        let is_mounted = |it: &&Value| {
            items(&container["volumeMounts"]).any(|mount| mount["name"] == it["name"])
        };
        let outcomes = items(&pod["spec"]["volumes"]).filter(is_mounted).map(|volume| {
            let name = text(&volume["name"]);
            let written = files_of(volume, pod, container, sources)
                .and_then(|files| self.write(name, files).map_err(|it| it.to_string()));
            written.map_err(|it| format!("MountVolume.SetUp failed for volume {name:?} : {it}"))
        });
        Vec::from_iter(outcomes).into_iter().collect()
    }

    fn write(&mut self, name: &str, files: Option<Files>) -> io::Result<()> {
        let folder = self.folder.join(name);
        fs::create_dir_all(&folder)?;
        let Some(files) = files.filter(|it| self.written.get(name) != Some(it)) else {
            return Ok(());
        };
        self.versions += 1;
        let (version, current, next) =
            (format!("..{}", self.versions), folder.join(CURRENT), folder.join("..next"));
        fs::create_dir(folder.join(&version))?;
        for (path, (contents, mode)) in &files {
            let file = folder.join(&version).join(path);
            fs::create_dir_all(file.parent().unwrap_or(&folder))?;
            fs::write(&file, contents)?;
            fs::set_permissions(&file, PermissionsExt::from_mode(*mode))?;
        }
        // One rename changes them all, so that no key is ever read with an old certificate.
        let earlier = fs::read_link(&current);
        symlink(&version, &next)?;
        fs::rename(next, &current)?;
        let known = self.written.get(name).into_iter().flat_map(Files::keys);
        for top in known.chain(files.keys()).filter_map(|it| it.iter().next()) {
            match (current.join(top).exists(), folder.join(top).is_symlink()) {
                (true, false) => symlink(Path::new(CURRENT).join(top), folder.join(top))?,
                (false, true) => fs::remove_file(folder.join(top))?,
                _ => {}
            }
        }
        self.written.insert(name.to_owned(), files);
        earlier.map_or(Ok(()), |it| fs::remove_dir_all(folder.join(it)))
    }

    /// `expand` works out a `subPathExpr`.
    pub(super) fn mounts(
        &self,
        container: &Value,
        expand: impl Fn(&str) -> String,
    ) -> Result<Vec<Mount>, String> {
        let mounts = items(&container["volumeMounts"]).map(|mount| {
            let (name, part) = (
                text(&mount["name"]),
                mount["subPathExpr"].as_str().map_or(text(&mount["subPath"]).to_owned(), &expand),
            );
            let (source, target) = (
                self.folder.join(name).join(part.trim_start_matches('/')),
                Path::new("/").join(text(&mount["mountPath"])),
            );
            if target.parent().is_none()
                || target
                    .components()
                    .chain(Path::new(&part).components())
                    .any(|it| it == Component::ParentDir)
            {
                return Err(format!("the volume {name:?} cannot be mounted at {target:?}"));
            }
            if !source.exists() {
                fs::create_dir_all(&source)
                    .map_err(|it| format!("the subPath {part:?} of the volume {name:?}: {it}"))?;
            }
            Ok(Mount {
                source,
                target,
                is_read_only: mount["readOnly"] == true || self.written.contains_key(name),
            })
        });
        mounts.collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_volume_follows_its_secret_and_keeps_nothing_old() {
        let pod =
            json!({"spec": {"volumes": [{"name": "certs", "secret": {"secretName": "tls"}}]}});
        let container = json!({"volumeMounts": [{"name": "certs", "mountPath": "/certs"}]});
        let folder = tempfile::tempdir().unwrap();
        let (mut volumes, mut sources) =
            (Volumes::in_folder(folder.path()), Sources::of(&pod, &container));
        assert!(
            volumes
                .update(&pod, &container, &sources)
                .unwrap_err()
                .ends_with(r#""certs" : secret "tls" not found"#)
        );
        for keys in [&[][..], &["a", "b"], &["b", "c"]] {
            let data = keys.iter().map(|it| (it.to_string(), keys.concat().into()));
            sources.objects.insert(("secrets", "tls".into()), Some(data.collect()));
            volumes.update(&pod, &container, &sources).unwrap();
        }
        let source = volumes.mounts(&container, str::to_owned).unwrap().remove(0).source;
        let mut names =
            Vec::from_iter(fs::read_dir(&source).unwrap().map(|it| it.unwrap().file_name()));
        names.sort();
        assert_eq!(names, ["..3", "..data", "b", "c"]);
        assert_eq!(fs::read(source.join("b")).unwrap(), b"bc");
        let escape = json!({"volumeMounts": [{"name": "certs", "mountPath": "/../oldroot/etc"}]});
        assert!(volumes.mounts(&escape, str::to_owned).is_err());
    }
}
