//! Puts a step's objects in order, and stamps out each copy only when it is needed.

use std::{
    collections::BTreeSet,
    sync::{
        LazyLock, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use kubegale_model::scenario::{Apply, Scope, Template};
use serde_json::{Value, json};

use super::{GENERATE_NAME, Manifest, Source, snapshot::Changes};
use crate::{
    client::is_built_in,
    error::{Error, Result},
};

const NUMBER: &str = "$COPY";

/// The objects of one step, before they are copied.
pub(crate) struct Bundle {
    pub(crate) manifests: Vec<Manifest>,
    /// The parameters and values that flow into Secrets.
    pub(crate) secret_inputs: BTreeSet<String>,
    /// What was done to the objects of a snapshot.
    pub(crate) changes: Changes,
    pub(super) template: Template,
    /// Whether its pods go to the run's own nodes.
    pub(super) is_steered: bool,
    pub(super) step: Source,
    pub(super) namespace: String,
    copies: Option<u32>,
    namespaces: Option<u32>,
    /// The first of the numbers that its generated names are made from.
    first_name: OnceLock<usize>,
}

/// Units that may be written side by side. The objects of one unit are written in order.
pub(crate) struct Wave<'b> {
    pub(super) bundle: &'b Bundle,
    /// The indices of its manifests.
    members: Vec<usize>,
    /// If set, each unit is a copy of all the members. If not, each member is a unit.
    is_copied: bool,
}

/// What others depend on comes first, and what could refuse others last.
fn rank(manifest: &Manifest) -> u8 {
    match manifest.kind() {
        "Namespace" => 0,
        "CustomResourceDefinition" => 1,
        _ if manifest.is_early => 2,
        _ if manifest.is_late => 9,
        _ if !is_built_in(manifest.group()) => 7,
        "RoleBinding" | "ClusterRoleBinding" | "PersistentVolumeClaim" | "Secret" => 4,
        "Pod"
        | "ReplicaSet"
        | "ReplicationController"
        | "Deployment"
        | "StatefulSet"
        | "DaemonSet"
        | "Job"
        | "CronJob" => 5,
        "HorizontalPodAutoscaler" | "PodDisruptionBudget" => 6,
        "APIService" | "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => 8,
        _ => 3,
    }
}

impl Bundle {
    pub(super) fn empty(apply: &Apply, template: Template, step: Source) -> Self {
        Self {
            manifests: Vec::new(),
            secret_inputs: BTreeSet::new(),
            changes: Changes::default(),
            template,
            is_steered: true,
            step,
            namespace: apply.namespace.clone().unwrap_or_else(|| "default".into()),
            copies: apply.copies.or(apply.namespaces),
            namespaces: apply.namespaces,
            first_name: OnceLock::new(),
        }
    }

    /// Objects that are written as they are.
    pub(crate) fn of(manifests: impl IntoIterator<Item = Manifest>) -> Self {
        let empty =
            Self::empty(&Apply::default(), Template::default(), Source::Named("kubegale".into()));
        Self { manifests: manifests.into_iter().collect(), is_steered: false, ..empty }
    }

    pub(crate) fn steered(self) -> Self {
        Self { is_steered: true, ..self }
    }

    pub(super) fn is_stamped(&self) -> bool {
        self.copies.is_some()
    }

    pub(super) fn scope_of(&self, copy: u32) -> Result<Scope> {
        self.template.scope_of(copy).map_err(|(path, message)| {
            let place =
                self.step.below(["values"].into_iter().chain(path.iter().map(String::as_str)));
            Error::bad_input(format!("{place}: in copy {copy}: {message}"))
        })
    }

    /// Each wave is to be written before the next.
    pub(crate) fn waves(&self) -> Vec<Wave<'_>> {
        let mut order = Vec::from_iter(0..self.manifests.len());
        order.sort_by_key(|&index| rank(&self.manifests[index]));
        let (once, copied): (Vec<_>, Vec<_>) = order.into_iter().partition(|&index| {
            let manifest = &self.manifests[index];
            !self.is_stamped() || (manifest.is_groundwork() && !self.has_own_names(manifest))
        });
        let by_rank = once.chunk_by(|&a, &b| rank(&self.manifests[a]) == rank(&self.manifests[b]));
        let mut waves = Vec::from_iter(by_rank.map(|same| Wave {
            bundle: self,
            members: same.to_vec(),
            is_copied: false,
        }));
        if !copied.is_empty() {
            waves.push(Wave { bundle: self, members: copied, is_copied: true });
        }
        waves
    }

    fn differs_by_copy(&self, manifest: &Manifest, text: &str) -> bool {
        text.contains(NUMBER) || (manifest.is_template && self.template.varies(&text.into()))
    }

    /// Whether each copy gets a name of its own without our help.
    fn has_own_names(&self, manifest: &Manifest) -> bool {
        manifest.name().is_empty() || self.differs_by_copy(manifest, manifest.name())
    }

    /// Does what the API server does for `generateName`. We do it ourselves, so that the object
    /// can be followed from before its request, and no two names collide.
    fn generate_name(&self, prefix: &str, member: usize, copy: u32) -> String {
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        const LONGEST_PREFIX: usize = 58;
        static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| fastrand::usize(..1 << 30).into());
        let needed = self.manifests.len() * self.copies.unwrap_or(1) as usize;
        let first = self.first_name.get_or_init(|| NEXT.fetch_add(needed, Ordering::Relaxed));
        let number = first + copy as usize * self.manifests.len() + member;
        let suffix = (0..5)
            .map(|place| char::from(LETTERS[number / LETTERS.len().pow(place) % LETTERS.len()]));
        prefix.chars().take(LONGEST_PREFIX).chain(suffix).collect()
    }

    /// Finishes `object`, which is the manifest `member` or a part of it. It gets a namespace,
    /// which is dropped again if its kind turns out to have none.
    fn stamp(
        &self,
        member: usize,
        mut object: Value,
        copy: Option<u32>,
        scope: Option<&Scope>,
    ) -> Result<Manifest> {
        let original = &self.manifests[member];
        let has_own_namespaces = self
            .differs_by_copy(original, original.text("/metadata/namespace"))
            || (original.text("/metadata/namespace").is_empty() && self.namespace.contains(NUMBER));
        if original.text("/metadata/namespace").is_empty() {
            object["metadata"]["namespace"] = json!(self.namespace);
        }
        if let Some(number) = copy {
            fill_in(&mut object, &number.to_string());
        }
        let Manifest { is_early, has_webhook, .. } = *original;
        let mut manifest = Manifest {
            is_early,
            has_webhook,
            is_repeat: copy > Some(0),
            ..Manifest::new(object, original.source.clone())
        };
        if let Some(scope) = scope.filter(|_| original.is_template) {
            manifest
                .expand(&scope.below(&member.to_string()))
                .map_err(|it| Error::bad_input(format!("{it}, in copy {}", copy.unwrap_or(0))))?;
            if let Some(key) = ["name", "namespace"].into_iter().find(|&key| {
                !matches!(manifest.object["metadata"][key], Value::String(_) | Value::Null)
            }) {
                let place = manifest.source.below(["metadata", key]);
                return Err(Error::bad_input(format!(
                    "{place}: a {key} is text: begin it with a letter, or add `| string`"
                )));
            }
        }
        if manifest.name().is_empty() {
            manifest.object["metadata"]["name"] =
                self.generate_name(manifest.text(GENERATE_NAME), member, copy.unwrap_or(0)).into();
        }
        let Some(number) = copy else { return Ok(manifest) };
        // A copy with a namespace to itself keeps its names, and so its references.
        let is_alone = has_own_namespaces || self.namespaces.or(Some(1)) == self.copies;
        if !is_alone && !self.has_own_names(original) {
            manifest.object["metadata"]["name"] = json!(format!("{}-{number}", manifest.name()));
        }
        if let Some(count) = self.namespaces.filter(|_| !has_own_namespaces) {
            manifest.object["metadata"]["namespace"] =
                json!(format!("{}-{}", manifest.text("/metadata/namespace"), number % count));
        }
        Ok(manifest)
    }
}

impl Wave<'_> {
    pub(crate) fn units(&self) -> usize {
        if self.is_copied { self.bundle.copies.unwrap_or(1) as usize } else { self.members.len() }
    }

    pub(super) fn object_count(&self) -> u64 {
        let objects_per_unit = if self.is_copied { self.members.len() } else { 1 };
        self.units() as u64 * objects_per_unit as u64
    }

    pub(crate) fn has_templates(&self) -> bool {
        self.members.iter().any(|&it| self.bundle.manifests[it].is_template)
    }

    /// The objects of one unit.
    pub(crate) fn unit(&self, index: usize) -> Result<Vec<Manifest>> {
        self.stamp(index, |manifest| manifest.object.clone())
    }

    /// The same with only their kinds and names, which costs far less.
    pub(crate) fn headers(&self, index: usize) -> Result<Vec<Manifest>> {
        self.stamp(index, |Manifest { object, .. }| {
            let [name, prefix, namespace] = ["name", "generateName", "namespace"].map(|key| &object["metadata"][key]);
            let metadata = json!({"name": name, "generateName": prefix, "namespace": namespace});
            json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata})
        })
    }

    fn stamp(&self, index: usize, part: impl Fn(&Manifest) -> Value) -> Result<Vec<Manifest>> {
        let Bundle { manifests, .. } = self.bundle;
        let (members, copy) = if self.is_copied {
            (&self.members[..], Some(index as u32))
        } else {
            (&self.members[index..=index], None)
        };
        let has_templates = members.iter().any(|&it| manifests[it].is_template);
        let scope = has_templates.then(|| self.bundle.scope_of(copy.unwrap_or(0))).transpose()?;
        members
            .iter()
            .map(|&it| self.bundle.stamp(it, part(&manifests[it]), copy, scope.as_ref()))
            .collect()
    }

    /// The storage classes that its claims ask for.
    pub(super) fn storage_classes(&self) -> Result<BTreeSet<String>> {
        let named = Vec::from_iter(
            self.members.iter().flat_map(|&it| self.bundle.manifests[it].storage_classes()),
        );
        if named.iter().all(|it| !it.contains('$')) {
            return Ok(named.into_iter().map(str::to_owned).collect());
        }
        let mut classes = BTreeSet::new();
        for index in 0..self.units() {
            classes.extend(
                self.unit(index)?.iter().flat_map(Manifest::storage_classes).map(str::to_owned),
            );
        }
        Ok(classes)
    }
}

fn fill_in(value: &mut Value, number: &str) {
    match value {
        Value::String(text) if text.contains(NUMBER) => *text = text.replace(NUMBER, number),
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, number)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill_in(field, number)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use kubegale_model::scenario::Scenario;

    use super::*;
    use crate::client::manifest::Setting;

    fn stamped(apply: &Apply) -> Vec<Manifest> {
        let scenario = Scenario::new("t").param("app", "shop");
        let bundle = Bundle::read(apply, Setting::outside_a_phase(&scenario)).unwrap();
        let mut all = Vec::new();
        for wave in bundle.waves() {
            for index in 0..wave.units() {
                let (unit, headers) = (wave.unit(index).unwrap(), wave.headers(index).unwrap());
                assert!(
                    unit.iter().map(Manifest::workload).eq(headers.iter().map(Manifest::workload))
                );
                all.extend(unit);
            }
        }
        all
    }

    fn names(mut apply: Apply, objects: &[(&str, &str)]) -> Vec<String> {
        apply.objects.extend(objects.iter().map(
            |(kind, name)| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}),
        ));
        let all = stamped(&apply.namespace("x"));
        all.iter().map(|it| format!("{}/{}", it.text("/metadata/namespace"), it.name())).collect()
    }

    #[test]
    fn copies_get_distinct_names_only_where_they_must() {
        let names =
            |apply| names(apply, &[("Pod", "p"), ("ConfigMap", "c$COPY"), ("Namespace", "n")]);
        assert_eq!(names(Apply::default()), ["x/n", "x/c$COPY", "x/p"]);
        assert_eq!(names(Apply::default().copies(2)), ["x/n", "x/c0", "x/p-0", "x/c1", "x/p-1"]);
        assert_eq!(
            names(Apply::default().namespaces(2)),
            ["x/n", "x-0/c0", "x-0/p", "x-1/c1", "x-1/p"]
        );
        assert_eq!(names(Apply::default().copies(3).namespaces(2))[6], "x-0/p-2");
    }

    #[test]
    fn a_name_gets_no_suffix_if_its_expression_differs_by_copy() {
        let apply = Apply::default()
            .copies(2)
            .value("id", "${{ next * 10 }}")
            .value("next", "${{ copy + 1 }}");
        assert_eq!(
            names(apply, &[("Pod", "${{ app }}"), ("Pod", "p${{ id }}")]),
            ["x/shop-0", "x/p10", "x/shop-1", "x/p20"]
        );
    }

    #[test]
    fn each_copy_draws_its_own_numbers_and_keeps_their_type() {
        let metadata = json!({"name": "p${{ random(0, 999999) }}"});
        let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "size": "${{ size }}", "again": "${{ size }}"});
        let all = stamped(&Apply::object(object).copies(60).value("size", "${{ random(1, 3) }}"));
        assert!(all.iter().all(|it| it.object["size"] == it.object["again"]));
        assert_eq!(
            BTreeSet::from_iter(all.iter().map(|it| it.object["size"].as_u64())),
            [1, 2, 3].map(Some).into()
        );
    }
}
