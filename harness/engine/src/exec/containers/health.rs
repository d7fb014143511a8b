//! Runs a container's three probes.

use std::{cell::Cell, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{client::Identity, exec::probes::Action, os::sandbox::Network};

/// Until its first success, a probe is tried this often, so that no run waits out a long period.
const EAGER: Duration = Duration::from_millis(250);

pub(super) struct Prober<'a> {
    pub(super) container: &'a Value,
    pub(super) ports: &'a [(String, u16)],
    pub(super) network: &'a Network,
    pub(super) identity: &'a Identity,
    /// Whether a step has frozen it, for which it is not to be blamed.
    pub(super) is_paused: &'a Cell<bool>,
}

fn seconds(probe: &Value, key: &str) -> Duration {
    Duration::from_secs(probe[key].as_u64().unwrap_or(0))
}

fn count(probe: &Value, key: &str) -> u32 {
    probe[key].as_u64().unwrap_or(1) as u32
}

/// How long its probes may keep a healthy container from being Ready.
pub(super) fn delay_of(container: &Value) -> Duration {
    patience(&container["startupProbe"])
        .max(seconds(&container["readinessProbe"], "initialDelaySeconds"))
}

fn patience(probe: &Value) -> Duration {
    seconds(probe, "initialDelaySeconds")
        + seconds(probe, "periodSeconds").saturating_mul(count(probe, "failureThreshold"))
}

impl Prober<'_> {
    async fn try_once(&self, probe: &Value) -> Result<(), String> {
        Action::of(probe, self.ports)?
            .try_once(self.network, self.identity, seconds(probe, "timeoutSeconds"))
            .await
    }

    /// Tells `report` when the container is Ready, and when and why it is not. It ends only with a
    /// failure for which a kubelet would kill the container. `is_live` hears when that is not due.
    pub(super) async fn run(
        &self,
        report: impl Fn(Result<(), String>),
        is_live: impl Fn(),
    ) -> String {
        let (began, [startup, liveness, readiness]) = (
            Instant::now(),
            ["startupProbe", "livenessProbe", "readinessProbe"].map(|it| self.container.get(it)),
        );
        let wait_for = |probe| sleep_until(began + seconds(probe, "initialDelaySeconds"));
        if let Some(probe) = startup {
            wait_for(probe).await;
            while let Err(problem) = self.try_once(probe).await {
                if began.elapsed() > patience(probe) && !self.is_paused.get() {
                    return format!(
                        "its startup probe failed for {} s: {problem}",
                        patience(probe).as_secs()
                    );
                }
                report(Err(format!("Startup probe failed: {problem}")));
                sleep(EAGER).await;
            }
        }
        let readiness = async {
            match readiness {
                Some(probe) => {
                    wait_for(probe).await;
                    self.keep_readiness(probe, &report).await
                }
                None => report(Ok(())),
            }
            std::future::pending().await
        };
        let liveness = async {
            let Some(probe) = liveness else { return std::future::pending().await };
            // A kubelet's first probe comes at some point of its first period, which we leave whole.
            wait_for(probe).await;
            let mut failures = 0;
            loop {
                sleep(seconds(probe, "periodSeconds")).await;
                let outcome = self.try_once(probe).await;
                failures = if outcome.is_ok() || self.is_paused.get() { 0 } else { failures + 1 };
                if let Some(problem) =
                    outcome.err().filter(|_| failures >= count(probe, "failureThreshold"))
                {
                    return format!(
                        "its liveness probe failed, so a kubelet would have killed it: {problem}"
                    );
                }
            }
        };
        // A short run would otherwise end before a probe that can never pass had been tried.
        let first_sign_of_life = async {
            while let Some(probe) = self.container.get("livenessProbe")
                && self.try_once(probe).await.is_err()
            {
                sleep(EAGER).await;
            }
            is_live();
            std::future::pending().await
        };
        tokio::select! { never = readiness => never, never = first_sign_of_life => never, problem = liveness => problem }
    }

    async fn keep_readiness(&self, probe: &Value, report: &impl Fn(Result<(), String>)) {
        let (mut has_passed, mut last, mut in_a_row) = (false, false, 0);
        loop {
            let outcome = self.try_once(probe).await;
            in_a_row = if outcome.is_ok() == last { in_a_row + 1 } else { 1 };
            last = outcome.is_ok();
            has_passed |= last;
            if !has_passed
                || in_a_row
                    >= count(probe, if last { "successThreshold" } else { "failureThreshold" })
            {
                report(outcome.map_err(|it| format!("Readiness probe failed: {it}")));
            }
            sleep(if has_passed { seconds(probe, "periodSeconds") } else { EAGER }).await;
        }
    }
}
