//! The count that one metric proposes, by the formula of Kubernetes' documentation.

use std::ops::{AddAssign, RangeInclusive};

use crate::history::autoscaling::{Metric, MetricTarget};

/// Amounts are in thousandths.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Group {
    pub(super) pods: u32,
    pub(super) usage: u128,
    pub(super) requests: u128,
}

impl AddAssign for Group {
    fn add_assign(&mut self, other: Self) {
        self.pods += other.pods;
        self.usage += other.usage;
        self.requests += other.requests;
    }
}

/// One state of the pods, with one answer of a metrics API. Pods that are being deleted, have
/// failed or are gone are in no group, whatever samples there are of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Census {
    pub(super) counted: Group,
    pub(super) unready: Group,
    /// Those with no sample.
    pub(super) missing: Group,
    pub(super) lacks_a_request: bool,
    pub(super) replicas: u32,
    /// Running and Ready.
    pub(super) in_service: u32,
    /// The value of a metric that belongs to no pod.
    pub(super) total: Option<u64>,
}

/// The ratios of usage to target that change nothing.
pub(super) type Tolerated = RangeInclusive<f64>;

impl Census {
    /// `None` if the metric gives no answer. `nudge` moves each ratio by a hair, since releases
    /// differ in how they round at an edge.
    pub(super) fn proposal(
        &self,
        metric: &Metric,
        current: u32,
        tolerated: &Tolerated,
        nudge: f64,
    ) -> Option<u32> {
        let (target, count) =
            (metric.target, |ratio: f64, pods: u32| (ratio * f64::from(pods)).ceil() as u32);
        if !metric.source.is_per_pod() {
            let ratio = self.total? as f64 / target.amount() as f64 * nudge;
            return Some(match target {
                MetricTarget::Value(_) if tolerated.contains(&ratio) => current,
                MetricTarget::Value(_) => count(ratio, self.in_service),
                _ if tolerated.contains(&(ratio / f64::from(self.replicas))) => self.replicas,
                _ => count(ratio, 1),
            });
        }
        if self.lacks_a_request && matches!(target, MetricTarget::Utilization(_)) {
            return None;
        }
        let ratio_of = |group: Group| Some(group.figure(target)? as f64 / target.amount() as f64);
        let (ratio, mut all) = (ratio_of(self.counted)?, self.counted);
        // Pods that we know nothing of are assumed to speak against the change.
        if ratio < 1.0 {
            let usage = match target {
                MetricTarget::Utilization(percent) => {
                    self.missing.requests * u128::from(percent.max(100)) / 100
                }
                _ => u128::from(self.missing.pods) * u128::from(target.amount()),
            };
            all += Group { usage, ..self.missing };
        } else if ratio > 1.0 {
            all += Group { usage: 0, ..self.missing };
            all += Group { usage: 0, ..self.unready };
        }
        let revised = ratio_of(all)? * nudge;
        let proposal = count(revised, all.pods);
        let has_turned =
            (ratio < 1.0) != (revised < 1.0) || (revised < 1.0) != (proposal < current);
        Some(if tolerated.contains(&revised) || (all != self.counted && has_turned) {
            current
        } else {
            proposal
        })
    }

    /// Such as `cpu is 50% over 4 pods, target 50%`.
    pub(super) fn describe(&self, metric: &Metric) -> String {
        let spell = |amount: u128| match metric.target {
            MetricTarget::Utilization(_) => format!("{amount}%"),
            _ => crate::base::units::format_decimal(amount, 3),
        };
        let seen = match metric.source.is_per_pod() {
            true => self
                .counted
                .figure(metric.target)
                .map(|it| format!("{} over {} of the pods", spell(it), self.counted.pods)),
            false => self.total.map(|total| spell(total.into())),
        };
        format!(
            "{} is {}, target {}",
            metric.key,
            seen.as_deref().unwrap_or("unknown"),
            spell(metric.target.amount().into())
        )
    }
}

impl Group {
    /// Rounded down, as the HPA does.
    fn figure(self, target: MetricTarget) -> Option<u128> {
        match target {
            MetricTarget::Utilization(_) => (self.usage * 100).checked_div(self.requests),
            _ => self.usage.checked_div(self.pods.into()),
        }
    }
}

impl MetricTarget {
    fn amount(self) -> u64 {
        let (Self::Utilization(amount) | Self::AverageValue(amount) | Self::Value(amount)) = self;
        amount
    }
}
