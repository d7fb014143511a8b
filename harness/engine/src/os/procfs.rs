//! What Linux's `/proc` says of processes and of the machine. Elsewhere, it all gives `None`.

use std::{
    collections::HashSet,
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use procfs_core::{
    ExplicitSystemInfo, FromRead, FromReadSI, KernelStats, LoadAverage, Meminfo, ProcessCGroups,
    net::{TcpNetEntries, TcpState},
    process,
};
use rustix::process::Signal;

/// The kernel keeps only so much of a program's name.
const NAME_LENGTH: usize = 15;

pub(crate) struct Stat {
    pub(crate) pid: u32,
    name: String,
    pub(crate) parent: u32,
    pub(crate) group: u32,
    /// In ticks since the machine booted.
    pub(crate) started: u64,
    pub(crate) has_ended: bool,
    pub(crate) own_cpu_millis: u64,
    /// Of those that it has waited for.
    pub(crate) children_cpu_millis: u64,
    pub(crate) bytes: u64,
    /// Its memory can grow only by one of these.
    pub(crate) page_faults: u64,
    /// The kernel then reaps its children, and their time goes to nobody.
    pub(crate) ignores_children: bool,
}

fn read<T: FromRead>(pid: u32, file: &str) -> Option<T> {
    T::from_file(format!("/proc/{pid}/{file}")).ok()
}

fn millis(ticks: u64) -> u64 {
    ticks * 1000 / rustix::param::clock_ticks_per_second()
}

impl Stat {
    pub(crate) fn of(pid: u32) -> Option<Self> {
        let stat: process::Stat = read(pid, "stat")?;
        Some(Self {
            pid,
            parent: stat.ppid.cast_unsigned(),
            group: stat.pgrp.cast_unsigned(),
            started: stat.starttime,
            has_ended: stat.state == 'Z',
            own_cpu_millis: millis(stat.utime + stat.stime),
            children_cpu_millis: millis((stat.cutime + stat.cstime).cast_unsigned()),
            bytes: stat.rss * rustix::param::page_size() as u64,
            page_faults: stat.minflt + stat.majflt,
            ignores_children: stat.sigignore & (1 << (Signal::CHILD.as_raw() - 1)) != 0,
            name: stat.comm,
        })
    }

    pub(crate) fn is_in(&self, group: u32) -> bool {
        self.group == group
    }

    /// Its resident memory, with each shared page divided among the processes that have it.
    pub(crate) fn proportional_bytes(&self) -> u64 {
        let rollup = read::<process::SmapsRollup>(self.pid, "smaps_rollup");
        rollup
            .and_then(|it| it.memory_map_rollup.iter().next()?.extension.map.get("Pss").copied())
            .unwrap_or(self.bytes)
    }

    /// The kernel keeps this, so that no peak falls between samples.
    pub(crate) fn peak_bytes(&self) -> u64 {
        read::<process::Status>(self.pid, "status").and_then(|it| it.vmhwm).unwrap_or(0) << 10
    }

    /// If this is refused, later periods show the peak so far.
    pub(crate) fn reset_peak(&self) {
        let _ = fs::write(format!("/proc/{}/clear_refs", self.pid), "5");
    }

    /// The mark of the group that it was started in, if it has one.
    pub(crate) fn mark(&self) -> Option<String> {
        let variables = fs::read(format!("/proc/{}/environ", self.pid)).ok()?;
        let mark = variables
            .split(|&byte| byte == 0)
            .find_map(|it| it.strip_prefix(MARK.as_bytes())?.strip_prefix(b"="))?;
        String::from_utf8(mark.to_vec()).ok()
    }
}

pub(crate) fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The id of the newest process or thread. Sandboxes such as gVisor do not say.
pub(crate) fn newest_pid() -> Option<u32> {
    Some(LoadAverage::from_file("/proc/loadavg").ok()?.latest_pid).filter(|&it| it > 0)
}

fn all() -> impl Iterator<Item = Stat> {
    pids().filter_map(Stat::of)
}

/// The variable by which a program's children are known once they have left its process group, as
/// `timeout` and `setsid` make them.
pub(crate) const MARK: &str = "KUBEGALE_GROUP";

/// No other group has it, even one with the same id.
pub(crate) fn mark_of(group: u32) -> String {
    format!("{group}.{}", Stat::of(group).map_or(0, |leader| leader.started))
}

/// Those in the group or with its mark, without the shell that leads it.
pub(crate) fn members(group: u32) -> impl Iterator<Item = Stat> {
    let (began, mark) =
        (Stat::of(group).map_or(u64::MAX, |leader| leader.started), Some(mark_of(group)));
    all().filter(move |it| {
        it.pid != group && (it.is_in(group) || (it.started >= began && it.mark() == mark))
    })
}

/// The process below `ancestor` that runs the program `name`.
pub(crate) fn descendant(ancestor: u32, name: &str) -> Option<u32> {
    let name = &name[..name.len().min(NAME_LENGTH)];
    let is_below = |it: &Stat| {
        std::iter::successors(Some(it.parent), |&pid| Some(Stat::of(pid)?.parent))
            .any(|pid| pid == ancestor)
    };
    all().find(|it| it.name == name && is_below(it)).map(|it| it.pid)
}

fn system() -> ExplicitSystemInfo {
    ExplicitSystemInfo {
        boot_time_secs: 0,
        ticks_per_second: rustix::param::clock_ticks_per_second(),
        page_size: rustix::param::page_size() as u64,
        is_little_endian: cfg!(target_endian = "little"),
    }
}

/// The loopback addresses at which the members of `group` listen, on the ports that are `wanted`.
/// `is_in_a_pod` says that they have a network of their own, which only our own child is outside.
pub(crate) fn listeners(
    group: u32,
    is_in_a_pod: bool,
    wanted: impl Fn(u16) -> bool,
) -> Vec<SocketAddr> {
    let inside = is_in_a_pod.then(|| members(group).find(|it| it.parent != std::process::id()));
    let Some(pid) = inside.map_or(Some(std::process::id()), |it| Some(it?.pid)) else {
        return Vec::new();
    };
    let tables = ["tcp", "tcp6"]
        .map(|it| TcpNetEntries::from_file(format!("/proc/{pid}/net/{it}"), &system()).ok());
    let mut sockets = Vec::from_iter(tables.into_iter().flatten().flat_map(|it| it.0));
    sockets.retain(|it| it.state == TcpState::Listen && wanted(it.local_address.port()));
    if sockets.is_empty() {
        return Vec::new();
    }
    let files = members(group)
        .filter_map(|it| fs::read_dir(format!("/proc/{}/fd", it.pid)).ok())
        .flatten()
        .flatten();
    let open = HashSet::<PathBuf>::from_iter(files.filter_map(|it| fs::read_link(it.path()).ok()));
    let ours = sockets
        .into_iter()
        .filter(|it| open.contains(Path::new(&format!("socket:[{}]", it.inode))));
    let addresses = ours.filter_map(|it| match it.local_address.ip() {
        ip if ip.is_unspecified() => Some((Ipv4Addr::LOCALHOST, it.local_address.port()).into()),
        ip => ip
            .to_canonical()
            .is_loopback()
            .then(|| (ip.to_canonical(), it.local_address.port()).into()),
    });
    addresses.collect()
}

/// The busy and the idle milliseconds of all processors. Time that a hypervisor took is busy.
pub(crate) fn machine() -> Option<(u64, u64)> {
    let it = KernelStats::from_file("/proc/stat", &system()).ok()?.total;
    let busy = it.user
        + it.nice
        + it.system
        + [it.irq, it.softirq, it.steal].into_iter().flatten().sum::<u64>();
    Some((millis(busy), millis(it.idle + it.iowait.unwrap_or(0))))
}

/// What Linux has to spare, or the tightest limit of our control groups if that is less.
pub(crate) fn free_memory() -> Option<u64> {
    let machine = Meminfo::from_file("/proc/meminfo").ok()?;
    let groups = ProcessCGroups::from_file("/proc/self/cgroup").map(|it| it.0).unwrap_or_default();
    let group = groups.iter().find(|it| it.hierarchy == 0).map_or("", |it| &it.pathname);
    let limit = tightest_limit(Path::new("/sys/fs/cgroup"), group);
    Some((machine.mem_available? + machine.swap_free).min(limit.unwrap_or(u64::MAX)))
}

fn tightest_limit(root: &Path, group: &str) -> Option<u64> {
    let limit = |group: &Path| {
        fs::read_to_string(root.join(group).join("memory.max")).ok()?.trim().parse().ok()
    };
    Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_is_that_of_our_group_or_of_one_above_it() {
        let root = tempfile::tempdir().unwrap();
        for (group, limit) in [("", "max"), ("ci", "500"), ("ci/job 7", "900"), ("other", "1")] {
            fs::create_dir_all(root.path().join(group)).unwrap();
            fs::write(root.path().join(group).join("memory.max"), format!("{limit}\n")).unwrap();
        }
        assert_eq!(["/ci/job 7", "/"].map(|it| tightest_limit(root.path(), it)), [Some(500), None]);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn our_own_figures_can_be_read() {
        let ours = Stat::of(std::process::id()).unwrap();
        assert!(
            ours.bytes > 1 << 20
                && ours.peak_bytes() > 1 << 20
                && ours.proportional_bytes() > 1 << 20
        );
        assert!(machine().unwrap().0 > 0 && free_memory().unwrap() > 1 << 20);
    }
}
