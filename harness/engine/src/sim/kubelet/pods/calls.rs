//! The calls that write a pod's status and Events, and remove it.

use futures::future::OptionFuture;
use tracing::error;

use super::{
    faults::{Calls, Faults},
    lifecycle::{Outcome, Write},
    registry::Task,
};
use crate::{
    client::{Api, ApiError, Call, answer},
    sim::kubelet::{stats::Stats, traffic::Kubelet},
};

/// A kubelet reads the pod in each pass of its status manager, and the last two have nothing to write.
const READS_BEFORE_REMOVAL: usize = 2;

pub(super) async fn perform(
    api: &Api,
    task: Task,
    faults: &Faults,
    stats: &Stats,
) -> (String, Outcome) {
    let Task { uid, path, ordinal, write, is_deleting, kubelet } = task;
    let (mut own_api, mut _turn) = (api, None);
    if let Some(kubelet) = &kubelet {
        let Some(clients) = kubelet.sees(&uid, is_deleting).await else {
            return (uid, Outcome::Failed);
        };
        (own_api, _turn) = (&clients.general, Some(kubelet.status_turn().await));
        let reads = if write == Write::Remove { READS_BEFORE_REMOVAL } else { 1 };
        for _ in 0..reads {
            match Box::pin(stats.send(own_api, "pod_read", &Call::get(&path).unread(), may_be_gone))
                .await
            {
                Ok(_) => {}
                Err(error) if pod_is_gone(&error) => return (uid, Outcome::Gone),
                Err(_) => return (uid, Outcome::Failed),
            }
        }
    }
    let (kind, Calls { before, call, after }) = match write {
        Write::Status(patch) => {
            let call = Call::patch_text(format!("{path}/status"), patch);
            ("pod_status", faults.around_status(call.unread(), ordinal))
        }
        Write::Remove if faults.skips_removal() => return (uid, Outcome::Gone),
        Write::Remove => {
            ("pod_delete", faults.around_removal(Call::remove_pod(&path, &uid).unread(), &path))
        }
    };
    let send_needless = async |call: Option<Call>| {
        if let Some(call) = call
            && let Err(error) = api.send(&call).await
        {
            error!("{call}: {error}");
        }
    };
    let is_stale = |error: &ApiError| pod_is_gone(error) || error.code() == Some(409);
    send_needless(before).await;
    let outcome = match stats.send(own_api, kind, &call, is_stale).await {
        Ok(body) => Outcome::Written(answer::version(&body).unwrap_or_default()),
        Err(error) if pod_is_gone(&error) => Outcome::Gone,
        Err(error) if is_stale(&error) => Outcome::Overtaken,
        Err(_) => Outcome::Failed,
    };
    send_needless(after).await;
    (uid, outcome)
}

/// An Event is tried once: none is worth a queue that grows through an outage.
pub(super) async fn record(api: &Api, call: Call, kubelet: Option<Kubelet>, stats: &Stats) {
    let own = kubelet.as_ref().and_then(|it| Some((it, &it.clients()?.events)));
    let _turn = OptionFuture::from(own.map(|it| it.0.event_turn())).await;
    let api = own.map_or(api, |it| it.1);
    let namespace_is_going = |error: &ApiError| {
        error.code() == Some(404) || error.to_string().contains("is being terminated")
    };
    let _ = stats.send(api, "event", &call, namespace_is_going).await;
}

/// Whether it was removed, or its name now belongs to a pod with another UID.
fn pod_is_gone(error: &ApiError) -> bool {
    match error {
        ApiError::Refused { code: 409, message } => message.contains("UID"),
        ApiError::Refused { code: 422, message } => message.contains("metadata.uid"),
        _ => error.code() == Some(404),
    }
}

/// The Node authorizer refuses a node the pods that it does not know of, yet or any more.
fn may_be_gone(error: &ApiError) -> bool {
    matches!(error.code(), Some(403 | 404))
}
