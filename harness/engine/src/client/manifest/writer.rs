//! Creates or updates objects, with the namespaces and storage classes that they take for granted.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use kubegale_model::base::{Version, digest};
use serde_json::{Value, json};

use super::{Bundle, Manifest, StorageIsolation, Wave, fields};
use crate::{
    client::{
        Api, ApiError, Call, Connection, Discovery, Kind, Tenancy, answer, is_built_in,
        names::{APPLY_MANAGER, FAKE},
        objects::{Dynamic, Header},
    },
    error::{Context, Error, Result},
    os::wait::eventually,
};

/// With this query a misspelt field is refused, as it is by kubectl, and a later apply knows the
/// fields that an earlier one set.
fn as_kubectl(path: &str) -> String {
    format!("{path}?fieldManager={APPLY_MANAGER}&fieldValidation=Strict")
}

/// A manifest whose place in the API is known.
pub(crate) struct Placed {
    pub(crate) manifest: Manifest,
    pub(crate) kind: Arc<Kind>,
    pub(crate) key: String,
}

pub(crate) struct Writer<'a> {
    api: &'a Api,
    tenancy: &'a Tenancy,
    discovery: &'a Discovery,
    /// A digest of each object's group and key, since there may be a million.
    keys: HashSet<u64>,
    /// By API version and name.
    kinds: HashMap<(String, String), Arc<Kind>>,
    namespaces: HashSet<String>,
    replaces: bool,
    /// Whether the API server knows `fieldValidation`.
    is_strict: bool,
    /// Present on an existing cluster.
    storage: Option<StorageIsolation<'a>>,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(Connection { api, tenancy, discovery, release }: &'a Connection) -> Self {
        Self {
            is_strict: *release >= Version::new(1, 25, 0),
            api,
            tenancy,
            discovery,
            keys: HashSet::new(),
            kinds: HashMap::new(),
            namespaces: HashSet::new(),
            replaces: false,
            storage: tenancy.guest_run().map(|run| StorageIsolation::new(api, run)),
        }
    }

    /// Has it replace an object that exists. An apply would keep the fields that others have set.
    pub(crate) fn replacing(self) -> Self {
        Self { replaces: true, ..self }
    }

    /// Writes waves one object at a time, and waits only for new kinds to be served.
    pub(crate) async fn write_all(&mut self, bundle: &Bundle) -> Result<()> {
        for wave in bundle.waves() {
            self.prepare(&wave, |_| {}).await?;
            let objects = (0..wave.units())
                .map(|index| self.place(&wave, index))
                .collect::<Result<Vec<_>>>()?;
            for object in objects.iter().flatten() {
                self.write(object).await?;
                let crd = &object.manifest;
                let versions =
                    crd.object["spec"]["versions"].as_array().filter(|_| crd.is_groundwork());
                for version in versions.into_iter().flatten().filter(|it| it["served"] == true) {
                    let version = format!(
                        "{}/{}",
                        crd.text("/spec/group"),
                        version["name"].as_str().unwrap_or_default()
                    );
                    let kind = self.discovery.exactly(&version, crd.text("/spec/names/kind")).await;
                    kind.ok_or_else(|| crd.refuse(format!("{version} was not served in time")))?;
                }
            }
        }
        Ok(())
    }

    /// Finds the kind of each object, and shows `visit` its name and kind alone.
    pub(crate) async fn survey(
        &mut self,
        wave: &Wave<'_>,
        mut visit: impl FnMut(&Placed) + Send,
    ) -> Result<()> {
        for index in 0..wave.units() {
            for manifest in wave.headers(index)? {
                let name = (manifest.text("/apiVersion").to_owned(), manifest.kind().to_owned());
                if !self.kinds.contains_key(&name) {
                    let problem = format!(
                        "unknown kind: the cluster has no such kind in {}; is its CRD applied?",
                        name.0
                    );
                    let kind = self
                        .discovery
                        .exactly(&name.0, &name.1)
                        .await
                        .ok_or_else(|| manifest.refuse(problem))?;
                    self.kinds.insert(name, kind.into());
                }
                let placed = self.locate(manifest)?;
                if !self.keys.insert(digest(digest(0, placed.kind.group()), &placed.key)) {
                    return Err(placed
                        .manifest
                        .refuse("the step has it twice; for copies, put $COPY in its name"));
                }
                visit(&placed);
            }
            // Other branches share this thread.
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    /// Like [`survey`](Self::survey), and makes the namespaces and storage classes that are needed.
    pub(crate) async fn prepare(
        &mut self,
        wave: &Wave<'_>,
        mut visit: impl FnMut(&Placed) + Send,
    ) -> Result<()> {
        let mut needed = BTreeSet::new();
        self.survey(wave, |placed| {
            if placed.kind.namespaced {
                needed.insert(placed.manifest.text("/metadata/namespace").to_owned());
            }
            visit(placed);
        })
        .await?;
        needed.retain(|name| self.namespaces.insert(name.clone()));
        let namespaces: Vec<_> = needed.into_iter().map(|name| self.open_namespace(name)).collect();
        stream::iter(namespaces).buffer_unordered(16).try_collect::<()>().await?;
        if self.tenancy.is_owner() {
            for class in wave.storage_classes()? {
                self.offer_class(&class).await?;
            }
        }
        Ok(())
    }

    /// The objects of one unit of a wave that has been surveyed.
    pub(crate) fn place(&self, wave: &Wave<'_>, index: usize) -> Result<Vec<Placed>> {
        let place = |mut manifest: Manifest| {
            if wave.bundle.is_steered {
                manifest.steer(self.tenancy);
            }
            manifest.label(self.tenancy);
            self.locate(manifest)
        };
        wave.unit(index)?.into_iter().map(place).collect()
    }

    /// Like [`place`](Self::place), with only the objects' kinds and names.
    pub(crate) fn locate_unit(&self, wave: &Wave<'_>, index: usize) -> Result<Vec<Placed>> {
        wave.headers(index)?.into_iter().map(|it| self.locate(it)).collect()
    }

    fn locate(&self, mut manifest: Manifest) -> Result<Placed> {
        let name = (manifest.text("/apiVersion").to_owned(), manifest.kind().to_owned());
        let kind = Arc::clone(
            self.kinds
                .get(&name)
                .ok_or_else(|| manifest.refuse("its kind differs from copy to copy"))?,
        );
        let key = kind.key(manifest.text("/metadata/namespace"), manifest.name());
        if !kind.namespaced {
            manifest.object["metadata"]["namespace"] = json!(null);
        }
        Ok(Placed { manifest, kind, key })
    }

    async fn offer_class(&self, name: &str) -> Result<()> {
        let class =
            json!({"metadata": {"name": name}, "provisioner": FAKE, "allowVolumeExpansion": true});
        match self.api.send(&Call::create("/apis/storage.k8s.io/v1/storageclasses", &class)).await {
            Err(error) if error.code() != Some(409) => {
                Err(error).could_not(format!("create the storage class {name}"))
            }
            _ => Ok(()),
        }
    }

    async fn open_namespace(&self, name: String) -> Result<()> {
        let mut namespace = Manifest::ours(json!({"metadata": {"name": name}}));
        namespace.label(self.tenancy);
        match self.api.send(&Call::create("/api/v1/namespaces", &namespace.object)).await {
            Err(error) if error.code() == Some(422) => {
                return Err(Error::bad_input(error.to_string()));
            }
            Err(error) if error.code() != Some(409) => {
                return Err(error).could_not(format!("create the namespace {name}"));
            }
            Err(_) => {
                // One that is going gets no account, and the API server will say so.
                let present = self
                    .api
                    .fetch::<Header>(&Call::get(format!("/api/v1/namespaces/{name}")))
                    .await;
                if present.is_ok_and(|it| it.metadata.is_deleting()) {
                    return Ok(());
                }
            }
            Ok(_) => {}
        }
        // No pod is admitted before this exists.
        let account = Call::get(format!("/api/v1/namespaces/{name}/serviceaccounts/default"));
        eventually(&format!("the namespace {name}"), || self.api.send(&account)).await.map(drop)
    }

    /// Returns the version that it made.
    pub(crate) async fn write(&self, placed: &Placed) -> Result<u64> {
        let manifest = &placed.manifest;
        match self.try_write(placed).await? {
            Err(ApiError::Refused { code, message })
                if matches!(code, 400 | 403 | 404 | 413 | 422)
                    || message.contains(fields::UNDECLARED) =>
            {
                Err(manifest.refuse(message))
            }
            answer => answer.could_not(format!("apply {} {}", manifest.kind(), manifest.name())),
        }
    }

    /// A StatefulSet takes over the claims that have its names, and its retention policy can delete them.
    async fn keep_off_others_claims(&self, manifest: &Manifest) -> Result<()> {
        let prefixes = if self.tenancy.is_owner() { Vec::new() } else { manifest.claim_prefixes() };
        if prefixes.is_empty() {
            return Ok(());
        }
        let would_be_taken = |Header { metadata }| {
            let mut ordinals = prefixes.iter().filter_map(|it| metadata.name.strip_prefix(it));
            (ordinals.any(|it| it.parse::<u32>().is_ok()) && !self.tenancy.may_change(&metadata))
                .then_some(metadata.name)
        };
        let path = format!(
            "/api/v1/namespaces/{}/persistentvolumeclaims",
            manifest.text("/metadata/namespace")
        );
        match self.api.list(&path, would_be_taken).await.could_not("list the claims")?.first() {
            Some(claim) => Err(manifest.refuse(format!(
                "it would take over the claim {claim}, and this run did not make it"
            ))),
            None => Ok(()),
        }
    }

    /// Like [`write`](Self::write), but hands a refusal back.
    pub(crate) async fn try_write(
        &self,
        Placed { manifest, kind, .. }: &Placed,
    ) -> Result<Result<u64, ApiError>> {
        self.keep_off_others_claims(manifest).await?;
        let mut object = Cow::Borrowed(&manifest.object);
        // A custom resource's claim templates are its operator's to interpret.
        let storage = self.storage.as_ref().filter(|_| is_built_in(kind.group()));
        if let Some(storage) = storage {
            storage.check_references(manifest).await?;
            if !storage.is_isolated(&kind.kind, &object) {
                storage.rewrite_classes(&kind.kind, object.to_mut()).await?;
            }
        }
        let response = self.create_or_update(manifest, kind, &object).await?;
        if let Some(storage) = storage.filter(|_| kind.kind == "StorageClass" && response.is_ok()) {
            // A claim of an earlier step may be waiting for the copy.
            storage.copy_class(Some(manifest.name())).await?;
        }
        Ok(response)
    }

    /// `object` is that of `manifest`, as it is to be sent.
    async fn create_or_update(
        &self,
        manifest: &Manifest,
        kind: &Kind,
        object: &Value,
    ) -> Result<Result<u64, ApiError>> {
        let namespace = manifest.text("/metadata/namespace");
        let path = kind.path(namespace, manifest.name());
        // Old releases panic at a server-side apply of an APIService.
        if !self.is_strict && !manifest.is_repeat && kind.kind != "APIService" {
            let trial = Call::apply_at(&(as_kubectl(&path) + "&dryRun=All"), object);
            if let Err(ApiError::Refused { message, .. }) = self.api.send(&trial).await
                && message.contains(fields::UNDECLARED)
            {
                return Err(manifest.refuse(message));
            }
        }
        // A create is cheaper than an apply, and forgives what kubectl's own apply forgives.
        let create = Call::create(as_kubectl(&kind.collection(namespace)), object);
        let mut answer = self.api.send(&create.unread()).await;
        if answer.as_ref().is_err_and(|error| error.code() == Some(409)) {
            let present: Dynamic = self.api.must(Call::get(&path)).await?;
            if !self.tenancy.may_change(&present.metadata) {
                return Err(
                    manifest.refuse("the cluster has one already, and this run did not make it")
                );
            }
            let update = if self.replaces {
                Call::replace(as_kubectl(&path), object)
            } else {
                self.own_fields(&path, present).await?;
                Call::apply_at(&as_kubectl(&path), object)
            };
            answer = self.api.send(&update.unread()).await;
        }
        match answer {
            Ok(_) if fields::lost_tolerance(self.api, kind, &path, object).await? => {
                Err(manifest.refuse(fields::NO_TOLERANCE))
            }
            answer => Ok(answer.map(|body| answer::version(&body).unwrap_or_default())),
        }
    }

    /// Marks the fields of our create as applied. An apply removes only what an apply has set.
    async fn own_fields(&self, path: &str, mut present: Dynamic) -> Result<()> {
        let mut earlier = None;
        loop {
            let mut writers =
                present.value["metadata"]["managedFields"].as_array().into_iter().flatten();
            let Some(index) = writers
                .position(|it| it["manager"] == APPLY_MANAGER && it["operation"] == "Update")
            else {
                return Ok(());
            };
            let entry = format!("/metadata/managedFields/{index}");
            let call = Call::json_patch(
                path,
                &json!([
                    {"op": "test", "path": format!("{entry}/manager"), "value": APPLY_MANAGER},
                    {"op": "replace", "path": format!("{entry}/operation"), "value": "Apply"},
                ]),
            );
            match self.api.send(&call).await {
                // Another writer's entry has moved ours.
                Err(error)
                    if error.code() == Some(422) && earlier.replace(index) != Some(index) =>
                {
                    present = self.api.must(Call::get(path)).await?;
                }
                answer => return answer.map(drop).could_not(call),
            }
        }
    }
}
