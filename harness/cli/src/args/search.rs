//! The command lines of `explore` and `sweep`.

use std::{num::NonZeroU16, path::PathBuf};

use kubegale::{Options, builtin, report::Gate};
use kubegale_model::base::units::duration::Exact;

use super::{ControlPlaneArgs, ParamArgs};
use crate::outcome::Failure;

#[derive(clap::Args)]
pub(crate) struct ExploreArgs {
    /// Whose calls to disturb: a process, kube-controller-manager or kube-scheduler
    #[arg(long, value_name = "COMPONENT")]
    pub(crate) target: String,
    /// No plan begins after this time
    #[arg(long, value_name = "TIME", default_value = "15m")]
    pub(crate) budget: Exact,
    #[command(flatten)]
    pub(crate) search: SearchArgs,
}

#[derive(clap::Args)]
pub(crate) struct SweepArgs {
    /// The parameter that sets the size, with three values or more
    #[arg(long, value_name = "NAME=V,V,V", value_parser = sizes)]
    pub(crate) over: (String, Vec<u64>),
    /// How a measure may grow: constant, linear or quadratic, or as in MEASURE<1.2
    #[arg(long = "gate", value_name = "MEASURE=GROWTH")]
    pub(crate) gates: Vec<Gate>,
    /// How many runs of each size [default: 2, and up to 6 while a verdict is open]
    #[arg(long, value_name = "N")]
    pub(crate) repeat: Option<NonZeroU16>,
    #[command(flatten)]
    pub(crate) search: SearchArgs,
}

fn sizes(text: &str) -> Result<(String, Vec<u64>), &'static str> {
    let parse = |(name, values): (&str, &str)| {
        Some((
            name.to_owned(),
            values.split(',').map(|it| it.trim().parse().ok()).collect::<Option<_>>()?,
        ))
    };
    text.split_once('=')
        .and_then(parse)
        .ok_or("expected a parameter and whole numbers, such as nodes=10,20,40")
}

#[derive(clap::Args)]
pub(crate) struct SearchArgs {
    /// A built-in name or the path of a file
    #[arg(value_name = "SCENARIO")]
    pub(crate) scenario: PathBuf,
    #[command(flatten)]
    pub(crate) params: ParamArgs,
    /// A release, such as 1.33 or 1.33.4 [default: the newest pinned]
    #[arg(long, value_name = "V")]
    kubernetes: Option<String>,
    #[command(flatten)]
    control_plane: ControlPlaneArgs,
    /// The seed of every random choice, in all runs [default: a new one, which the report gives]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The search gets a folder below this one
    #[arg(long, value_name = "DIR", default_value = "kubegale-runs")]
    out: PathBuf,
}

impl SearchArgs {
    pub(crate) fn options(&self) -> Result<Options, Failure> {
        let options =
            self.seed.into_iter().fold(self.control_plane.options().out(&self.out), Options::seed);
        let release = self.kubernetes.as_deref().map(builtin::release).transpose()?;
        Ok(release.into_iter().fold(options, Options::kubernetes))
    }
}
