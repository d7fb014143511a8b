//! Rules, which stand in for a controller that is not there.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Delay, Scope, Until, expression::names_below, given};
use crate::base::digest;

/// The name that a rule's expressions have for the object.
pub(super) const OBJECT: &str = "object";

/// When an object comes into a state, then after a delay, patch it, set a condition or delete it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rule {
    /// The kind of the objects, as kubectl takes it.
    pub kind: String,
    /// Only objects in this namespace.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Only objects with these labels.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The state: `created`, which is the default, `deleted`, or any other.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub when: Option<Until>,
    /// The delay, such as `200ms`, `1s..3s` or `${{ object.spec.seconds }}s`.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Delay>")]
    pub after: Option<String>,
    /// A merge patch. Its expressions see `object`.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub patch: Option<Value>,
    /// Where the patch goes. By default its `status` goes to that subresource, if the kind has one.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
    /// The condition to set, such as `Admitted` or `Ready=False`. The other conditions stay.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub condition: Option<Until>,
    /// Whether to delete the object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delete: bool,
}

impl Rule {
    /// A rule for each new object of `kind`, which has yet to be given something to do.
    pub fn on(kind: impl Into<String>) -> Self {
        Self { kind: kind.into(), ..Self::default() }
    }

    /// Narrows it to one namespace.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Narrows it by labels.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// Has it act each time that an object comes into `state`.
    pub fn when(self, state: Until) -> Self {
        Self { when: Some(state), ..self }
    }

    /// Sets the delay.
    pub fn after(self, delay: impl Into<Delay>) -> Self {
        self.after_expression(delay.into().to_string())
    }

    /// Takes the delay from the object, as in `${{ object.spec.seconds }}s`.
    pub fn after_expression(self, text: impl Into<String>) -> Self {
        Self { after: Some(text.into()), ..self }
    }

    /// Has it patch the object.
    pub fn patch(self, patch: Value) -> Self {
        Self { patch: Some(patch), ..self }
    }

    /// Sends the patch to a subresource.
    pub fn subresource(self, subresource: impl Into<String>) -> Self {
        Self { subresource: Some(subresource.into()), ..self }
    }

    /// Has it set a condition.
    pub fn condition(self, condition: Until) -> Self {
        Self { condition: Some(condition), ..self }
    }

    /// Has it delete the object.
    pub fn delete(self) -> Self {
        Self { delete: true, ..self }
    }

    /// Whether `value` can be worked out only once there is an object.
    pub(super) fn needs_object(value: &Value) -> bool {
        names_below(value).iter().any(|it| it == OBJECT)
    }

    #[doc(hidden)]
    pub fn has_patch_from_object(&self) -> bool {
        self.patch.as_ref().is_some_and(Self::needs_object)
    }

    /// The delay and the patch for `object`. `seed` must differ from one object to the next.
    #[doc(hidden)]
    pub fn work_out(
        &self,
        object: &Value,
        params: &BTreeMap<String, Value>,
        seed: u64,
    ) -> Result<(Duration, Option<Value>), String> {
        let mut parts =
            Value::from(vec![Value::from(self.after.clone()), self.patch.clone().into()]);
        let mut scope = Scope::new(params, seed);
        if Self::needs_object(&parts) {
            scope = scope.with(OBJECT, object);
        }
        scope.expand(&mut parts).map_err(|it| it.1)?;
        let chance = fastrand::Rng::with_seed(digest(seed, "after")).f64();
        let delay = self.after.as_ref().map(|_| delay_of(&parts[0])).transpose()?;
        Ok((
            delay.map_or(Duration::ZERO, |it| it.at(chance)),
            self.patch.as_ref().map(|_| parts[1].take()),
        ))
    }
}

pub(super) fn delay_of(value: &Value) -> Result<Delay, String> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    text.parse::<Delay>().map_err(|it| it.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_delay_and_a_value_come_from_the_object_and_the_seed() {
        let rule = Rule::on("Widget")
            .after_expression("${{ object.spec.least }}s..${{ most }}s")
            .patch(json!({"status": {"size": "${{ object.spec.least * 2 }}"}}));
        let params = [("most".to_owned(), json!(9))].into();
        let work_out = |seed| rule.work_out(&json!({"spec": {"least": 3}}), &params, seed).unwrap();
        let (delay, patch) = work_out(1);
        assert!((3..9).contains(&delay.as_secs()) && patch == Some(json!({"status": {"size": 6}})));
        assert!(work_out(1).0 == delay && work_out(2).0 != delay);
        assert!(
            rule.work_out(&json!({"spec": {}}), &params, 1)
                .unwrap_err()
                .contains("object.spec.least")
        );
    }
}
