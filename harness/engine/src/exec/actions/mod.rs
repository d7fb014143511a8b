//! What each action asks of the cluster, one file for each family.

mod apply;
mod choice;
mod churn;
pub(super) mod command;
mod delete;
mod disturb;
pub(super) mod load;
mod nodes;
mod objects;
mod pods;
mod programs;

use kubegale_model::{
    base::names::CONTROL_PLANE,
    history::Event,
    plan::{Action, Op},
    scenario::{Apply, Owner, Patch, Scale, Wait},
};
use tokio::time::sleep;

use super::{Runner, context::OpContext};
use crate::{
    client::{
        Connection,
        manifest::{Bundle, Setting},
    },
    error::Result,
    sim::certificates::Certificates,
};

/// What an operation got ready before its clock started.
#[derive(Default)]
pub(super) struct Prepared {
    bundle: Option<Bundle>,
    deletion: Option<delete::Deletion>,
    victims: Option<churn::Victims>,
}

/// Does what an operation needs of kubegale alone, so that its time is the cluster's. One that
/// retries refusals asks the API server nothing here, since that would hide an outage from its clock.
pub(super) async fn prepare(
    runner: &Runner<'_>,
    connection: &Connection,
    op: &mut Op,
) -> Result<Prepared> {
    let (mut prepared, may_call) = (Prepared::default(), !op.retries_refusals);
    let read =
        |apply: &Apply| Bundle::read(apply, Setting::of(&op.place, &runner.scenario, runner.seed));
    // A kind that is not there yet is waited for inside the operation.
    let look_up = async |kind: &str| {
        if may_call {
            connection.discovery.look_up(kind).await.map(|it| it.is_ok())
        } else {
            Ok(false)
        }
    };
    match &op.action {
        Action::Apply(apply) => {
            let bundle = prepared.bundle.insert(read(apply)?);
            if let Some(certificates) =
                runner.certificates.as_ref().filter(|_| Certificates::is_needed_by(bundle))
            {
                certificates.install().await?;
            }
        }
        Action::Delete(delete) => {
            prepared.bundle = delete.manifests().as_ref().map(read).transpose()?;
            if may_call && (prepared.bundle.is_some() || look_up(&delete.kind).await?) {
                prepared.deletion = Some(
                    delete::choose(runner, connection, delete, prepared.bundle.as_ref()).await?,
                );
            }
        }
        Action::ChurnObjects(churn) => {
            if look_up(&churn.kind).await? {
                prepared.victims =
                    Some(churn::choose(connection, churn, op.place.seed(runner.seed)).await?);
            }
        }
        Action::Patch(Patch { kind, .. }) | Action::Watch(Wait { kind, .. }) => {
            _ = look_up(kind).await?
        }
        Action::Rollout(workload) => _ = look_up(Owner::of(workload).kind).await?,
        Action::Scale(Scale { workload, .. }) if !Owner::has_replicas(workload) => {
            _ = look_up(Owner::of(workload).kind).await?
        }
        Action::Disrupt(choice, disruption) if choice.selector.is_some() => {
            let chosen = nodes::select(runner, connection, choice, *disruption).await?;
            op.choose_nodes(chosen);
        }
        // The errors that were logged before an outage are not its doing.
        Action::Signal(name, _) if CONTROL_PLANE.contains(&name.as_str()) => {
            runner.evidence.read_logs(true, runner.environment, runner.recorder).await?
        }
        Action::Disturb(_) => {
            runner.evidence.read_logs(true, runner.environment, runner.recorder).await?
        }
        Action::Run(step) => {
            runner.tools().await?;
            // What a command will apply cannot be known, so the kinds are there unless it installs them itself.
            let may_need_them = step.command.iter().all(|it| !it.contains("cert-manager"))
                && runner.environment.control_plane.serves_the_api();
            if let Some(certificates) = runner.certificates.as_ref().filter(|_| may_need_them) {
                certificates.install().await?;
            }
        }
        Action::Observe
        | Action::Skip
        | Action::Sleep(_)
        | Action::Scale(_)
        | Action::ChurnPods(_)
        | Action::Load(_)
        | Action::Hpa(_)
        | Action::Disrupt(..)
        | Action::Resize(_)
        | Action::Trouble(_)
        | Action::Signal(..) => {}
    }
    Ok(prepared)
}

/// Makes the operation's requests. The caller waits for their effect.
pub(super) async fn take(context: &OpContext<'_>, prepared: Prepared) -> Result<()> {
    let OpContext { runner, connection, op, .. } = *context;
    let Prepared { bundle, deletion, victims } = prepared;
    match &op.action {
        Action::Observe => {}
        Action::Skip => {
            let title = op.place.title(&runner.scenario.phases[op.place.phase].name, &op.label);
            context.record(Event::Skipped(format!("{title}: it has no copies")));
        }
        Action::Sleep(time) => _ = context.stop.allows(sleep(*time)).await,
        Action::Run(command) => command::run(context, command).await?,
        Action::Scale(scale) => pods::scale(context, scale).await?,
        Action::ChurnPods(churn) => pods::churn(context, churn).await?,
        Action::Load(load) => load::play(context, load).await?,
        Action::Hpa(hpa) => load::autoscale(context, hpa).await?,
        Action::Apply(apply) => {
            apply::apply(context, apply, bundle.unwrap_or_else(|| Bundle::of([]))).await?
        }
        Action::Patch(patch) => objects::patch(context, patch).await?,
        Action::Rollout(workload) => objects::rollout(context, workload).await?,
        Action::Watch(wait) => objects::wait(context, wait).await?,
        Action::Delete(delete) => {
            let deletion = match deletion {
                Some(deletion) => deletion,
                None => delete::choose(runner, connection, delete, bundle.as_ref()).await?,
            };
            delete::delete(context, deletion).await?;
        }
        Action::ChurnObjects(churn) => {
            let victims = match victims {
                Some(victims) => victims,
                None => churn::choose(connection, churn, context.seed()).await?,
            };
            churn::churn(context, churn, victims).await?;
        }
        Action::Disrupt(..) => nodes::disrupt(context).await?,
        Action::Resize(resize) => {
            runner.environment.simulators.cloud()?.resize(&connection.api, resize).await?
        }
        Action::Trouble(trouble) => nodes::set_trouble(context, trouble).await?,
        Action::Disturb(step) => disturb::set_up(context, step).await?,
        Action::Signal(name, action) => programs::signal(runner, name, *action).await?,
    }
    Ok(())
}
