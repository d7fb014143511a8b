//! The rules of the steps on objects.

use super::{MOST_PODS, Validator};
use crate::{
    base::{Problem, Selector, units::duration::Exact},
    scenario::{Apply, Churn, Delete, Objects, Patch, Template, Until, Wait},
};

const SELECTS_ALL: &str = "this would choose everything: leave it out to mean that";

/// Whether it can stand in a path of the API as it is.
pub(in crate::scenario) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
}

impl Validator<'_> {
    pub(super) fn names(&mut self, path: &[&str], names: &[(&str, Option<&String>)]) {
        for (key, name) in names {
            if let Some(name) = name.filter(|name| !is_name(name)) {
                self.refuse(path, key, format!("`{}` cannot be a {key}", name.escape_debug()));
            }
        }
    }

    pub(super) fn objects(&mut self, path: &[&str], objects: &Objects) {
        let Objects { kind, name, namespace, selector } = objects;
        if kind.is_empty() {
            return self.refuse(path, "kind", "the key `kind` is missing");
        }
        self.names(
            path,
            &[("kind", Some(kind)), ("name", name.as_ref()), ("namespace", namespace.as_ref())],
        );
        selector.iter().for_each(|selector| self.selector(path, selector));
    }

    pub(super) fn selector(&mut self, path: &[&str], selector: &str) {
        if selector.trim().is_empty() {
            self.refuse(path, "selector", SELECTS_ALL);
        }
    }

    /// For a selector that kubegale matches itself.
    pub(super) fn label_selector(&mut self, path: &[&str], key: &str, text: &str) {
        match text.parse::<Selector>() {
            Ok(it) if it.selects_all() => self.refuse(path, key, SELECTS_ALL),
            Ok(_) => {}
            Err(error) => self.refuse(path, key, error.to_string()),
        }
    }

    pub(super) fn delete(&mut self, path: &[&str], delete: &Delete) {
        if delete.dependents && delete.expect_refusal.is_some() {
            self.refuse(path, "dependents", "a delete that is to be refused leaves the dependents");
        }
        match delete.manifests() {
            Some(_)
                if !delete.kind.is_empty()
                    || delete.name.is_some()
                    || delete.selector.is_some() =>
            {
                self.refuse(
                    path,
                    "files",
                    "a delete takes either `files`, or `kind` with `name` or `selector`",
                )
            }
            Some(apply) => self.apply(
                path,
                &Apply {
                    rate: delete.rate,
                    within: delete.within,
                    timeout: delete.timeout,
                    ..apply
                },
            ),
            None if delete.values.is_some() || delete.copies.or(delete.namespaces).is_some() => {
                self.refuse(path, "files", "`values`, `copies` and `namespaces` go with `files`")
            }
            None => self.objects(path, &delete.objects()),
        }
    }

    pub(super) fn churn(&mut self, path: &[&str], churn: &Churn) {
        match (
            churn.workload.is_empty(),
            churn.objects() == Objects::default() && churn.until.is_none(),
        ) {
            (false, true) => self.workload(path, &churn.workload),
            (true, false) => self.objects(path, &churn.objects()),
            _ => self.refuse(path, "workload", "a churn takes either `workload` or `kind`"),
        }
        if !(1..=100).contains(&churn.share.0) {
            self.refuse(path, "share", "a share is from 1% to 100%");
        }
        if churn.until == Some(Until::GONE) {
            self.refuse(path, "until", "a churn replaces what it deletes: use `delete`");
        }
    }

    pub(super) fn apply(&mut self, path: &[&str], apply: &Apply) {
        if apply.files.is_empty() && apply.objects.is_empty() {
            self.refuse(path, "files", "there is nothing to apply: add `files` or `objects`");
        }
        self.names(path, &[("namespace", apply.namespace.as_ref())]);
        apply
            .values
            .iter()
            .for_each(|values| self.input_names(&[path, &["values"]].concat(), values));
        // A count that is worked out from the parameters can come to no copies.
        let fewest_copies = u32::from(self.scenario.params.is_empty() && self.flow.round.is_none());
        for (key, count, fewest) in
            [("copies", apply.copies, fewest_copies), ("namespaces", apply.namespaces, 1)]
        {
            if count.is_some_and(|count| !(fewest..=MOST_PODS).contains(&count)) {
                self.refuse(path, key, format!("`{key}` is from 1 to {MOST_PODS}"));
            }
        }
        if apply.copies != Some(0)
            && apply.namespaces.is_some_and(|namespaces| namespaces > apply.copy_count())
        {
            self.refuse(path, "namespaces", "there are more namespaces than copies to put in them");
        }
        self.expressions(path, apply);
        let pacing = apply.rate.map(|rate| rate.time_for(apply.copy_count().saturating_sub(1)));
        self.time(path, "rate", pacing.unwrap_or_default());
        if let Some((pacing, limit)) =
            pacing.zip(apply.within.or(apply.timeout)).filter(|(pacing, limit)| pacing >= limit)
        {
            let message = format!(
                "at this rate the copies take {}, so {} cannot be met",
                Exact(pacing),
                Exact(limit)
            );
            self.refuse(path, "rate", message);
        }
    }

    /// Tries the expressions of `values` and of the inline objects on the first copy.
    fn expressions(&mut self, path: &[&str], apply: &Apply) {
        let mut refuse = |key: &[&str], (below, message): (Vec<String>, String)| {
            let below = Vec::from_iter(below.iter().map(String::as_str));
            self.problems.push(Problem::under(&[path, key, &below].concat(), message));
        };
        let scope =
            match Template::new(apply, &self.scenario.params, self.flow.round, 0).scope_of(0) {
                Ok(scope) => scope,
                Err(mistake) => return refuse(&["values"], mistake),
            };
        for (index, object) in apply.objects.iter().enumerate() {
            if let Err(mistake) = scope.expand(&mut object.clone()) {
                refuse(&["objects", &index.to_string()], mistake);
            }
        }
    }

    pub(super) fn patch(&mut self, path: &[&str], patch: &Patch) {
        self.objects(path, &patch.objects());
        self.names(path, &[("subresource", patch.subresource.as_ref())]);
        if !patch.with.is_object() {
            self.refuse(path, "with", "a patch is a mapping, such as `{spec: {size: 2}}`");
        }
    }

    pub(super) fn wait(&mut self, path: &[&str], wait: &Wait) {
        self.time(path, "hold", wait.hold.unwrap_or_default());
        let is_on_objects =
            wait.objects() != Objects::default() || wait.until.is_some() || wait.count.is_some();
        match (&wait.workload, &wait.group, wait.ready) {
            (Some(workload), None, Some(_)) if !is_on_objects => self.workload(path, workload),
            (None, Some(group), Some(ready)) if !is_on_objects => {
                self.nodes_to_wait_for(path, group, ready)
            }
            (None, None, None) if is_on_objects => self.objects(path, &wait.objects()),
            _ => self.refuse(
                path,
                "workload",
                "a wait takes either `ready` with `workload` or `group`, or `kind` and `until`",
            ),
        }
        if wait.count == Some(0) || (wait.count.is_some() && wait.until == Some(Until::GONE)) {
            self.refuse(path, "count", "to wait for none, write `until: gone` with no `count`");
        }
    }
}
