//! Reads the logs, the audit log and the API server's metrics at the end of each period.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kubegale_model::{
    base::names::{CONTROL_PLANE, CONTROLLER_MANAGER, FAKE_NODE},
    history::{
        Event, LogReading, Period,
        logs::{UNKNOWN_KIND_ERROR, is_crash},
    },
    scenario,
    scenario::{AllowedLog, Scenario},
};

use super::{Environment, Scraper};
use crate::{
    backend::{AUDIT, log_of},
    client::{Kind, is_built_in},
    error::{Context, Result},
    observe::{AuditCursor, Clients, LogCursor, Recorder},
    os::process::log_streams,
};

/// Shared with the thread that reads, so that a reading that is called off loses no place.
#[derive(Clone)]
pub(crate) struct Evidence(Arc<Mutex<Cursors>>);

struct Cursors {
    period: Period,
    logs: Vec<LogCursor>,
    audit: Option<AuditCursor>,
    /// A crash can be read with the rest of its period, before the process is known to be dead.
    has_read_a_crash: bool,
}

impl Evidence {
    pub(super) fn new(
        scenario: &Scenario,
        audited: Clients,
        environment: &Environment,
    ) -> Result<Self> {
        let file = |name| log_of(name, &environment.control_plane.logs);
        for name in scenario.processes.keys() {
            log_streams(&file(name))?;
        }
        let readable = scenario.components().filter(|name| {
            environment.connection().tenancy.is_owner() || !CONTROL_PLANE.contains(name)
        });
        let logs = readable
            .map(|name| LogCursor::new(name, file(name), scenario, &environment.options.redactor))
            .collect();
        let audit = audited.policy().map(|_| AuditCursor::new(audited, file(AUDIT)));
        Ok(Self(Arc::new(Mutex::new(Cursors {
            period: Period::Boot,
            logs,
            audit,
            has_read_a_crash: false,
        }))))
    }

    fn cursors(&self) -> MutexGuard<'_, Cursors> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The one that what is read from now on belongs to.
    pub(super) fn period(&self) -> Period {
        self.cursors().period
    }

    pub(super) fn begin(&self, period: Period) {
        self.cursors().period = period;
    }

    /// `pod` is the UID of the pod that it starts in, if any.
    pub(super) fn note_start(&self, process: &str, pod: Option<&str>) {
        let mut cursors = self.cursors();
        if let Some((audit, uid)) = cursors.audit.as_mut().zip(pod) {
            audit.note_pod(uid, process);
        }

        cursors
            .logs
            .iter_mut()
            .filter(|it| it.component() == process)
            .for_each(LogCursor::note_start);
    }

    /// After the cluster has failed, records the log of each component that crashed since the
    /// boot, and returns whether there is one.
    pub(crate) fn record_crashes(&self, recorder: &Recorder) -> bool {
        let Cursors { period, logs, has_read_a_crash, .. } = &mut *self.cursors();
        let logs = logs.iter_mut().filter(|it| CONTROL_PLANE.contains(&it.component()));
        for reading in logs.map(|log| log.read(*period)).filter(shows_a_crash) {
            *has_read_a_crash = true;
            recorder.record(Event::LogRead(reading.into()));
        }
        *has_read_a_crash
    }

    pub(super) async fn gather(
        &self,
        environment: &Environment,
        scraper: &Scraper<'_>,
        recorder: &Recorder,
    ) -> Result<()> {
        if let Some(nodes) = &environment.simulators.nodes {
            nodes.drain().await;
        }
        scraper.end_period().await;
        environment.gauge.sample(recorder);
        self.read_logs(false, environment, recorder).await
    }

    /// `is_early` says that the period goes on.
    pub(super) async fn read_logs(
        &self,
        is_early: bool,
        environment: &Environment,
        recorder: &Recorder,
    ) -> Result<()> {
        environment.control_plane.refresh_logs().await?;
        let of_shards = environment.control_plane.refresh_shard_logs().await.err();
        let of_shards = of_shards.map(|it| it.to_string());
        let (this, period, recorder) = (self.clone(), self.period(), recorder.clone());
        let read = tokio::task::spawn_blocking(move || {
            let Cursors { logs, audit, has_read_a_crash, .. } = &mut *this.cursors();
            for log in logs {
                let mut reading = LogReading { is_early, ..log.read(period) };
                if reading.component == FAKE_NODE {
                    reading.problem = reading.problem.or(of_shards.clone());
                }
                *has_read_a_crash |= shows_a_crash(&reading);
                recorder.record(Event::LogRead(reading.into()));
            }
            if let Some(audit) = audit.as_mut().filter(|_| !is_early) {
                audit.read(period, &recorder);
            }
        });
        read.await.could_not("read the logs")
    }
}

/// Whether a component of the control plane crashed, after the boot.
fn shows_a_crash(reading: &LogReading) -> bool {
    reading.period != Period::Boot
        && CONTROL_PLANE.contains(&reading.component.as_str())
        && reading.errors.iter().any(|line| is_crash(&line.text))
}

/// Records what the checks on logs and calls need to know of the cluster's kinds.
pub(crate) async fn list_kinds(
    scenario: &Scenario,
    environment: &Environment,
    recorder: &Recorder,
) -> Result<()> {
    if !environment.connection().tenancy.is_owner() || !environment.control_plane.serves_the_api() {
        return Ok(());
    }
    let kinds = environment.connection().discovery.all().await?;
    let custom = kinds.iter().filter(|kind| !kind.is_subresource() && !is_built_in(kind.group()));
    for kind in custom.filter(|_| scenario.allow_routine_races) {
        recorder.record(Event::LogAllowed(unknown_to_collector(kind)));
    }
    if scenario
        .expectations()
        .any(|it| it.evidence() == scenario::Evidence::Warnings && it.kind.is_some())
    {
        recorder.record(Event::KindsListed(kinds.iter().map(|it| it.kind.clone()).collect()));
    }
    if scenario
        .expectations()
        .any(|it| it.evidence() == scenario::Evidence::AuditLog && it.resource.is_some())
    {
        let names = kinds.iter().flat_map(|kind| {
            let (name, below) =
                kind.resource.split_at(kind.resource.find('/').unwrap_or(kind.resource.len()));
            [kind.resource.clone(), format!("{name}.{}{below}", kind.group())]
        });
        recorder.record(Event::ResourcesListed(names.collect()));
    }
    Ok(())
}

/// This is allowed only for a kind that the cluster has, so an owner of no such kind still fails.
fn unknown_to_collector(kind: &Kind) -> AllowedLog {
    AllowedLog::new(
        CONTROLLER_MANAGER,
        format!("{UNKNOWN_KIND_ERROR}{}/*/{}.", kind.group(), kind.kind),
        "The garbage collector learns of a new kind only every 30 s, and tries again.",
    )
}
