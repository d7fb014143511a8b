//! One group's instances. Its target size is counted from them, so the two cannot part.

use std::{collections::HashSet, time::Instant};

use kubegale_model::scenario::{NodeGroup, Trouble};

use super::grpc::{Code, Refusal};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Its Node is to be made at this time.
    Booting(Instant),
    /// It will never have a Node.
    Lost,
    Failed {
        is_stock_out: bool,
    },
    Running,
    /// Its Node is to be deleted at this time.
    Stopping(Instant),
}

impl State {
    fn is_wanted(self) -> bool {
        !matches!(self, Self::Stopping(_))
    }
}

#[derive(Debug)]
pub(super) struct InstanceGroup {
    pub(super) name: String,
    /// What the autoscaler knows it by.
    pub(super) id: String,
    pub(super) spec: NodeGroup,
    /// The name of each one's Node, oldest first.
    pub(super) instances: Vec<(String, State)>,
    /// Its counts go down as they are used up.
    pub(super) trouble: Trouble,
    /// What the fault `target-size-drift` has failed to take off.
    pub(super) drift: usize,
    next_number: u32,
}

impl InstanceGroup {
    pub(super) fn new(name: &str, spec: &NodeGroup) -> Self {
        let (id, spec, trouble) = (name.to_owned(), spec.clone(), Trouble::new(name));
        Self {
            name: id.clone(),
            id,
            next_number: spec.count,
            spec,
            instances: Vec::new(),
            trouble,
            drift: 0,
        }
    }

    pub(super) fn bounds(&self) -> (usize, usize) {
        (self.spec.min.unwrap_or(0) as usize, self.spec.max.unwrap_or(0) as usize)
    }

    pub(super) fn target(&self) -> usize {
        self.instances.iter().filter(|it| it.1.is_wanted()).count() + self.drift
    }

    /// Returns the instances that it began, and why there are not more.
    pub(super) fn increase(&mut self, by: usize, now: Instant) -> (Vec<String>, Option<Refusal>) {
        let (name, mut begun, max) = (&self.name, Vec::new(), self.bounds().1);
        if self.target() + by > max {
            return (
                begun,
                Some((Code::FailedPrecondition, format!("{name} may have at most {max} nodes"))),
            );
        }
        for _ in 0..by {
            if let Some(quota) = self.trouble.quota.filter(|&quota| self.target() >= quota as usize)
            {
                return (
                    begun,
                    Some((
                        Code::ResourceExhausted,
                        format!("{name} has used up its quota of {quota}"),
                    )),
                );
            }
            let count_down = |count: &mut Option<u32>| {
                std::mem::replace(count, count.and_then(|it| it.checked_sub(1)))
            };
            let state = match count_down(&mut self.trouble.fail_create) {
                _ if self.trouble.stock_out == Some(true) => State::Failed { is_stock_out: true },
                Some(1) => State::Failed { is_stock_out: false },
                _ if count_down(&mut self.trouble.never_register) > Some(0) => State::Lost,
                _ => State::Booting(now + self.spec.boot.unwrap_or_default()),
            };
            begun.push(format!("{name}-{}", self.next_number));
            self.instances.extend(begun.last().map(|name| (name.clone(), state)));
            self.next_number += 1;
        }
        (begun, None)
    }

    /// An instance is stopped once, however often it is named.
    pub(super) fn delete(&mut self, name: &str, now: Instant) -> Result<(), Refusal> {
        let (group, min) = (&self.name, self.bounds().0);
        match self.instances.iter().find(|it| it.0 == name) {
            None => Err((Code::NotFound, format!("{name} is not in {group}"))),
            Some((_, State::Running)) if self.target() <= min => {
                Err((Code::FailedPrecondition, format!("{group} must keep {min} nodes")))
            }
            Some((_, state)) => {
                let delay =
                    self.spec.shutdown.filter(|_| *state == State::Running).unwrap_or_default();
                self.stop(&[name.to_owned()], now + delay);
                Ok(())
            }
        }
    }

    pub(super) fn stop(&mut self, names: &[String], at: Instant) {
        let chosen = self
            .instances
            .iter_mut()
            .filter(|(name, state)| state.is_wanted() && names.contains(name));
        chosen.for_each(|(_, state)| *state = State::Stopping(at));
    }

    /// The names of the instances whose state `is_chosen`, oldest first.
    pub(super) fn names(&self, is_chosen: impl Fn(State) -> bool) -> Vec<String> {
        self.instances.iter().filter(|it| is_chosen(it.1)).map(|it| it.0.clone()).collect()
    }

    /// Calls off the newest `count` of the instances that have no Node yet.
    pub(super) fn cancel(&mut self, count: usize, now: Instant) -> Result<(), Refusal> {
        let pending = self.names(|state| state.is_wanted() && state != State::Running);
        let refusal =
            || (Code::FailedPrecondition, format!("that would delete nodes of {}", self.name));
        let first = pending.len().checked_sub(count).ok_or_else(refusal)?;
        self.stop(&pending[first..], now);
        Ok(())
    }

    pub(super) fn resize(&mut self, to: usize, now: Instant) -> (Vec<String>, Option<Refusal>) {
        let wanted = self.names(State::is_wanted);
        self.stop(
            wanted.get(to..).unwrap_or_default(),
            now + self.spec.shutdown.unwrap_or_default(),
        );
        let (begun, refusal) = self.increase(to.saturating_sub(wanted.len()), now);
        // No autoscaler may be there to clear them away.
        let mut failed = self.names(|state| matches!(state, State::Failed { .. }));
        failed.retain(|name| begun.contains(name));
        self.stop(&failed, now);
        (
            begun,
            refusal.or(failed
                .first()
                .map(|name| (Code::Unavailable, format!("the instance {name} failed")))),
        )
    }

    /// Believes the cluster about which instances have a Node.
    pub(super) fn recount(&mut self, nodes: &[&str]) {
        let present = HashSet::<&str>::from_iter(nodes.iter().copied());
        self.instances
            .retain(|(name, state)| *state != State::Running || present.contains(name.as_str()));
        let known = HashSet::<String>::from_iter(self.names(|_| true));
        let found = nodes.iter().filter(|name| !known.contains(**name));
        self.instances.splice(..0, found.map(|&name| (name.to_owned(), State::Running)));
    }

    /// Takes note that the Node of `name` was made, or deleted.
    pub(super) fn carried_out(&mut self, name: &str, was_made: bool) {
        match self.instances.iter().position(|it| it.0 == name) {
            Some(index) if !was_made => drop(self.instances.remove(index)),
            Some(index) if self.instances[index].1.is_wanted() => {
                self.instances[index].1 = State::Running
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running(count: u32) -> InstanceGroup {
        let mut pool = InstanceGroup::new("a", &NodeGroup::new(count).between(1, 6));
        pool.recount(&["a-0", "a-1", "a-2"][..count as usize]);
        pool
    }

    #[test]
    fn a_scale_up_that_partly_fails_counts_what_it_began() {
        let (mut pool, now) = (running(1), Instant::now());
        pool.trouble = Trouble::new("a").quota(4).fail_create(2).never_register(1);
        let (begun, refusal) = pool.increase(5, now);
        assert_eq!(
            (begun.len(), refusal.unwrap().0, pool.target()),
            (3, Code::ResourceExhausted, 4)
        );
        let states = Vec::from_iter(pool.instances.iter().map(|it| it.1));
        assert_eq!(
            states[1..],
            [State::Lost, State::Failed { is_stock_out: false }, State::Booting(now)]
        );
        assert_eq!((pool.increase(3, now).0.len(), pool.target()), (0, 4));
        assert!(pool.cancel(4, now).is_err() && pool.cancel(3, now).is_ok());
        assert_eq!(pool.target(), 1);
    }

    #[test]
    fn a_delete_that_partly_fails_takes_off_what_it_stopped() {
        let (mut pool, now) = (running(3), Instant::now());
        let results = ["a-0", "a-0", "b-0", "a-1", "a-2"]
            .map(|name| pool.delete(name, now).err().map(|it| it.0));
        assert_eq!(
            results,
            [None, None, Some(Code::NotFound), None, Some(Code::FailedPrecondition)]
        );
        assert_eq!(pool.target(), 1);
    }

    #[test]
    fn a_recount_follows_the_cluster_and_keeps_what_is_on_its_way() {
        let mut pool = running(2);
        pool.increase(1, Instant::now());
        pool.recount(&["a-1", "a-9"]);
        assert_eq!(pool.names(|_| true), ["a-9", "a-1", "a-2"]);
    }
}
