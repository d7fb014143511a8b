//! The pool of pod IPs.

use std::{
    collections::{HashMap, hash_map::Entry},
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use ipnet::Ipv4Net;
use kubegale_model::scenario::NodeGroup;
use tracing::error;

/// Set aside for benchmarks, and routed nowhere.
pub(crate) const POD_NETWORK: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15);
/// Reserved too, though some clusters use it.
const WIDE_NETWORK: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(240, 0, 0, 0), 8);

/// The usual network, unless `groups` can hold more pods than it has addresses.
pub(crate) fn pod_network_for<'a>(groups: impl IntoIterator<Item = &'a NodeGroup>) -> Ipv4Net {
    let room = |group: &NodeGroup| group.max.unwrap_or(group.count) as usize * group.pods as usize;
    let room: usize = groups.into_iter().map(room).sum();
    if room <= POD_NETWORK.hosts().count() { POD_NETWORK } else { WIDE_NETWORK }
}

/// The second address of a dual-stack pod. It ends in the first, and so is as unique.
pub(super) fn in_ipv6(first: &str) -> Option<String> {
    const PREFIX: Ipv6Addr = Ipv6Addr::new(0xfd00, 0x198, 0x18, 0, 0, 0, 0, 0);
    let first = first.parse::<Ipv4Addr>().ok()?.to_bits();
    Some(Ipv6Addr::from_bits(PREFIX.to_bits() | u128::from(first)).to_string())
}

#[derive(Debug)]
pub(super) struct Addresses {
    first: u32,
    size: u32,
    /// The search goes on from here, so that a freed address rests as long as it can.
    next: u32,
    /// How many pods hold each. Pods that others started can share one.
    holders: HashMap<u32, u32>,
    is_exhausted: bool,
}

impl Addresses {
    /// The seed sets where to begin, which keeps two daemons in one cluster apart.
    pub(super) fn new(network: Ipv4Net, seed: u64) -> Self {
        let mut hosts = network.hosts().map(Ipv4Addr::to_bits);
        let first = hosts.next().unwrap_or_default();
        let size = hosts.next_back().map_or(1, |last| last - first + 1);
        Self {
            first,
            size,
            next: fastrand::Rng::with_seed(seed).u32(..size),
            holders: HashMap::new(),
            is_exhausted: false,
        }
    }

    fn offset(&self, address: IpAddr) -> Option<u32> {
        let IpAddr::V4(address) = address else { return None };
        address.to_bits().checked_sub(self.first).filter(|&offset| offset < self.size)
    }

    pub(super) fn hold(&mut self, address: IpAddr) {
        if let Some(offset) = self.offset(address) {
            *self.holders.entry(offset).or_default() += 1;
        }
    }

    pub(super) fn release(&mut self, address: IpAddr) {
        match self.offset(address).map(|offset| self.holders.entry(offset)) {
            Some(Entry::Occupied(mut holders)) if *holders.get() > 1 => *holders.get_mut() -= 1,
            Some(Entry::Occupied(holders)) => drop(holders.remove()),
            _ => {}
        }
    }

    /// Holds an address that nobody has.
    pub(super) fn take(&mut self) -> Option<IpAddr> {
        let was_exhausted =
            std::mem::replace(&mut self.is_exhausted, self.holders.len() >= self.size as usize);
        if self.is_exhausted {
            if !was_exhausted {
                error!(
                    "all {} pod IPs are in use, so new pods wait: choose a larger --cidr",
                    self.size
                );
            }
            return None;
        }
        let offset =
            (self.next..self.size).chain(0..self.next).find(|it| !self.holders.contains_key(it))?;
        self.next = (offset + 1) % self.size;
        self.holders.insert(offset, 1);
        Some(Ipv4Addr::from_bits(self.first + offset).into())
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.holders.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pod_that_the_nodes_can_hold_gets_an_address() {
        assert_eq!(pod_network_for([&NodeGroup::new(1000)]), POD_NETWORK);
        let mut pool =
            Addresses::new(pod_network_for([&NodeGroup::new(1000), &NodeGroup::new(1000)]), 1);
        assert!((0..220_000).all(|_| pool.take().is_some()));
    }

    #[test]
    fn an_address_is_given_again_only_once_it_is_free() {
        let mut pool = Addresses::new("10.0.0.0/30".parse().unwrap(), 1);
        let [first, second]: [IpAddr; 2] = ["10.0.0.1", "10.0.0.2"].map(|it| it.parse().unwrap());
        pool.hold(first);
        pool.hold(first);
        assert_eq!([pool.take(), pool.take()], [Some(second), None]);
        pool.release(first);
        assert_eq!(pool.take(), None);
        pool.release(first);
        assert_eq!(pool.take(), Some(first));
    }
}
