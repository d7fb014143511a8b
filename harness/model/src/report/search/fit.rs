//! Fits `fixed + factor × size^exponent` to the runs of a sweep, with an interval for the exponent.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// A sweep judges several counts after each round, and each look is a chance for a false fail.
const CONFIDENCE: f64 = 0.99;
/// A few runs can agree by chance, so no figure is taken to be more exact than this share of it.
const LEAST_NOISE: f64 = 0.01;
/// A cost that rises by less than this share over all sizes has no exponent worth fitting.
const LEAST_RISE: f64 = 0.1;
/// Where the whole may rise more steeply than this, a square can hide behind the fixed part.
const NEARLY_FLAT: f64 = 0.5;
const GREATEST_EXPONENT: u32 = 4;

/// The power of the size with which a cost grows, and its 99% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exponent {
    /// The least that fits.
    pub low: f64,
    /// The one that fits best. It is 0 if the cost hardly rises.
    pub best: f64,
    /// The greatest that fits, up to 4.
    pub high: f64,
}

pub(super) struct Fit {
    pub(super) exponent: Exponent,
    pub(super) fixed: f64,
    /// The part that grows, at the largest size.
    pub(super) growing: f64,
}

struct Mean {
    /// As a share of the largest size.
    size: f64,
    value: f64,
    weight: f64,
}

/// The fixed part, the growing part, and the weighted sum of squares that they leave.
fn solve(means: &[Mean], exponent: f64) -> (f64, f64, f64) {
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        means.iter().map(|it| it.weight * term(it.size.powf(exponent), it.value)).sum::<f64>()
    };
    let total = sum(&|_, _| 1.0);
    let (x_mean, y_mean) = (sum(&|x, _| x) / total, sum(&|_, y| y) / total);
    let growing = sum(&|x, y| (x - x_mean) * (y - y_mean)) / sum(&|x, _| (x - x_mean).powi(2));
    let fixed = y_mean - growing * x_mean;
    (fixed, growing, sum(&|x, y| (y - fixed - growing * x).powi(2)))
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sizes must rise, and be three or more, each with a value. `grain` is the least step of a value that means anything.
pub(super) fn fit(sizes: &[(f64, &[f64])], grain: f64) -> Fit {
    let largest = sizes[sizes.len() - 1].0;
    // Noise makes a figure greater by a factor, so it is pooled as a share.
    let shares = sizes
        .iter()
        .flat_map(|(_, all)| all.iter().map(|it| (it - mean(all)) / mean(all).abs().max(grain)));
    let freedom = sizes.iter().map(|it| it.1.len() - 1).sum::<usize>().max(1) as f64;
    let noise = (shares.map(|it| it * it).sum::<f64>() / freedom).sqrt().max(LEAST_NOISE);
    let t = StudentsT::new(0.0, 1.0, freedom)
        .map_or(f64::INFINITY, |it| it.inverse_cdf(0.5 + CONFIDENCE / 2.0));
    let means = Vec::from_iter(sizes.iter().map(|(size, all)| {
        let spread = (noise * mean(all).abs()).max(grain);
        Mean { size: size / largest, value: mean(all), weight: all.len() as f64 / spread.powi(2) }
    }));

    let (first, last) = (&means[0], &means[means.len() - 1]);
    let (rise, doubt) =
        (last.value - first.value, t * (1.0 / first.weight + 1.0 / last.weight).sqrt());
    let is_clear = rise > doubt.max(LEAST_RISE * last.value);
    if !is_clear {
        // This is how steeply the whole may rise, fixed costs included.
        let smallest = if first.size > 0.0 { first.size } else { means[1].size / 2.0 };
        let most = (1.0 + (rise + doubt).max(0.0) / first.value.max(doubt.min(t * grain))).ln()
            / -smallest.ln();
        let high = match most {
            _ if last.value.max(first.value) <= grain => 0.0,
            ..NEARLY_FLAT => most,
            _ => GREATEST_EXPONENT.into(),
        };
        if high < NEARLY_FLAT || rise <= LEAST_RISE * last.value {
            let exponent = Exponent { low: 0.0, best: 0.0, high };
            return Fit { exponent, fixed: last.value, growing: 0.0 };
        }
    }
    let tried = Vec::from_iter(
        (1..=GREATEST_EXPONENT * 100)
            .map(|it| f64::from(it) / 100.0)
            .map(|it| (it, solve(&means, it).2)),
    );
    let (best, least) =
        tried.iter().copied().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    // Where no power fits the points, their distance from the best one counts as noise too.
    let misfit = (least / (means.len() as f64 - 3.0).max(1.0)).max(1.0);
    let fitting =
        Vec::from_iter(tried.iter().filter(|it| it.1 <= least + t * t * misfit).map(|it| it.0));
    let (low, high) =
        fitting.iter().fold((best, best), |(low, high), it| (low.min(*it), high.max(*it)));
    let (low, high) = if is_clear { (low, high) } else { (0.0, GREATEST_EXPONENT.into()) };
    let (fixed, growing, _) = solve(&means, best);
    Fit { exponent: Exponent { low, best, high }, fixed, growing }
}
