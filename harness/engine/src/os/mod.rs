//! The machine: processes, `/proc`, locks, private folders, certificates and threads.

mod command_output;
pub(crate) mod disk;
pub(crate) mod file_lock;
pub(crate) mod health;
pub(crate) mod log_spool;
pub(crate) mod log_tail;
pub(crate) mod pki;
pub(crate) mod private_dir;
pub(crate) mod process;
pub(crate) mod procfs;
pub(crate) mod rescan;
pub(crate) mod sandbox;
pub(crate) mod socket_path;
pub(crate) mod tls;
pub(crate) mod user_file;
pub(crate) mod wait;
pub(crate) mod worker;

/// Raises this process's limit on open files as far as it may, as every Go program does.
pub(crate) fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // If that is refused, the check that a run fits still sees the old limit.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
