//! Runs a scenario at several sizes, in rounds, until the growth of its costs is clear.

use std::{collections::BTreeSet, num::NonZeroU16, pin::pin};

use kubegale_model::{
    report::search::{Gate, curves, needs_more_runs, sweep_report},
    scenario::Scenario,
};

use super::{Search, Trials};
use crate::{
    error::{Error, Result},
    options::Options,
};

const MOST_ROUNDS: u16 = 6;

/// A scenario at several sizes, and how its costs may grow.
#[derive(Debug, Clone)]
pub struct Sweep {
    over: String,
    sizes: Vec<(u64, Scenario)>,
    gates: Vec<Gate>,
    rounds: Option<NonZeroU16>,
}

impl Sweep {
    /// `name` says what grows. It takes three sizes or more, each with its scenario.
    pub fn over(name: impl Into<String>, sizes: impl IntoIterator<Item = (u64, Scenario)>) -> Self {
        let mut sizes = Vec::from_iter(sizes);
        sizes.sort_by_key(|it| it.0);
        Self { over: name.into(), sizes, gates: Vec::new(), rounds: None }
    }

    /// Adds a gate, such as `"cpuTime for operator=linear".parse()?`.
    pub fn gate(mut self, gate: Gate) -> Self {
        self.gates.push(gate);
        self
    }

    /// Runs each size this often. By default that is twice, and up to six times while a verdict is open.
    pub fn repeat(self, rounds: NonZeroU16) -> Self {
        Self { rounds: Some(rounds), ..self }
    }

    fn mistake(&self) -> Option<String> {
        let (over, sizes) = (&self.over, &self.sizes);
        if sizes.len() < 3 || BTreeSet::from_iter(sizes.iter().map(|it| it.0)).len() < sizes.len() {
            return Some(format!(
                "a sweep takes three or more different values of {over}, to tell fixed costs from growth"
            ));
        }
        (self.rounds == Some(NonZeroU16::MIN))
            .then(|| "an interval takes a --repeat of 2 or more".to_owned())
    }
}

/// Fits how each cost grows with the size. It fails if a count clearly grows faster than linearly, or a gate does not hold.
///
/// After an error, [`Error::partial_search`] has the report on the runs that had finished.
pub async fn sweep(sweep: &Sweep, options: &Options) -> Result<Search> {
    sweep_until(sweep, options, std::future::pending()).await
}

/// Like [`sweep`], but ends early when `interrupt` resolves, with a report on what there is.
pub async fn sweep_until(
    sweep: &Sweep,
    options: &Options,
    interrupt: impl Future<Output = ()>,
) -> Result<Search> {
    let (Sweep { over, sizes, gates, rounds }, interrupt) = (sweep, pin!(interrupt));
    sweep.mistake().map_or(Ok(()), |it| Err(Error::bad_input(it)))?;
    sizes.iter().try_for_each(|it| crate::testbed::validate(&it.1))?;
    let scenario = &sizes[sizes.len() - 1].1;
    let mut trials = Trials::new(&format!("sweep-{}", scenario.name), options, interrupt)?;
    let (mut runs, mut is_whole) = (Vec::new(), false);
    let outcome = async {
        for round in 1..=rounds.map_or(MOST_ROUNDS, NonZeroU16::get) {
            // The order turns round, so that a machine that drifts favours no size.
            for index in
                (0..sizes.len()).map(|it| if round % 2 == 1 { it } else { sizes.len() - 1 - it })
            {
                let (size, scenario) = &sizes[index];
                options.stage(format!("round {round}: {over}={size}"));
                if options.capabilities().controls_components {
                    let is_measured = |name: &&str| {
                        scenario.processes.get(*name).is_none_or(|it| !it.node_daemon)
                    };
                    trials.options.proxied =
                        scenario.targets().filter(is_measured).map(str::to_owned).collect();
                }
                let Some(trial) = trials.run(scenario, false).await? else { return Ok(()) };
                runs.push((*size, trial));
            }
            let are_complete = runs.iter().all(|it| it.1.detail.is_complete);
            if let Some(mistake) =
                gates.iter().find_map(|it| it.mistake(&runs)).filter(|_| are_complete)
            {
                return Err(Error::bad_input(mistake));
            }
            if rounds.is_none() && !needs_more_runs(&curves(scenario, &runs), gates, round) {
                break;
            }
        }
        is_whole = true;
        Ok(())
    }
    .await;
    trials.finish(sweep_report(scenario, over, &runs, gates, is_whole), outcome)
}
