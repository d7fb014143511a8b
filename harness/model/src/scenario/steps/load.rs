//! The demand on a workload, and how it moves.

use std::{collections::BTreeMap, f64::consts::TAU, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    base::units::{Percent, Quantity, duration},
    scenario::Trace,
};

/// Sets the total demand on a workload, which its Ready pods share evenly. What is not given is
/// left as it was.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Load {
    /// The workload's name.
    pub workload: String,
    /// Cores in all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Quantity>,
    /// Memory in all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Quantity>,
    /// The container that uses this CPU and memory; each pod's first by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// Totals of custom metrics, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub custom: BTreeMap<String, Quantity>,
    /// Values of external metrics, by name. Pods do not share these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub external: BTreeMap<String, Quantity>,
    /// How long the step lasts. The load moves evenly to the new amounts in this time.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub over: Option<Duration>,
    /// With `over`: the load swings to the new amounts and back, with this period.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub wave: Option<Duration>,
    /// A CSV file of amounts to play, relative to the scenario's file. `over` changes its speed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<PathBuf>,
    /// What each pod uses on top of its share once it runs; by default until it is Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup: Option<Box<Spike>>,
    /// What each pod uses once it is told to go; by default until it has stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shutdown: Option<Box<Spike>>,
    /// How old the samples are when they are served.
    #[serde(default, with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub lag: Option<Duration>,
    /// The share of the pods that have no sample, rounded up. The seed picks them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<Percent>,
}

/// What one pod's first container uses for a while.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Spike {
    /// Cores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Quantity>,
    /// Memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Quantity>,
    /// How long it lasts.
    #[serde(rename = "for", with = "duration::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub lasting: Option<Duration>,
}

/// Gives each optional key a setter.
macro_rules! setters {
    ($type:ty { $($(#[$doc:meta])* $key:ident: $value:ty,)* }) => {
        impl $type {$(
            $(#[$doc])*
            pub fn $key(self, $key: $value) -> Self {
                Self { $key: Some($key.into()), ..self }
            }
        )*}
    };
}
pub(crate) use setters;

setters!(Spike {
    /// Sets the cores.
    cpu: Quantity,
    /// Sets the memory.
    memory: Quantity,
    /// Sets how long it lasts.
    lasting: Duration,
});

setters!(Load {
    /// Sets the cores in all.
    cpu: Quantity,
    /// Sets the memory in all.
    memory: Quantity,
    /// Sets the container that uses them.
    container: impl Into<String>,
    /// Makes it a ramp, or sets how long a wave or a trace lasts.
    over: Duration,
    /// Makes it a wave with this period.
    wave: Duration,
    /// Plays a CSV file.
    trace: impl Into<PathBuf>,
    /// Sets what each pod uses as it starts.
    startup: Spike,
    /// Sets what each pod uses as it stops.
    shutdown: Spike,
    /// Sets how old the samples are.
    lag: Duration,
    /// Sets the share of the pods that have no sample.
    missing: Percent,
});

/// One of a workload's amounts. CPU and memory belong to a container, by default the first.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Series {
    Cpu(Option<String>),
    Memory(Option<String>),
    Custom(String),
    External(String),
}

/// Amounts, in billionths.
#[doc(hidden)]
pub type Levels = BTreeMap<Series, u128>;

impl Load {
    /// A change to the load of `workload`, to be filled by the other methods.
    pub fn new(workload: impl Into<String>) -> Self {
        Self { workload: workload.into(), ..Self::default() }
    }

    /// Sets the total of a custom metric.
    pub fn custom(mut self, metric: impl Into<String>, total: Quantity) -> Self {
        self.custom.insert(metric.into(), total);
        self
    }

    /// Sets the value of an external metric.
    pub fn external(mut self, metric: impl Into<String>, value: Quantity) -> Self {
        self.external.insert(metric.into(), value);
        self
    }

    /// The amounts that it names.
    #[doc(hidden)]
    pub fn levels(&self) -> Levels {
        let container = || self.container.clone();
        let resources =
            [(Series::Cpu(container()), &self.cpu), (Series::Memory(container()), &self.memory)];
        let resources =
            resources.into_iter().filter_map(|(series, it)| Some((series, it.as_ref()?)));
        let custom = self.custom.iter().map(|(name, it)| (Series::Custom(name.clone()), it));
        let external = self.external.iter().map(|(name, it)| (Series::External(name.clone()), it));
        resources.chain(custom).chain(external).map(|(series, it)| (series, it.nanos())).collect()
    }

    /// How long the step lasts.
    #[doc(hidden)]
    pub fn length(&self, trace: Option<&Trace>) -> Duration {
        self.over.or(trace.map(Trace::length)).unwrap_or_default()
    }

    /// The amounts at `time` into the step, which began with `before`.
    #[doc(hidden)]
    pub fn levels_at(&self, time: Duration, before: &Levels, trace: Option<&Trace>) -> Levels {
        let length = self.length(trace);
        let progress = if time >= length { 1.0 } else { time.div_duration_f64(length) };
        if let Some(trace) = trace {
            return trace.levels_at(trace.length().mul_f64(progress));
        }
        let way = self.wave.map_or(progress, |period| {
            (1.0 - (TAU * time.min(length).div_duration_f64(period)).cos()) / 2.0
        });
        let mut levels = self.levels();
        for (series, level) in &mut levels {
            *level = between(before.get(series).copied().unwrap_or(0), *level, way);
        }
        levels
    }
}

/// Exact at both ends.
pub(crate) fn between(from: u128, to: u128, way: f64) -> u128 {
    let part = if way >= 1.0 {
        from.abs_diff(to)
    } else {
        (from.abs_diff(to) as f64 * way).round() as u128
    };
    if to >= from { from + part } else { from.saturating_sub(part) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_a_ramp_and_a_wave() {
        let (seconds, to) = (Duration::from_secs, Load::new("web").cpu(Quantity::millicores(500)));
        let before = Load::new("web").cpu(Quantity::millicores(100)).levels();
        let millicores = |load: Load| {
            [0, 1, 2, 4, 9].map(|time| {
                load.levels_at(seconds(time), &before, None)[&Series::Cpu(None)] / 1_000_000
            })
        };
        assert_eq!(millicores(to.clone()), [500; 5]);
        assert_eq!(millicores(to.clone().over(seconds(4))), [100, 200, 300, 500, 500]);
        assert_eq!(millicores(to.over(seconds(8)).wave(seconds(4))), [100, 300, 500, 100, 100]);
    }
}
