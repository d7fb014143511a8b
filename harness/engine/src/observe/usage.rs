//! Meters the CPU time and the memory of a process with all its children.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use kubegale_model::history::Usage;

use crate::{
    error::{Context, Result},
    os::{procfs, procfs::Stat},
};

/// A child that lives for less can escape the memory's peak. Its parent inherits its CPU time.
const PERIOD: Duration = Duration::from_millis(20);
/// What we may have missed for each child that was seen, and that nobody inherits from: its last
/// period, that of another which fell between two samples, and a tick of the kernel's counters.
const UNSEEN_MILLIS_PER_CHILD: u64 = 2 * PERIOD.as_millis() as u64 + 10;
/// Adding up shared pages makes the kernel walk them all, so it may take only this part of the time.
const SHARE_OF_TIME: u32 = 25;
/// While a process loads its program it shows no environment, and so no mark.
const LOOKS_AT_OTHERS: u8 = 3;
/// Listing `/proc` is most of a sample's cost. While no process begins, one sample in so many does it.
const SAMPLES_PER_LISTING: u32 = 50;

/// Samples all its groups in one pass over `/proc`, on a thread that ends with the last clone.
#[derive(Clone)]
pub(crate) struct Meters(Arc<Mutex<Census>>);

#[derive(Default)]
struct Census {
    /// By the id of each process group.
    groups: HashMap<u32, State>,
    /// The group of each mark.
    marks: HashMap<String, u32>,
    /// What each process of the machine has been found to be.
    known: HashMap<u32, Finding>,
    /// Those of them that are in a group, each with its group.
    members: Vec<(u32, u32)>,
    /// The machine's newest process id, and how many samples have passed since it changed.
    newest: (Option<u32>, u32),
}

#[derive(Clone, Copy)]
enum Finding {
    MemberOf(u32),
    /// How often it has been looked at.
    Other(u8),
}

/// One process group. It is metered until this is dropped.
pub(crate) struct Meter {
    meters: Meters,
    group: u32,
}

struct State {
    members: HashMap<u32, Member>,
    has_seen_any: bool,
    cpu_millis: u64,
    cpu_millis_taken: u64,
    /// Since the usage was last taken.
    unseen_cpu_millis: u64,
    bytes: u64,
    peak_bytes: u64,
    next_sum: Instant,
}

struct Member {
    last: Stat,
    /// The time of its ended children that has been counted, and that it has yet to inherit.
    counted_millis: u64,
}

impl Meters {
    pub(crate) fn start() -> Result<Self> {
        let census = Arc::default();
        let weak = Arc::downgrade(&census);
        let sample = move || {
            while let Some(census) = weak.upgrade() {
                Self(census).census().sample(None);
                thread::sleep(PERIOD);
            }
        };
        thread::Builder::new().name("meter".into()).spawn(sample).could_not("start a thread")?;
        Ok(Self(census))
    }

    fn census(&self) -> MutexGuard<'_, Census> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Must be called before the group's program starts.
    pub(crate) fn add(&self, group: u32) -> Meter {
        let state = State {
            members: HashMap::new(),
            has_seen_any: false,
            cpu_millis: 0,
            cpu_millis_taken: 0,
            unseen_cpu_millis: 0,
            bytes: 0,
            peak_bytes: 0,
            next_sum: Instant::now(),
        };
        let mut census = self.census();
        census.groups.insert(group, state);
        census.marks.insert(procfs::mark_of(group), group);
        Meter { meters: self.clone(), group }
    }
}

impl Meter {
    /// The CPU time so far and the memory now, while a process lives.
    pub(crate) fn now(&self) -> Option<(u64, u64)> {
        let census = self.meters.census();
        let state = census.groups.get(&self.group)?;
        (!state.members.is_empty()).then_some((state.cpu_millis, state.bytes))
    }

    /// The usage since the last call. `None` where there is no `/proc`.
    pub(crate) fn take(&self) -> Option<Usage> {
        let mut census = self.meters.census();
        census.groups.get_mut(&self.group)?.next_sum = Instant::now();
        census.sample(Some(self.group));
        let state = census.groups.get_mut(&self.group)?;
        state.members.values().for_each(|it| it.last.reset_peak());
        let earlier = std::mem::replace(&mut state.cpu_millis_taken, state.cpu_millis);
        let peak_bytes = std::mem::replace(&mut state.peak_bytes, state.bytes);
        let (cpu_millis, unseen_cpu_millis) =
            (state.cpu_millis - earlier, std::mem::take(&mut state.unseen_cpu_millis));
        state.has_seen_any.then_some(Usage { cpu_millis, unseen_cpu_millis, peak_bytes })
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let mut census = self.meters.census();
        census.groups.remove(&self.group);
        census.marks.retain(|_, group| *group != self.group);
    }
}

impl Census {
    /// Samples one group, or all.
    fn sample(&mut self, only: Option<u32>) {
        if only.is_some() || self.is_due_for_a_listing() {
            self.list(only.is_none());
        }
        let is_wanted = |group: u32| only.is_none_or(|it| it == group);
        let mut living = HashMap::<u32, Vec<Stat>>::new();
        for &(pid, group) in self.members.iter().filter(|it| is_wanted(it.1)) {
            living.entry(group).or_default().extend(Stat::of(pid));
        }
        for (group, state) in self.groups.iter_mut().filter(|it| is_wanted(*it.0)) {
            let living = living.remove(group).unwrap_or_default();
            state.has_seen_any |= !living.is_empty();
            state.weigh(&living);
            state.count_time(living);
        }
    }

    /// A process has its id a moment before `/proc` shows it, so a new one brings one listing more
    /// than its looks.
    fn is_due_for_a_listing(&mut self) -> bool {
        let newest = procfs::newest_pid();
        let is_same = newest.is_some() && newest == self.newest.0;
        let samples = if is_same { self.newest.1.wrapping_add(1) } else { 0 };
        self.newest = (newest, samples);
        samples <= LOOKS_AT_OTHERS.into() || samples % SAMPLES_PER_LISTING == 0
    }

    /// Finds the members of each group among the machine's processes.
    fn list(&mut self, counts_as_a_look: bool) {
        let earlier = std::mem::take(&mut self.known);
        self.members.clear();
        for pid in procfs::pids() {
            let finding = match earlier.get(&pid).copied().unwrap_or(Finding::Other(0)) {
                Finding::Other(looks @ ..LOOKS_AT_OTHERS) => {
                    let group = Stat::of(pid).and_then(|it| self.group_of(&it));
                    group.map_or(
                        Finding::Other(looks + u8::from(counts_as_a_look)),
                        Finding::MemberOf,
                    )
                }
                finding => finding,
            };
            if let Finding::MemberOf(group) = finding {
                self.members.push((pid, group));
            }
            self.known.insert(pid, finding);
        }
    }

    /// The shell that leads a group is kubegale's, and so is no member.
    fn group_of(&self, process: &Stat) -> Option<u32> {
        match self.groups.contains_key(&process.group) {
            true => Some(process.group).filter(|&group| group != process.pid),
            false => self.marks.get(&process.mark()?).copied(),
        }
    }
}

impl State {
    fn weigh(&mut self, living: &[Stat]) {
        let (began, sum) =
            (Instant::now(), || living.iter().map(Stat::proportional_bytes).sum::<u64>());
        if living.len() < 2 {
            self.bytes = living.first().map_or(0, |it| it.bytes);
        } else if began >= self.next_sum {
            self.bytes = sum();
            // A fork or an exit in the middle of a pass moves shares, and so counts some twice.
            if self.bytes > self.peak_bytes {
                self.bytes = self.bytes.min(sum());
            }
            self.next_sum = began + began.elapsed() * SHARE_OF_TIME;
        }
        let may_have_grown = |it: &&Stat| {
            self.members.get(&it.pid).is_none_or(|member| member.last.page_faults != it.page_faults)
        };
        let peaks = living.iter().filter(may_have_grown).map(Stat::peak_bytes);
        self.peak_bytes = peaks.fold(self.peak_bytes.max(self.bytes), u64::max);
    }

    /// A parent inherits the time of each child that it waits for. An orphan's is never inherited.
    fn count_time(&mut self, living: Vec<Stat>) {
        let mut living: HashMap<u32, Stat> = living.into_iter().map(|it| (it.pid, it)).collect();
        let ended = self.members.iter().filter(|(pid, _)| !living.contains_key(pid));
        let mut ended = Vec::from_iter(ended.map(|(&pid, it)| (it.last.started, pid)));
        ended.sort_unstable();
        for (_, pid) in ended.into_iter().rev() {
            let Some(Member { last, counted_millis }) = self.members.remove(&pid) else { continue };
            match self.members.get_mut(&last.parent).filter(|it| !it.last.ignores_children) {
                Some(parent) => {
                    parent.counted_millis +=
                        last.own_cpu_millis + last.children_cpu_millis + counted_millis;
                }
                None if last.parent == std::process::id() => {}
                None => self.unseen_cpu_millis += UNSEEN_MILLIS_PER_CHILD,
            }
        }
        for (pid, now) in living.drain() {
            let (own, children, counted) = self.members.get(&pid).map_or((0, 0, 0), |it| {
                (it.last.own_cpu_millis, it.last.children_cpu_millis, it.counted_millis)
            });
            let inherited = now.children_cpu_millis.saturating_sub(children);
            self.cpu_millis +=
                now.own_cpu_millis.saturating_sub(own) + inherited.saturating_sub(counted);
            self.members.insert(
                pid,
                Member { last: now, counted_millis: counted.saturating_sub(inherited) },
            );
        }
    }
}
