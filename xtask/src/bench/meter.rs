//! What a program uses, by the kernel's count.

use std::{
    fs,
    path::PathBuf,
    process::{Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use procfs_core::{
    CpuInfo, FromRead, Meminfo,
    process::{Stat, Status},
};

/// Linux counts in hundredths of a second, whatever its own tick.
const TICKS: f64 = 100.0;
pub(super) const POLL: Duration = Duration::from_millis(20);

/// Without what its children used.
pub(super) struct Spent {
    pub(super) seconds: f64,
    pub(super) cpu_seconds: f64,
    pub(super) peak_bytes: f64,
}

pub(super) fn run(command: &mut Command) -> Result<(ExitStatus, Spent)> {
    let (began, mut peak_bytes) = (Instant::now(), 0.0);
    let mut child =
        command.spawn().with_context(|| format!("start {:?}", command.get_program()))?;
    let folder = PathBuf::from(format!("/proc/{}", child.id()));
    // Until it is waited for, a process that has ended still shows its CPU time.
    let cpu_seconds = loop {
        let stat = Stat::from_file(folder.join("stat"))?;
        if stat.state == 'Z' {
            break (stat.utime + stat.stime) as f64 / TICKS;
        }
        peak_bytes = Status::from_file(folder.join("status"))?
            .vmhwm
            .map_or(peak_bytes, |it| it as f64 * 1024.0);
        thread::sleep(POLL);
    };
    let seconds = began.elapsed().as_secs_f64();
    Ok((child.wait()?, Spent { seconds, cpu_seconds, peak_bytes }))
}

/// The programs that the children of `pid` run.
pub(super) fn programs_below(pid: u32) -> Vec<PathBuf> {
    let program = |process: fs::DirEntry| {
        let parent = Stat::from_file(process.path().join("stat")).ok()?.ppid;
        fs::read_link(process.path().join("exe")).ok().filter(|_| parent.cast_unsigned() == pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(program).collect()
}

/// The CPU time so far of the child of `pid` that has this name.
pub(super) fn cpu_seconds_below(pid: u32, name: &str) -> Option<f64> {
    let processes = fs::read_dir("/proc").ok()?.flatten();
    let mut stats = processes.filter_map(|it| Stat::from_file(it.path().join("stat")).ok());
    let stat = stats.find(|it| it.ppid.cast_unsigned() == pid && it.comm == name)?;
    Some((stat.utime + stat.stime) as f64 / TICKS)
}

pub(super) fn machine() -> Result<String> {
    let (processors, memory) =
        (CpuInfo::from_file("/proc/cpuinfo")?, Meminfo::from_file("/proc/meminfo")?);
    Ok(format!(
        "{} cores of {}, with {:.1} GiB.",
        thread::available_parallelism()?,
        processors.model_name(0).unwrap_or(std::env::consts::ARCH),
        memory.mem_total as f64 / f64::from(1 << 30)
    ))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_programs_own_work_counts_and_its_childs_does_not() {
        let work = "i=0; while [ $i -lt 300000 ]; do i=$((i+1)); done";
        let spent = |script: &str| run(Command::new("sh").args(["-c", script])).unwrap();
        let ((_, own), (status, childs)) = (spent(work), spent(&format!("({work}); exit 7")));
        assert!(own.cpu_seconds > 4.0 * childs.cpu_seconds && own.peak_bytes > 100e3);
        assert_eq!(status.code(), Some(7));
    }
}
