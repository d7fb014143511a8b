//! What the pods of one workload use: an even share of its load, and their spikes.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use kubegale_model::{
    base::units::Quantity,
    history::PodPhase,
    scenario::{Levels, Load, Series, Spike},
};

use crate::client::objects::Pod;

/// Billionths of a core and of a byte.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Amount {
    pub(super) cpu: u128,
    pub(super) memory: u128,
}

impl std::ops::Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cpu: self.cpu + other.cpu, memory: self.memory + other.memory }
    }
}

/// What one pod uses at one moment.
#[derive(Debug, Clone, Default)]
pub(super) struct Sample {
    pub(super) containers: Vec<(String, Amount)>,
    pub(super) custom: BTreeMap<String, u128>,
}

/// A pod, with what the API server does not keep.
#[derive(Debug, Clone)]
pub(super) struct Resident {
    pub(super) pod: Pod,
    pub(super) workload: String,
    running_since: Option<Instant>,
    deleting_since: Option<Instant>,
    has_been_ready: bool,
    /// The CPU and memory that its annotations fix.
    fixed: [Option<u128>; 2],
}

impl Resident {
    pub(super) fn new(pod: Pod, before: Option<&Self>, now: Instant) -> Self {
        let before = before.filter(|it| it.pod.metadata.uid == pod.metadata.uid);
        let annotated = |key: &str| {
            let text = pod.metadata.annotations.get(key)?;
            let is_new = before.is_none_or(|it| it.pod.metadata.annotations.get(key) != Some(text));
            let parsed = text.parse::<Quantity>();
            if let (Err(problem), true) = (&parsed, is_new) {
                tracing::error!(
                    "pod {}/{}: annotation {key}: {problem}",
                    pod.metadata.namespace,
                    pod.metadata.name
                );
            }
            Some(parsed.ok()?.nanos())
        };
        Self {
            workload: crate::client::names::workload_of(&pod.metadata),
            running_since: (pod.status.phase == PodPhase::Running)
                .then(|| before.and_then(|it| it.running_since).unwrap_or(now)),
            deleting_since: pod
                .metadata
                .is_deleting()
                .then(|| before.and_then(|it| it.deleting_since).unwrap_or(now)),
            has_been_ready: pod.is_ready() || before.is_some_and(|it| it.has_been_ready),
            fixed: ["kwok.x-k8s.io/usage-cpu", "kwok.x-k8s.io/usage-memory"].map(annotated),
            pod,
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.running_since.is_some() && self.pod.containers().any(|it| !self.pod.is_down(&it.name))
    }

    pub(super) fn serves(&self) -> bool {
        self.is_running() && self.pod.is_ready() && self.deleting_since.is_none()
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Demand {
    pub(super) levels: Levels,
    startup: Spike,
    shutdown: Spike,
    pub(super) lag: Duration,
    /// In percent.
    pub(super) missing: usize,
}

impl Demand {
    /// Takes all of `load` but its amounts.
    pub(super) fn adopt(&mut self, load: &Load) {
        self.startup = load.startup.as_deref().unwrap_or(&self.startup).clone();
        self.shutdown = load.shutdown.as_deref().unwrap_or(&self.shutdown).clone();
        self.lag = load.lag.unwrap_or(self.lag);
        self.missing = load.missing.map_or(self.missing, |share| share.0.into());
    }

    fn spike(&self, pod: &Resident, now: Instant) -> Amount {
        let (spike, since, by_default) = match pod.deleting_since {
            Some(since) => (&self.shutdown, since, true),
            None => (&self.startup, pod.running_since.unwrap_or(now), !pod.has_been_ready),
        };
        let is_on = spike.lasting.map_or(by_default, |time| now.duration_since(since) < time);
        let nanos = |amount: &Option<Quantity>| {
            amount.as_ref().filter(|_| is_on).map_or(0, Quantity::nanos)
        };
        Amount { cpu: nanos(&spike.cpu), memory: nanos(&spike.memory) }
    }

    /// `serving` is how many pods share the load.
    pub(super) fn sample(&self, pod: &Resident, serving: usize, now: Instant) -> Sample {
        let share = |total: &u128| if pod.serves() { total / serving as u128 } else { 0 };
        let of = |series: Series| self.levels.get(&series).map_or(0, share);
        let of_container = |name: Option<&String>| Amount {
            cpu: of(Series::Cpu(name.cloned())),
            memory: of(Series::Memory(name.cloned())),
        };
        let running = pod.pod.containers().enumerate().filter(|(_, it)| !pod.pod.is_down(&it.name));
        let containers = running.map(|(index, container)| {
            let named = of_container(Some(&container.name));
            let used =
                if index == 0 { named + of_container(None) + self.spike(pod, now) } else { named };
            let [cpu, memory] =
                pod.fixed.map(|fixed| fixed.map(|whole| if index == 0 { whole } else { 0 }));
            (
                container.name.clone(),
                Amount { cpu: cpu.unwrap_or(used.cpu), memory: memory.unwrap_or(used.memory) },
            )
        });
        let custom = self.levels.iter().filter_map(|(series, total)| match series {
            Series::Custom(name) => Some((name.clone(), share(total))),
            _ => None,
        });
        Sample { containers: containers.collect(), custom: custom.collect() }
    }
}
