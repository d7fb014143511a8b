//! The search for the highest rate of churn that a cluster carries.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Churn, Expectation, Phase};
use crate::base::units::{Percent, Rate, duration};

/// After the phases, replaces a workload's pods at a rising rate until an expectation breaks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Ramp {
    /// The workload's name.
    pub workload: String,
    /// The first rate.
    pub from: Rate,
    /// The last rate, if nothing breaks.
    pub to: Rate,
    /// How much each rate is above the one before; 50% by default.
    #[serde(default = "default_by")]
    pub by: Percent,
    /// For how long each rate is kept up; 10 s by default.
    #[serde(default = "default_hold", with = "duration")]
    #[schemars(with = "String")]
    pub hold: Duration,
    /// The rate that must hold for the run to pass; `from` by default.
    #[serde(default, deserialize_with = "super::given", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Rate>")]
    pub at_least: Option<Rate>,
    /// Judged at each rate on its own. The first that does not pass ends the ramp.
    #[serde(rename = "while")]
    pub limits: Vec<Expectation>,
}

fn default_by() -> Percent {
    Percent(50)
}

fn default_hold() -> Duration {
    Duration::from_secs(10)
}

impl Ramp {
    pub(super) const MOST_RATES: usize = 100;

    /// Churns `workload` at rates from `from` to `to`.
    pub fn new(workload: impl Into<String>, from: Rate, to: Rate) -> Self {
        let (workload, by, hold) = (workload.into(), default_by(), default_hold());
        Self { workload, from, to, by, hold, at_least: None, limits: Vec::new() }
    }

    /// Sets how much each rate is above the one before.
    pub fn by(self, by: Percent) -> Self {
        Self { by, ..self }
    }

    /// Sets for how long each rate is kept up.
    pub fn hold(self, hold: Duration) -> Self {
        Self { hold, ..self }
    }

    /// Sets the rate that must hold for the run to pass.
    pub fn at_least(self, rate: Rate) -> Self {
        Self { at_least: Some(rate), ..self }
    }

    /// Adds an expectation that must hold at a rate for the ramp to go on.
    pub fn limit(mut self, expectation: Expectation) -> Self {
        self.limits.push(expectation);
        self
    }

    pub(crate) fn required(&self) -> Rate {
        self.at_least.unwrap_or(self.from)
    }

    /// Rising. The required rate is one of them, so that the verdict is never left open.
    #[doc(hidden)]
    pub fn rates(&self) -> Vec<Rate> {
        let (range, factor) =
            (self.from.each_second()..self.to.each_second(), 1.0 + f64::from(self.by.0) / 100.0);
        let between =
            (1..=Self::MOST_RATES as i32).map(|step| Rate::about(range.start * factor.powi(step)));
        let mut rates = vec![self.from, self.required(), self.to];
        rates.extend(between.filter(|rate| range.contains(&rate.each_second())));
        rates.sort_by(|a, b| a.each_second().total_cmp(&b.each_second()));
        rates.dedup_by(|a, b| a.each_second() == b.each_second());
        rates
    }

    #[doc(hidden)]
    pub fn phase_name(rate: Rate) -> String {
        format!("ramp at {rate}")
    }

    /// How many pods `rate` replaces.
    pub(super) fn pods_at(&self, rate: Rate) -> u64 {
        (rate.each_second() * self.hold.as_secs_f64()).ceil() as u64
    }

    /// The phase that tries `rate` on a workload of `replicas`, or why there is none.
    #[doc(hidden)]
    pub fn phase(&self, rate: Rate, replicas: u32) -> Result<Phase, String> {
        let (pods, workload) = (self.pods_at(rate), &self.workload);
        if pods > replicas.into() || replicas == 0 {
            return Err(format!("{rate} replaces {pods} pods, and {workload} has only {replicas}"));
        }
        let share = Percent((pods * 100).div_ceil(replicas.into()) as u16);
        Ok(Phase {
            name: Self::phase_name(rate),
            steps: vec![Churn::new(workload, share).rate(rate).into()],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rates_rise_to_the_top_and_include_the_required_one() {
        let rate = |text: &str| text.parse().unwrap();
        let shown = |ramp: Ramp| Vec::from_iter(ramp.rates().iter().map(Rate::to_string)).join(" ");
        let ramp = Ramp::new("web", rate("20/s"), rate("100/s")).at_least(rate("3000/m"));
        assert_eq!(shown(ramp), "20/s 30/s 45/s 3000/60s 68/s 100/s");
        assert_eq!(
            shown(Ramp::new("web", rate("1/2s"), rate("2/s"))),
            "1/2s 0.75/s 1.1/s 1.7/s 2/s"
        );
    }
}
