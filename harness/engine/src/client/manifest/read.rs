//! Reads a step's manifests, and refuses what is no Kubernetes object.

use kubegale_model::{
    base::{
        names::NO_STAGES,
        yaml::{Origin, Size},
    },
    plan::Place,
    scenario::{Apply, Scenario, Scope, Template},
};
use serde_json::Value;

use super::{
    Bundle, GENERATE_NAME, Manifest, Source, Wave,
    files::{Document, ParsedFile, find_files, flatten_lists},
    template_hint,
};
use crate::{
    error::{Error, Result},
    os::user_file,
};

/// For all the files of one step together.
const MAX_SIZE: Size = Size { value_count: 10_000_000, text_bytes: 256 << 20 };
/// For one step, with each copy counted.
const MAX_OBJECTS: u64 = 2_000_000;

/// What surrounds the step that names the manifests.
pub(crate) struct Setting<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) round: Option<u32>,
    pub(crate) seed: u64,
    /// Where the step's keys stand in the scenario's file.
    pub(crate) origin: Option<Origin>,
}

impl<'a> Setting<'a> {
    pub(crate) fn of(place: &Place, scenario: &'a Scenario, seed_of_run: u64) -> Self {
        Self {
            scenario,
            round: place.round(),
            seed: place.seed(seed_of_run),
            origin: scenario.origin_of(&place.keys),
        }
    }

    pub(crate) fn outside_a_phase(scenario: &'a Scenario) -> Self {
        Self { scenario, round: None, seed: 0, origin: None }
    }
}

struct Reader<'b> {
    bundle: &'b mut Bundle,
    first_copy: Scope,
    /// Whether the objects that are read now may have expressions.
    expands: bool,
}

impl Bundle {
    /// The objects of a step, in the order of their files.
    pub(crate) fn read(apply: &Apply, setting: Setting<'_>) -> Result<Self> {
        Self::read_documents(apply, setting, |_| true)
    }

    /// Leaves out each object of a file that has no expression to expand, unless it is of one of
    /// `kinds`. Such an object is the same in every round, so validation need copy it only once.
    pub(crate) fn read_varying(
        apply: &Apply,
        setting: Setting<'_>,
        kinds: &[&str],
    ) -> Result<Self> {
        Self::read_documents(apply, setting, |Document { manifest, has_expressions }| {
            // What a snapshot keeps of one object depends on the others.
            apply.snapshot
                || (*has_expressions && apply.values.is_some())
                || kinds.contains(&manifest.kind())
        })
    }

    fn read_documents(
        apply: &Apply,
        setting: Setting<'_>,
        is_included: impl Fn(&Document) -> bool,
    ) -> Result<Self> {
        let Setting { scenario, round, seed, origin } = setting;
        let step = origin.clone().map_or_else(|| Source::Named("the step".into()), Source::Text);
        let mut bundle =
            Self::empty(apply, Template::new(apply, &scenario.params, round, seed), step);
        let mut reader = Reader {
            first_copy: bundle.scope_of(0)?,
            bundle: &mut bundle,
            expands: apply.values.is_some(),
        };
        let (mut problems, mut files, mut size) = (Vec::new(), Vec::new(), Size::default());
        for given in &apply.files {
            let path = scenario.folder().join(given);
            let refusal = |cause: &str| Error::bad_input(format!("{}: {cause}", path.display()));
            let found =
                find_files(&path).map_err(|cause| files.push(Err(refusal(&cause.to_string()))));
            let Ok(found) = found else { continue };
            let mut is_empty = true;
            for file in found.iter().map(|path| ParsedFile::load(path)) {
                is_empty &= file.as_ref().is_ok_and(|file| file.documents.is_empty());
                size = size + file.as_ref().map_or_default(|file| file.size);
                check_total_size(size).map_err(|cause| refusal(&cause))?;
                files.push(file);
            }
            if is_empty {
                files.push(Err(refusal("it holds no object")));
            }
        }
        for file in files {
            let Ok(file) = file.map_err(|error| problems.push(error)) else { continue };
            for document in file.documents.iter().filter(|document| is_included(document)) {
                problems.extend(reader.add_manifest(document.manifest.clone()).err());
            }
        }
        reader.expands = true;
        for (index, object) in apply.objects.iter().enumerate() {
            let source = match &origin {
                Some(origin) => Source::Text(origin.below(["objects", &index.to_string()])),
                None => Source::Named(format!("object {} of the step", index + 1)),
            };
            let mut manifests = Vec::new();
            flatten_lists(object.clone(), source, &mut manifests);
            problems.extend(
                manifests.into_iter().filter_map(|manifest| reader.add_manifest(manifest).err()),
            );
        }
        if !problems.is_empty() {
            return Err(user_file::refusal(&problems));
        }
        if apply.snapshot {
            bundle.adapt_snapshot()?;
        }
        let object_count: u64 = bundle.waves().iter().map(Wave::object_count).sum();
        if object_count > MAX_OBJECTS {
            return Err(Error::bad_input(format!(
                "{}: with its copies, the step has {object_count} objects, which is more than the limit of {MAX_OBJECTS}",
                bundle.step
            )));
        }
        Ok(bundle)
    }
}

fn check_total_size(size: Size) -> Result<(), String> {
    let limit = if size.value_count > MAX_SIZE.value_count {
        format!("{} values", MAX_SIZE.value_count)
    } else if size.text_bytes > MAX_SIZE.text_bytes {
        format!("{} MiB of text", MAX_SIZE.text_bytes >> 20)
    } else {
        return Ok(());
    };
    Err(format!("together, the step's files have more than the limit of {limit}"))
}

impl Reader<'_> {
    fn add_manifest(&mut self, mut manifest: Manifest) -> Result<()> {
        // The excess has been reported, and each further object would only add to it.
        if self.first_copy.is_exhausted() {
            return Ok(());
        }
        if self.expands {
            self.expand(&mut manifest)?;
        }
        check(&manifest)?;
        remove_what_an_export_adds(&mut manifest);
        self.bundle.manifests.push(manifest);
        Ok(())
    }

    /// Expands all that is the same in each copy, and leaves the rest for when the copies are made.
    fn expand(&mut self, manifest: &mut Manifest) -> Result<()> {
        let Bundle { template, secret_inputs, manifests, .. } = &mut *self.bundle;
        secret_inputs.extend(template.secret_inputs(&manifest.object));
        let (scope, varies) = (
            self.first_copy.below(&manifests.len().to_string()),
            template.varies(&manifest.object),
        );
        if !varies || !self.bundle.is_stamped() {
            return manifest.expand(&scope);
        }
        let mut first = manifest.clone();
        first.expand(&scope)?;
        for key in ["apiVersion", "kind"] {
            if !manifest.object.is_object() || self.bundle.template.varies(&manifest.object[key]) {
                let place = manifest.source.below([key]);
                return Err(Error::bad_input(format!(
                    "{place}: `{key}` must be the same in each copy"
                )));
            }
            manifest.object[key] = first.object[key].clone();
        }
        manifest.is_template = true;
        Ok(())
    }
}

fn check(manifest: &Manifest) -> Result<()> {
    let refuse = |why: &str| Err(Error::bad_input(format!("{}: {why}", manifest.source)));
    if manifest.text("/apiVersion").starts_with("kustomize.config.k8s.io/") {
        return refuse("this is Kustomize's input: apply what `kubectl kustomize` makes of it");
    }
    if manifest.group() == "kwok.x-k8s.io" && manifest.kind() == "Stage" {
        return refuse(NO_STAGES);
    }
    for key in ["name", "namespace"] {
        if let Some(hint) = template_hint(manifest.text(&format!("/metadata/{key}")))
            && !manifest.is_template
        {
            return Err(Error::bad_input(format!(
                "{}: {hint}",
                manifest.source.below(["metadata", key])
            )));
        }
    }
    let name = if manifest.text(GENERATE_NAME).is_empty() {
        "metadata.name"
    } else {
        "metadata.generateName"
    };
    for key in ["apiVersion", "kind", name] {
        if manifest.text(&format!("/{}", key.replace('.', "/"))).is_empty() {
            return refuse(&format!(
                "this is no Kubernetes object: `{key}` is missing, or is not text"
            ));
        }
    }
    Ok(())
}

/// The API server refuses in a new object some of what `kubectl get -o yaml` adds.
pub(super) fn remove_what_an_export_adds(manifest: &mut Manifest) {
    if let Some(metadata) = manifest.object["metadata"].as_object_mut() {
        metadata
            .retain(|key, _| !["resourceVersion", "uid", "managedFields"].contains(&key.as_str()));
    }
    // An exported Deployment would claim to have a ReplicaSet already.
    let is_deployment = manifest.kind() == "Deployment";
    if let Some(Value::Object(annotations)) = manifest.object.pointer_mut("/metadata/annotations")
        && is_deployment
    {
        annotations.remove(kubegale_model::scenario::REVISION);
    }
}
