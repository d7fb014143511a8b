//! Samples the CPU time and memory of each process, and the machine's load.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use kubegale_model::history::{Event, HARNESS, MachineSample, ProcessSample};

use super::{Meter, Recorder};
use crate::os::{procfs, procfs::Stat};

const PERIOD: Duration = Duration::from_secs(1);

pub(crate) enum Followed {
    Process(u32),
    WithChildren(std::sync::Weak<Meter>),
}

#[derive(Clone, Default)]
pub(crate) struct Gauge(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// With the CPU time that has been accounted for.
    followed: BTreeMap<String, (Followed, u64)>,
    /// When the last sample was taken, with the machine's busy and idle time then.
    last: Option<(Instant, (u64, u64))>,
}

impl Gauge {
    pub(crate) fn follow(&self, name: &str, what: Followed) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .followed
            .insert(name.to_owned(), (what, 0));
    }

    pub(crate) async fn keep_sampling(&self, recorder: &Recorder) -> ! {
        loop {
            self.sample(recorder);
            tokio::time::sleep(PERIOD).await;
        }
    }

    /// The first sample is not recorded, since it holds the boot.
    pub(crate) fn sample(&self, recorder: &Recorder) {
        let (Some(machine), now) = (procfs::machine(), Instant::now()) else { return };
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state
            .followed
            .entry(HARNESS.to_owned())
            .or_insert((Followed::Process(std::process::id()), 0));
        let processes = state.followed.iter_mut().filter_map(|(name, (what, accounted))| {
            let (total, bytes) = match what {
                Followed::Process(pid) => Stat::of(*pid).map(|it| (it.own_cpu_millis, it.bytes))?,
                Followed::WithChildren(meter) => meter.upgrade()?.now()?,
            };
            Some(ProcessSample {
                name: name.clone(),
                cpu_millis: total.saturating_sub(std::mem::replace(accounted, total)),
                bytes,
            })
        });
        let processes = processes.collect();
        if let Some((then, (busy, idle))) = state.last.replace((now, machine)) {
            let (busy_millis, idle_millis) =
                (machine.0.saturating_sub(busy), machine.1.saturating_sub(idle));
            let millis = now.duration_since(then).as_millis() as u64;
            recorder.record(Event::MachineSampled(MachineSample {
                millis,
                busy_millis,
                idle_millis,
                processes,
            }));
        }
    }
}
