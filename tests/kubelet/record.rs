//! Records what a real kubelet does in each case, or in those that are named.
//!
//!     cargo run --example record-kubelet -- KUBECONFIG [CASE...]
//!
//! It needs `kubectl`, and a cluster to throw away whose one node has the image `local/busybox:1`.
//!
//! To record its traffic, make such a cluster from `traffic/kind.yaml`, give it a minute to settle, and run:
//!
//!     traffic/play >played
//!     cargo run --example record-kubelet -- --traffic audit.log played >traffic/kubelet.tally

mod player;
mod tally;
mod trace;

use std::{env, fs, path::Path};

/// More pods at a time slow the kubelet down, and it then skips states.
const AT_ONCE: usize = 4;

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [flag, audit_log, played] = &arguments[..]
        && flag == "--traffic"
    {
        let [audit_log, played] = [audit_log, played].map(|it| fs::read_to_string(it).unwrap());
        return print!("{}", tally::tally(&audit_log, &played));
    }
    let (kubeconfig, names) = arguments.split_first().expect("name a kubeconfig");
    let mut cases = player::cases();
    cases.retain(|case| names.is_empty() || names.contains(&case.name));
    let home = tempfile::tempdir().unwrap();
    let player = player::Player {
        kubectl: Path::new("kubectl"),
        kubeconfig: Path::new(kubeconfig),
        home: home.path(),
    };
    for (case, trace) in cases.iter().zip(player.play_all(&cases, AT_ONCE)) {
        fs::write(&case.trace, trace).unwrap();
    }
}
