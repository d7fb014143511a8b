//! A run that a test drives from Rust.

use kubegale_model::{
    history::Event,
    scenario::{Expectation, Scenario, Step},
};

use super::Cluster;
use crate::{error::Result, exec::Runner};

/// A run under way, as the body of [`run_with`](crate::run_with) gets it.
pub struct Test<'a>(pub(super) Runner<'a>, pub(super) &'a Cluster);

impl Test<'_> {
    /// The cluster, for its client and kubeconfig.
    pub fn cluster(&self) -> &Cluster {
        self.1
    }

    /// Adds a phase, and takes its steps. A missed deadline is a verdict in the report, not an error.
    pub async fn phase(
        &mut self,
        name: impl Into<String>,
        steps: impl IntoIterator<Item = impl Into<Step>>,
    ) -> Result<()> {
        self.grow(|scenario| scenario.phase(name, steps))?;
        let outcome = self.0.play(self.0.scenario.phases.len() - 1).await;
        outcome.map_err(|error| error.redact(&self.0.environment.options.redactor))
    }

    /// Adds an expectation, which is judged with the others at the end.
    pub fn expect(&mut self, expectation: Expectation) -> Result<()> {
        self.grow(|scenario| scenario.expect(expectation))
    }

    /// Adds a check of your own to the report. If it does not hold, the run fails, but goes on.
    pub fn check(&self, name: impl Into<String>, holds: bool, message: impl Into<String>) {
        self.0.recorder.record(Event::Asserted {
            name: name.into(),
            holds,
            message: message.into(),
        });
    }

    fn grow(&mut self, add: impl FnOnce(Scenario) -> Scenario) -> Result<()> {
        let scenario = add(self.0.scenario.clone());
        // The ramp is over, and its own phases would be taken for clashes with it.
        let mut rest = scenario.clone();
        rest.ramp = None;
        rest.validate_so_far(&|_, _| Vec::new())?;
        crate::backend::check_fit(&scenario, &self.0.environment.options)?;
        let secrets = super::inputs::secret_inputs(&scenario);
        self.0.grow(scenario.with_secret_inputs(secrets));
        Ok(())
    }
}

impl std::fmt::Debug for Test<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Test").field("scenario", &self.0.scenario.name).finish_non_exhaustive()
    }
}
