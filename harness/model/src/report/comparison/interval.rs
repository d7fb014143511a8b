//! How much one set of figures is above another.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The ratio of two geometric means, with its confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Ratio {
    pub low: f64,
    pub best: f64,
    pub high: f64,
}

/// Welch's interval on the logarithms, since noise makes a time longer by a factor.
/// The values must be above zero, and each side needs two.
pub(super) fn ratio(base: &[f64], new: &[f64], confidence: f64) -> Ratio {
    let [(base_mean, base_variance, base_freedom), (new_mean, new_variance, new_freedom)] =
        [base, new].map(|values| {
            let (mean, count) = (log_mean(values), values.len() as f64);
            let squares: f64 = values.iter().map(|it| (it.ln() - mean).powi(2)).sum();
            (mean, squares / (count - 1.0) / count, count - 1.0)
        });
    let variance = base_variance + new_variance;
    let freedom = variance.powi(2)
        / (base_variance.powi(2) / base_freedom + new_variance.powi(2) / new_freedom);
    // With no spread at all, there are no degrees of freedom and no interval.
    let reach = StudentsT::new(0.0, 1.0, freedom)
        .map_or(0.0, |it| it.inverse_cdf(0.5 + confidence / 2.0) * variance.sqrt());
    let change = new_mean - base_mean;
    Ratio { low: (change - reach).exp(), best: change.exp(), high: (change + reach).exp() }
}

pub(super) fn log_mean(values: &[f64]) -> f64 {
    values.iter().map(|it| it.ln()).sum::<f64>() / values.len() as f64
}
