//! What a kubelet checks of a pod that no scheduler has checked.

use std::ops::{AddAssign, SubAssign};

use kubegale_model::base::units::Quantity;

use super::spec::{Pod, Role};
use crate::{client::Amounts, sim::kubelet::Host};

const RESOURCES: [&str; 3] = ["pods", "cpu", "memory"];

/// Pods, thousandths of a core, and bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::sim::kubelet) struct Demand([u128; 3]);

pub(super) struct Rejection {
    pub(super) reason: String,
    pub(super) message: String,
}

impl Demand {
    pub(in crate::sim::kubelet) fn from_amounts(amounts: &Amounts) -> Self {
        Self(RESOURCES.map(|name| {
            let quantity = amounts.get(name).and_then(|text| text.parse::<Quantity>().ok());
            let unit = if name == "cpu" { 1_000_000 } else { 1_000_000_000 };
            quantity.map_or(0, |quantity| quantity.nanos().div_ceil(unit))
        }))
    }

    /// The most that a pod requests at any one time.
    pub(super) fn of(pod: &Pod) -> Self {
        let (mut lasting, mut peak) = (Self([1, 0, 0]), Self::default());
        for (role, container) in pod.containers() {
            let mut now = lasting;
            now += Self::from_amounts(&container.resources.requests);
            peak = Self(std::array::from_fn(|index| peak.0[index].max(now.0[index])));
            if role != Role::Init {
                lasting = now;
            }
        }
        // What the pod itself requests takes the place of its containers' sum.
        let own = Self::from_amounts(&pod.spec.resources.requests);
        peak.0.iter_mut().zip(own.0).filter(|(_, own)| *own > 0).for_each(|(sum, own)| *sum = own);
        peak += Self::from_amounts(&pod.spec.overhead);
        peak
    }

    /// The first resource of which the host lacks room for this beside `used`, with the amounts
    /// requested, used and there.
    fn shortage(self, used: Self, host: &Host) -> Option<(&'static str, [u128; 3])> {
        let amounts = |index: usize| [self, used, host.allocatable].map(|demand| demand.0[index]);
        let mut all = RESOURCES.into_iter().enumerate().map(|(index, name)| (name, amounts(index)));
        all.find(|&(_, [requested, used, capacity])| requested > 0 && requested + used > capacity)
    }
}

impl AddAssign for Demand {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(amount, more)| *amount += more);
    }
}

impl SubAssign for Demand {
    fn sub_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(amount, less)| *amount -= less);
    }
}

/// `used` is what the host's other pods request.
pub(super) fn refuse(pod: &Pod, host: &Host, used: Demand) -> Option<Rejection> {
    if let Some((name, [requested, used, capacity])) = Demand::of(pod).shortage(used, host) {
        let message = format!(
            "Node didn't have enough resource: {name}, requested: {requested}, used: {used}, capacity: {capacity}"
        );
        return Some(Rejection { reason: format!("OutOf{name}"), message });
    }
    let mut wanted = pod.spec.node_selector.iter();
    wanted.any(|(key, value)| host.labels.get(key) != Some(value)).then(|| Rejection {
        reason: "NodeAffinity".into(),
        message: "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"
            .into(),
    })
}

/// Why the pod would not fit even on an empty node.
pub(super) fn too_large(pod: &Pod, host: &Host) -> Option<String> {
    let (name, [requested, _, capacity]) = Demand::of(pod).shortage(Demand::default(), host)?;
    Some(format!(
        "Node didn't have enough capacity: {name}, requested: {requested}, capacity: {capacity}"
    ))
}
