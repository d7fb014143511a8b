//! Elects one replica by a Lease.

use std::{
    env,
    time::{Duration, Instant},
};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, Client, ResourceExt, api::PostParams};
use tokio::time::sleep;
use tracing::info;

const LEASE_SECONDS: u16 = 3;
const PERIOD: Duration = Duration::from_millis(250);

/// Returns once this replica leads. The future that it returns ends when it no longer does.
pub(crate) async fn acquire(
    client: &Client,
    name: &str,
) -> anyhow::Result<impl Future<Output = anyhow::Error> + use<>> {
    let (leases, name, pod) =
        (Api::<Lease>::default_namespaced(client.clone()), name.to_owned(), env::var("HOSTNAME")?);
    let mut seen = (None, Instant::now());
    let mut lease = loop {
        let lease = leases.get(&name).await?;
        if lease.resource_version() != seen.0 {
            seen = (lease.resource_version(), Instant::now());
        }
        let is_free = lease.spec.as_ref().is_none_or(|it| it.holder_identity.is_none())
            || seen.1.elapsed().as_secs() >= LEASE_SECONDS.into();
        if is_free && let Ok(ours) = renew(&leases, lease, &pod).await {
            break ours;
        }
        sleep(PERIOD).await;
    };
    info!("leading");
    Ok(async move {
        loop {
            sleep(PERIOD).await;
            match renew(&leases, lease, &pod).await {
                Ok(renewed) => lease = renewed,
                Err(error) => return anyhow::Error::from(error).context("lost the Lease"),
            }
        }
    })
}

/// It fails if another replica has written the Lease meanwhile.
async fn renew(leases: &Api<Lease>, mut lease: Lease, pod: &str) -> kube::Result<Lease> {
    lease.spec = Some(LeaseSpec {
        holder_identity: Some(pod.to_owned()),
        lease_duration_seconds: Some(LEASE_SECONDS.into()),
        renew_time: Some(MicroTime(Timestamp::now())),
        ..LeaseSpec::default()
    });
    leases.replace(&lease.name_any(), &PostParams::default(), &lease).await
}
