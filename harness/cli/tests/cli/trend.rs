//! Each measure over saved runs.

use std::fs;

use crate::{Desk, canned::Canned};

/// Thirty runs with 4% of noise. From the 20th on, pods take `step` times as long.
pub(crate) fn thirty_runs(desk: &Desk, seed: u64, step: f64, is_hostile: bool) {
    let mut chance = fastrand::Rng::with_seed(seed);
    for run in 1..=30 {
        let noise = 0.04 * ((0..12).map(|_| chance.f64()).sum::<f64>() - 6.0);
        let start_ms = (400.0 * noise.exp() * if run >= 20 { step } else { 1.0 }) as u64;
        Canned { pods: 10, start_ms, is_hostile }.save(desk, &format!("runs/{run}"));
    }
}

#[test]
fn a_step_is_named_with_the_change_of_set_up_beside_it() {
    let desk = Desk::with("");
    thirty_runs(&desk, 1, 1.25, false);
    for run in 20..=30 {
        let file = desk.path(format!("runs/{run}/history.jsonl"));
        fs::write(
            &file,
            fs::read_to_string(&file).unwrap().replacen(r#""cores":2"#, r#""cores":1"#, 1),
        )
        .unwrap();
    }
    fs::write(desk.path("runs/trend.html"), "mine").unwrap();
    let said = desk.expect(0, "trend runs").stdout;
    assert_eq!(said.matches("  Run ").count(), 1, "{said}");
    for part in ["Run 20, 20,", "podStartup.p50 went from", "its set-up differs: cores: 2 → 1"] {
        assert!(
            said.contains(part)
                && fs::read_to_string(desk.path("runs/kubegale-trend.html"))
                    .unwrap()
                    .contains(part),
            "{said}"
        );
    }
    desk.expect(2, "trend nowhere");
}

#[test]
fn with_no_step_at_least_9_tries_of_10_name_no_run() {
    let is_quiet = |seed: &u64| {
        let desk = Desk::with("");
        thirty_runs(&desk, *seed, 1.0, false);
        desk.expect(0, "trend runs").stdout.contains("No measure turned.")
    };
    assert!((0..10).filter(is_quiet).count() >= 9);
}
