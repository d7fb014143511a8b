//! The steps on objects of any kind.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use serde_json::Value;

use crate::{
    base::units::{Percent, duration},
    scenario::{Until, given},
};

super::settings::writing_step! {
    /// Creates or updates the objects of manifests, and waits for them. `rate` counts copies, or
    /// objects if there are no copies.
    Apply {
        /// Files and folders of YAML or JSON, relative to the scenario's file.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub files: Vec<PathBuf>,
        /// Objects that are written out in place.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub objects: Vec<Value>,
        /// Names for the objects' expressions, worked out for each copy. With this key, the
        /// files are templates too.
        #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
        pub values: Option<BTreeMap<String, Value>>,
        /// Whether the objects are a dump of another cluster, as `kubectl get -A -o yaml` writes it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub snapshot: bool,
        /// The namespace of objects that name none; `default` by default.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub namespace: Option<String>,
        /// How many times to make each object. `$COPY` in any text becomes the copy's number.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub copies: Option<u32>,
        /// Over how many namespaces to spread the copies.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub namespaces: Option<u32>,
        /// The state for each object to reach. By default, workloads roll out.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub until: Option<Until>,
    }
}

impl Apply {
    /// Applies a file or a folder.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { files: vec![path.into()], ..Self::default() }
    }

    /// Applies one object, such as a typed one after `serde_json::to_value`.
    pub fn object(object: Value) -> Self {
        Self { objects: vec![object], ..Self::default() }
    }

    /// Takes the objects for a dump of another cluster, and leaves out what is that cluster's own.
    pub fn snapshot(self) -> Self {
        Self { snapshot: true, ..self }
    }

    /// Sets the namespace of objects that name none.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Sets how many times to make each object.
    pub fn copies(self, copies: u32) -> Self {
        Self { copies: Some(copies), ..self }
    }

    /// Spreads the copies over so many namespaces.
    pub fn namespaces(self, namespaces: u32) -> Self {
        Self { namespaces: Some(namespaces), ..self }
    }

    /// Adds a name for the objects' expressions, such as `("size", "${{ 1 + copy % 3 }}")`.
    pub fn value(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.values.get_or_insert_default().insert(name.into(), value.into());
        self
    }

    pub(super) fn label(&self) -> String {
        const MOST_NAMED: usize = 8;
        let files = self.files.iter().map(|file| file.display().to_string());
        let mut names = files
            .chain(self.objects.iter().map(|it| it["kind"].as_str().unwrap_or("?").to_owned()));
        let copies = self.copies.map(|copies| format!("{copies} × ")).unwrap_or_default();
        let named = Vec::from_iter(names.by_ref().take(MOST_NAMED)).join(", ");
        match names.count() {
            0 => format!("{copies}{named}"),
            more => format!("{copies}{named} and {more} more"),
        }
    }

    #[doc(hidden)]
    pub fn copy_count(&self) -> u32 {
        self.copies.or(self.namespaces).unwrap_or(1)
    }
}

/// Some objects of one kind.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Objects {
    /// Their kind or resource, as kubectl takes it: `Widget`, `deploy`, `widgets.example.com`.
    pub kind: String,
    /// Only the one with this name.
    pub name: Option<String>,
    /// Only those in this namespace. By default that is `default` with a name, and any without.
    pub namespace: Option<String>,
    /// Only those whose labels match, such as `app=web`.
    pub selector: Option<String>,
}

impl Objects {
    /// All of a kind, to be narrowed by the methods below.
    pub fn of(kind: impl Into<String>) -> Self {
        Self { kind: kind.into(), ..Self::default() }
    }

    /// Narrows the choice to one name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Narrows the choice to one namespace.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Narrows the choice by labels.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }
}

impl fmt::Display for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} {name}", self.kind),
            None => write!(f, "each {}", self.kind),
        }?;
        self.selector.iter().try_for_each(|selector| write!(f, " with {selector}"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

/// A step with the keys of [`Objects`].
macro_rules! choosing_objects {
    ($step:ident, $(#[$meta:meta])* $name:ident { $($more:tt)* }) => {
        super::settings::$step! {
            $(#[$meta])*
            $name {
                /// The objects' kind or resource, as kubectl takes it.
                #[serde(default, skip_serializing_if = "String::is_empty")]
                pub kind: String,
                /// Only the object with this name.
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub name: Option<String>,
                /// Only this namespace. By default that is `default` with a name, and any without.
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub namespace: Option<String>,
                /// Only the objects whose labels match, such as `app=web`.
                #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
                pub selector: Option<String>,
                $($more)*
            }
        }

        impl $name {
            fn choosing(Objects { kind, name, namespace, selector }: Objects) -> Self {
                Self { kind, name, namespace, selector, ..Self::default() }
            }

            #[doc(hidden)]
            pub fn objects(&self) -> Objects {
                let Self { kind, name, namespace, selector, .. } = self.clone();
                Objects { kind, name, namespace, selector }
            }
        }
    };
}

choosing_objects! {
    writing_step,
    /// Changes objects, and waits for them.
    Patch {
        /// What to merge into each. Lists of built-in kinds merge by key, as with kubectl.
        pub with: Value,
        /// The subresource to write, such as `status`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub subresource: Option<String>,
        /// The state for each object to reach. By default, workloads roll out.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub until: Option<Until>,
    }
}

choosing_objects! {
    writing_step,
    /// Deletes objects, and waits until they are gone.
    Delete {
        /// In place of `kind`: manifests whose objects to delete.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub files: Vec<PathBuf>,
        /// With `files`: as in the `apply` that made the objects.
        #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
        pub values: Option<BTreeMap<String, Value>>,
        /// With `files`: as in the `apply` that made the objects.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub copies: Option<u32>,
        /// With `files`: as in the `apply` that made the objects.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub namespaces: Option<u32>,
        /// Whether to wait for all that the objects own too, such as a Deployment's pods.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub dependents: bool,
    }
}

choosing_objects! {
    paced_step,
    /// Deletes a share of a workload's pods, or of any objects, and ends when they are replaced.
    Churn {
        /// The workload whose pods to delete, in place of `kind`.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        pub workload: String,
        /// How many of them, rounded up. The seed picks them.
        pub share: Percent,
        /// With `kind`: the state for each replacement to reach. By default, workloads roll out.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub until: Option<Until>,
    }
}

choosing_objects! {
    calling_step,
    /// Waits for a workload's pods, or for a state of any objects.
    Wait {
        /// The workload to wait for, in place of `kind`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub workload: Option<String>,
        /// The group of nodes to wait for, in place of `kind`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub group: Option<String>,
        /// How many pods the workload must have, or nodes the group, all Ready and working.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub ready: Option<u32>,
        /// The state for all the objects to be in. By default, workloads roll out.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub until: Option<Until>,
        /// The fewest objects that there must be; 1 by default.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub count: Option<u32>,
        /// How long it must then stay so.
        #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<String>")]
        pub hold: Option<Duration>,
    }
}

impl Patch {
    /// Merges `with` into each of `objects`.
    pub fn new(objects: Objects, with: Value) -> Self {
        Self { with, ..Self::choosing(objects) }
    }

    /// Writes a subresource, such as `status`.
    pub fn subresource(self, subresource: impl Into<String>) -> Self {
        Self { subresource: Some(subresource.into()), ..self }
    }
}

impl Delete {
    /// Deletes each of `objects`.
    pub fn new(objects: Objects) -> Self {
        Self::choosing(objects)
    }

    /// Deletes the objects that `apply` makes from its files.
    pub fn applied(apply: Apply) -> Self {
        let Apply { files, values, namespace, copies, namespaces, .. } = apply;
        Self { files, values, namespace, copies, namespaces, ..Self::default() }
    }

    /// Also waits for all that the objects own.
    pub fn dependents(self) -> Self {
        Self { dependents: true, ..self }
    }

    /// The `apply` whose objects it deletes, if it has `files`.
    #[doc(hidden)]
    pub fn manifests(&self) -> Option<Apply> {
        let Self { files, values, namespace, copies, namespaces, .. } = self.clone();
        (!files.is_empty()).then(|| Apply {
            files,
            values,
            namespace,
            copies,
            namespaces,
            ..Apply::default()
        })
    }
}

impl Churn {
    /// Replaces `share` of the pods of `workload`.
    pub fn new(workload: impl Into<String>, share: Percent) -> Self {
        Self { workload: workload.into(), share, ..Self::default() }
    }

    /// Replaces `share` of `objects`.
    pub fn of(objects: Objects, share: Percent) -> Self {
        Self { share, ..Self::choosing(objects) }
    }
}

impl Wait {
    /// Waits for `workload` to have `ready` pods.
    pub fn new(workload: impl Into<String>, ready: u32) -> Self {
        Self { workload: Some(workload.into()), ready: Some(ready), ..Self::default() }
    }

    /// Waits for `group` to have `ready` nodes.
    pub fn for_nodes(group: impl Into<String>, ready: u32) -> Self {
        Self { group: Some(group.into()), ready: Some(ready), ..Self::default() }
    }

    /// Waits for `objects`.
    pub fn on(objects: Objects) -> Self {
        Self::choosing(objects)
    }

    pub(super) fn label(&self) -> String {
        let ready = self.ready.unwrap_or(0);
        match (&self.workload, &self.group) {
            (Some(workload), _) => format!("{workload} has {ready} Ready"),
            (None, Some(group)) => format!("the group {group} has {ready} Ready"),
            (None, None) => format!("wait for {}", self.objects()),
        }
    }

    /// Sets the fewest objects that there must be.
    pub fn count(self, count: u32) -> Self {
        Self { count: Some(count), ..self }
    }

    /// Sets how long it must then stay so.
    pub fn hold(self, hold: Duration) -> Self {
        Self { hold: Some(hold), ..self }
    }
}

macro_rules! until {
    ($($type:ty),*) => {$(
        impl $type {
            /// Sets the state for each object to reach, such as `"Ready".parse()?`.
            pub fn until(self, until: Until) -> Self {
                Self { until: Some(until), ..self }
            }
        }
    )*};
}
until!(Apply, Patch, Wait, Churn);
