//! Finds the runs at which a series of figures stepped up or down, and stayed there.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Fewer runs than this on one side are a blip.
pub(super) const FEWEST_ON_A_SIDE: usize = 4;
/// A smaller change is not worth a look, however sure it is.
const SMALLEST_CHANGE: f64 = 0.1;
/// No figure repeats more closely than this, even if these runs happen to.
const LEAST_NOISE: f64 = 0.01;
/// A run that lies so many deviations from its neighbours had bad luck.
const OUTLYING: f64 = 5.0;

/// The index of the first value after each step. The values are above zero, a step is at least
/// `least_step` high, and `risk` is the chance of finding one where there is none.
pub(super) fn of(values: &[f64], least_step: f64, risk: f64) -> Vec<usize> {
    let mut turns = Vec::new();
    split(
        &without_outliers(values.iter().map(|it| it.ln()).collect()),
        0,
        least_step,
        risk,
        &mut turns,
    );
    turns
}

pub(super) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// The median of seven neighbours follows a step, and ignores up to three odd runs.
fn without_outliers(logs: Vec<f64>) -> Vec<f64> {
    const AROUND: usize = 7;
    if logs.len() < AROUND {
        return logs;
    }
    // For normal noise, the median difference of two values is 0.95 deviations.
    let noise =
        median(&Vec::from_iter(logs.windows(2).map(|it| (it[1] - it[0]).abs()))).max(LEAST_NOISE);
    let cleaned = logs.iter().enumerate().map(|(index, &value)| {
        let usual =
            median(&logs[index.saturating_sub(AROUND / 2).min(logs.len() - AROUND)..][..AROUND]);
        if (value - usual).abs() > OUTLYING * noise { usual } else { value }
    });
    cleaned.collect()
}

/// Binary segmentation, by Student's test on the logarithms.
fn split(logs: &[f64], offset: usize, least_step: f64, risk: f64, turns: &mut Vec<usize>) {
    let places = FEWEST_ON_A_SIDE..(logs.len() + 1).saturating_sub(FEWEST_ON_A_SIDE);
    let squares = |side: &[f64]| {
        let mean = side.iter().sum::<f64>() / side.len() as f64;
        (mean, side.iter().map(|it| (it - mean).powi(2)).sum::<f64>())
    };
    let spread = |at: usize| squares(&logs[..at]).1 + squares(&logs[at..]).1;
    let Some(at) = places.clone().min_by(|a, b| spread(*a).total_cmp(&spread(*b))) else { return };
    let ((before, after), freedom) = (logs.split_at(at), logs.len() as f64 - 2.0);
    let variance = (spread(at) / freedom).max(LEAST_NOISE.powi(2));
    let error = (variance * (1.0 / before.len() as f64 + 1.0 / after.len() as f64)).sqrt();
    let t = (squares(after).0 - squares(before).0).abs() / error;
    // Bonferroni's correction, since each place was tried.
    let chance =
        StudentsT::new(0.0, 1.0, freedom).map_or(1.0, |it| 2.0 * it.sf(t)) * places.len() as f64;
    let (old, new) = (median(before).exp(), median(after).exp());
    if chance < risk
        && old.max(new) / old.min(new) > 1.0 + SMALLEST_CHANGE
        && (new - old).abs() >= least_step
    {
        split(before, offset, least_step, risk, turns);
        turns.push(offset + at);
        split(after, offset + at, least_step, risk, turns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Thirty runs with 5% of noise, and one in 20 twice as slow.
    fn runs(seed: u64, step: f64) -> Vec<f64> {
        let mut chance = fastrand::Rng::with_seed(seed);
        let run = |index| {
            let normal = (0..12).map(|_| chance.f64()).sum::<f64>() - 6.0;
            (0.05 * normal).exp()
                * if chance.u8(..20) == 0 { 2.0 } else { 1.0 }
                * if index >= 19 { step } else { 1.0 }
        };
        (0..30).map(run).collect()
    }

    /// As for a page of 50 measures.
    const RISK: f64 = super::super::RISK / 50.0;

    #[test]
    fn a_step_of_a_quarter_is_found_within_one_run() {
        let found = (0..200)
            .filter(|&seed| matches!(of(&runs(seed, 1.25), 0.0, RISK)[..], [18..=20]))
            .count();
        assert!(found >= 180, "{found}");
    }

    #[test]
    fn pages_of_50_steady_measures_seldom_show_a_turn() {
        let has_turn = |page: &u64| {
            (0..50).any(|measure| !of(&runs(page * 50 + measure, 1.0), 0.0, RISK).is_empty())
        };
        let wrong = (0..50).filter(has_turn).count();
        assert!(wrong <= 5, "{wrong}");
    }

    #[test]
    fn two_steps_are_both_found_and_a_blip_or_a_small_one_is_not() {
        let of_levels = |levels: &[(usize, f64)], least| {
            of(&Vec::from_iter(levels.iter().flat_map(|it| vec![it.1; it.0])), least, RISK)
        };
        assert_eq!(of_levels(&[(10, 1.0), (10, 1.5), (10, 3.0)], 0.0), [10, 20]);
        assert_eq!(of_levels(&[(28, 1.0), (2, 9.0)], 0.0), [0; 0]);
        assert_eq!(of_levels(&[(15, 1.0), (15, 1.05)], 0.0), [0; 0]);
        assert_eq!(of_levels(&[(15, 1.0), (15, 2.0)], 1.5), [0; 0]);
    }
}
