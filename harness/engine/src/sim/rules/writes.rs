//! The calls that carry a rule out on one object.

use std::time::Duration;

use kubegale_model::scenario::Rule;
use serde_json::{Value, json};

use super::Rules;
use crate::client::{Api, ApiError, Call, is_built_in, objects::Dynamic};

const PAUSE: Duration = Duration::from_millis(250);
/// For how many pauses a call is repeated that may only have met an outage.
const MOST_TRIES: u32 = 240;

/// What a condition must know of its object.
pub(super) struct Latest {
    version: String,
    generation: u64,
    conditions: Vec<Value>,
}

impl Latest {
    pub(super) fn of(Dynamic { metadata, value }: &Dynamic) -> Self {
        let conditions = value["status"]["conditions"].as_array().cloned().unwrap_or_default();
        Self {
            version: metadata.resource_version.clone(),
            generation: metadata.generation,
            conditions,
        }
    }

    /// A merge patch replaces the whole list, so it holds only if the object has not changed.
    fn with_condition(mut self, (name, status): (&str, &str)) -> Value {
        let status = ["True", "False"]
            .into_iter()
            .find(|it| it.eq_ignore_ascii_case(status))
            .unwrap_or("Unknown");
        let now = format!("{:.0}", jiff::Timestamp::now());
        let mut condition = json!({"type": name, "status": status, "reason": "Rule", "message": "", "lastTransitionTime": now});
        if self.generation > 0 {
            condition["observedGeneration"] = self.generation.into();
        }
        match self.conditions.iter_mut().find(|it| it["type"] == name) {
            Some(old) if old["status"] == status && !old["lastTransitionTime"].is_null() => {
                condition["lastTransitionTime"] = old["lastTransitionTime"].take();
                *old = condition;
            }
            Some(old) => *old = condition,
            None => self.conditions.push(condition),
        }
        json!({"metadata": {"resourceVersion": self.version}, "status": {"conditions": self.conditions}})
    }
}

pub(super) struct Errand {
    pub(super) path: String,
    pub(super) uid: String,
    pub(super) patch: Option<Value>,
    /// The version that the patch was worked out from, if it was. On any other, it could undo a later change.
    pub(super) basis: Option<String>,
    pub(super) seed: u64,
}

impl Errand {
    /// Returns false if the object has gone meanwhile, or has left the rule's state.
    pub(super) async fn carry_out(
        mut self,
        api: &Api,
        rules: &Rules,
        rule: &Rule,
        mut latest: Latest,
    ) -> Result<bool, ApiError> {
        loop {
            let Err(error) = self.write(api, rules, rule, latest).await else { return Ok(true) };
            let present = match send(api, &Call::get(&self.path)).await {
                Ok(present) if present.metadata.uid != self.uid => return Ok(false),
                Err(error) if error.code() == Some(404) => return Ok(false),
                Ok(present)
                    if error.code() == Some(409)
                        && self
                            .basis
                            .as_ref()
                            .is_some_and(|it| *it != present.metadata.resource_version) =>
                {
                    present
                }
                _ => return Err(error),
            };
            if rule.when.as_ref().is_some_and(|it| !it.look_at_life(&present.value).0) {
                return Ok(false);
            }
            self.patch = rule
                .work_out(&present.value, &rules.params, self.seed)
                .map_err(ApiError::NoAnswer)?
                .1;
            (self.basis, latest) =
                (Some(present.metadata.resource_version.clone()), Latest::of(&present));
        }
    }

    async fn write(
        &self,
        api: &Api,
        rules: &Rules,
        rule: &Rule,
        mut latest: Latest,
    ) -> Result<(), ApiError> {
        if rule.delete {
            let options =
                json!({"propagationPolicy": "Background", "preconditions": {"uid": self.uid}});
            return send(api, &Call::delete(&self.path, Some(&options))).await.map(drop);
        }
        let below = |subresource: &str| format!("{}/{subresource}", self.path);
        let own = rule.subresource.as_deref().map_or_else(|| self.path.clone(), below);
        let status = if rules.has_status && rule.subresource.is_none() {
            below("status")
        } else {
            own.clone()
        };
        let mut rest = self.patch.clone().unwrap_or(json!({}));
        let fields =
            rest.as_object_mut().ok_or(ApiError::NoAnswer("the patch is no mapping".to_owned()))?;
        // The API server drops in silence a status that is sent with the object.
        let apart = if status == own { None } else { fields.remove("status") };
        let patches = [
            (!fields.is_empty()).then_some((&own, rest)),
            apart.map(|it| (&status, json!({"status": it}))),
        ];
        let mut basis = self.basis.clone();
        for (path, mut patch) in patches.into_iter().flatten() {
            if patch["metadata"].is_null() || patch["metadata"].is_object() {
                patch["metadata"]["uid"] = json!(self.uid);
                basis
                    .take()
                    .into_iter()
                    .for_each(|it| patch["metadata"]["resourceVersion"] = it.into());
            }
            let path = format!("{path}?fieldValidation=Strict");
            // Only built-in kinds know how to merge their lists.
            let call = if is_built_in(rules.kind.group()) {
                Call::patch(path, &patch)
            } else {
                Call::merge_patch(path, &patch)
            };
            latest = Latest::of(&send(api, &call).await?);
        }
        let Some(condition) = rule.condition.as_ref().and_then(|it| it.condition()) else {
            return Ok(());
        };
        loop {
            match send(api, &Call::merge_patch(&status, &latest.with_condition(condition))).await {
                Err(conflict) if conflict.code() == Some(409) => {
                    let present = send(api, &Call::get(&self.path)).await?;
                    latest = (present.metadata.uid == self.uid)
                        .then(|| Latest::of(&present))
                        .ok_or(conflict)?;
                }
                answer => return answer.map(drop),
            }
        }
    }
}

/// Like a controller, it tries again while the API server is down or busy.
async fn send(api: &Api, call: &Call) -> Result<Dynamic, ApiError> {
    for _ in 1..MOST_TRIES {
        match api.fetch(call).await {
            Err(error) if error.will_pass() => tokio::time::sleep(PAUSE).await,
            answer => return answer,
        }
    }
    api.fetch(call).await
}
