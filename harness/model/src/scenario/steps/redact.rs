//! Where each step can hold a secret.

use super::{Repeat, Step};
use crate::scenario::{is_secret, sensitive::SensitiveField};

impl Step {
    pub(in crate::scenario) fn visit_sensitive_fields(
        &mut self,
        visit: &mut dyn FnMut(SensitiveField<'_>),
    ) {
        let is_on_secrets = self.is_on_secrets();
        let (until, expected_refusal) = match self {
            Self::Apply(apply) => {
                apply.objects.iter_mut().for_each(|object| visit(SensitiveField::Object(object)));
                apply.values.iter_mut().for_each(|values| visit(SensitiveField::Inputs(values)));
                (apply.until.as_mut(), apply.expect_refusal.as_mut())
            }
            Self::Patch(patch) => {
                visit(SensitiveField::Patch { patch: &mut patch.with, is_on_secrets });
                (patch.until.as_mut(), patch.expect_refusal.as_mut())
            }
            Self::Delete(delete) => {
                delete.values.iter_mut().for_each(|values| visit(SensitiveField::Inputs(values)));
                (None, delete.expect_refusal.as_mut())
            }
            Self::Wait(wait) => (wait.until.as_mut(), None),
            Self::Churn(churn) => (churn.until.as_mut(), None),
            Self::Run(run) => {
                return visit(SensitiveField::Command {
                    command: &mut run.command,
                    env: &mut run.env,
                });
            }
            Self::Parallel(branches) => {
                return branches
                    .iter_mut()
                    .flatten()
                    .for_each(|step| step.visit_sensitive_fields(visit));
            }
            Self::Background(steps) | Self::Repeat(Repeat { steps, .. }) => {
                return steps.iter_mut().for_each(|step| step.visit_sensitive_fields(visit));
            }
            Self::Scale(_)
            | Self::Load(_)
            | Self::Hpa(_)
            | Self::Settle(_)
            | Self::Sleep(_)
            | Self::StopHeartbeats(_)
            | Self::MarkNotReady(_)
            | Self::Cordon(_)
            | Self::Drain(_)
            | Self::RemoveNodes(_)
            | Self::RestoreNodes(_)
            | Self::Resize(_)
            | Self::Trouble(_)
            | Self::Rollout(_)
            | Self::Start(_)
            | Self::Stop(_)
            | Self::Restart(_)
            | Self::Kill(_)
            | Self::Pause(_)
            | Self::Resume(_)
            | Self::Disturb(_) => return,
        };
        until.into_iter().for_each(|state| visit(SensitiveField::State { state, is_on_secrets }));
        expected_refusal.into_iter().for_each(|text| visit(SensitiveField::Text(text)));
    }

    pub(super) fn is_on_secrets(&self) -> bool {
        match self {
            // What a file holds is not known here, but only Secrets and ConfigMaps have `.data`.
            Self::Apply(apply) => apply.until.as_ref().is_some_and(|until| {
                let is_unknown = !apply.files.is_empty();
                until.to_string().starts_with(".data")
                    && (is_unknown || apply.objects.iter().any(|it| it["kind"] != "ConfigMap"))
            }),
            Self::Patch(patch) => is_secret(&patch.kind),
            Self::Churn(churn) => is_secret(&churn.kind),
            Self::Wait(wait) => is_secret(&wait.kind),
            _ => false,
        }
    }
}
