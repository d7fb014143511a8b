//! The command lines of `compare` and `ab`.

use std::path::PathBuf;

use kubegale::{Fault, Profile};
use kubegale_model::{base::units::duration::Exact, report::comparison::Rules};

use super::RunArgs;

#[derive(clap::Args)]
pub(crate) struct CompareArgs {
    /// A folder that holds the runs to compare against
    pub(crate) base_dir: PathBuf,
    /// A folder that holds the runs to judge
    pub(crate) new_dir: PathBuf,
    #[command(flatten)]
    pub(crate) gates: GateArgs,
}

#[derive(clap::Args)]
#[command(mut_arg("repeat", |it| it.default_value("5").help("How many runs of each variant")), mut_arg("keep", |it| it.hide(true)))]
pub(crate) struct AbArgs {
    /// How the base differs from the other flags: kubernetes=V, etcd=V, bin-dir=DIR, process.NAME=FILE, autoscaler=FILE, kind-image=IMAGE, profile=NAME or fault=NAME
    #[arg(long, value_name = "KEY=VALUE", value_parser = variation)]
    pub(crate) base: Vec<Variation>,
    /// How the new variant does
    #[arg(long, value_name = "KEY=VALUE", value_parser = variation)]
    pub(crate) new: Vec<Variation>,
    #[command(flatten)]
    pub(crate) gates: GateArgs,
    #[command(flatten)]
    pub(crate) run: RunArgs,
}

#[derive(clap::Args)]
pub(crate) struct GateArgs {
    /// A measure that decides, with any tolerance of its own [default: podStartup.p50 and podDeletion.p50]
    #[arg(long = "gate", value_name = "MEASURE[=PERCENT]", value_parser = gate)]
    gates: Vec<(String, Option<f64>)>,
    /// How much worse a gated measure may get
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = share)]
    tolerance: f64,
    /// How much longer a gated time may get, where that is more and the gate has no tolerance of its own
    #[arg(long, value_name = "TIME", default_value = "20ms")]
    slack: Exact,
    /// Give every leg and phase
    #[arg(long)]
    all: bool,
    /// Print the comparison as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

impl GateArgs {
    pub(crate) fn rules(&self) -> Rules {
        Rules {
            gates: self.gates.clone(),
            tolerance: self.tolerance,
            slack: self.slack.0.as_secs_f64(),
            is_full: self.all,
        }
    }
}

fn share(text: &str) -> Result<f64, String> {
    let number = text.trim().strip_suffix('%').and_then(|it| it.trim().parse::<f64>().ok());
    number
        .filter(|it| it.is_finite() && *it >= 0.0)
        .map(|it| it / 100.0)
        .ok_or_else(|| "expected a percentage such as 10%".to_owned())
}

fn gate(text: &str) -> Result<(String, Option<f64>), String> {
    // A phase's name or a label can have `=` in it too.
    match text.rsplit_once('=').filter(|(name, tolerance)| {
        tolerance.ends_with('%') || !(name.contains(" during ") || name.contains(" for "))
    }) {
        Some((name, tolerance)) => Ok((name.trim().to_owned(), Some(share(tolerance)?))),
        None => Ok((text.trim().to_owned(), None)),
    }
}

#[derive(Clone)]
pub(crate) enum Variation {
    Kubernetes(String),
    Etcd(String),
    BinDir(PathBuf),
    Process(String, PathBuf),
    Autoscaler(PathBuf),
    KindImage(String),
    Profile(Profile),
    Fault(Fault),
}

fn variation(text: &str) -> Result<Variation, Box<dyn std::error::Error + Send + Sync>> {
    let (key, value) = text
        .split_once('=')
        .filter(|it| !it.1.is_empty())
        .ok_or("expected KEY=VALUE, such as kubernetes=1.33")?;
    Ok(match (key, key.strip_prefix("process.")) {
        ("kubernetes", _) => Variation::Kubernetes(value.into()),
        ("etcd", _) => Variation::Etcd(value.into()),
        ("bin-dir", _) => Variation::BinDir(value.into()),
        ("autoscaler", _) => Variation::Autoscaler(value.into()),
        ("kind-image", _) => Variation::KindImage(value.into()),
        ("profile", _) => Variation::Profile(value.parse()?),
        ("fault", _) => Variation::Fault(value.parse()?),
        (_, Some(name)) => Variation::Process(name.into(), std::path::absolute(value)?),
        _ => Err(
            "the key must be kubernetes, etcd, bin-dir, process.NAME, autoscaler, kind-image, profile or fault",
        )?,
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_gate_keeps_its_name_and_its_tolerance(name in "[a-z.]{1,9}( during [a-z=é]{1,5})?", percent in 0..999_u32) {
            prop_assert_eq!(gate(&name), Ok((name.clone(), None)));
            prop_assert_eq!(gate(&format!("{name}={percent}%")), Ok((name, Some(f64::from(percent) / 100.0))));
        }

        #[test]
        fn a_share_has_its_sign_and_is_a_finite_amount(text in "(-|inf|NaN|[0-9.e ]){0,5}%?") {
            if let Ok(share) = share(&text) {
                prop_assert!(text.ends_with('%') && share.is_finite() && share >= 0.0);
            }
        }

        #[test]
        fn a_variations_value_is_taken_as_it_is(value in "[a-z=:/. é]{1,9}") {
            prop_assert!(matches!(variation(&format!("kind-image={value}")), Ok(Variation::KindImage(it)) if it == value), "{}", value);
        }
    }
}
