//! Plays a ramp: a phase for each rate, for as long as the checkers pass them.

use std::{fs::File, io::BufReader};

use kubegale_model::{
    history::{Event, History},
    report::{Verdict, judge},
    scenario::Ramp,
};

use super::folder::HISTORY;
use crate::{
    error::{Context, Result},
    exec::Runner,
};

impl Runner<'_> {
    pub(super) async fn ramp(&mut self, ramp: &Ramp) -> Result<()> {
        self.find(&ramp.workload).await?;
        for rate in ramp.rates() {
            let replicas = self.recorder.state().borrow().counts(&ramp.workload).replicas;
            let phase = match ramp.phase(rate, replicas) {
                Ok(phase) => phase,
                Err(reason) => {
                    self.recorder.record(Event::Skipped(format!("the rest of the ramp: {reason}")));
                    break;
                }
            };
            self.grow(self.scenario.clone().phase(phase.name, phase.steps));
            self.play(self.scenario.phases.len() - 1).await?;
            self.end_period().await?;
            if !self.has_held().await? {
                break;
            }
        }
        Ok(())
    }

    async fn has_held(&self) -> Result<bool> {
        self.recorder.flush().await;
        let path = self.dir.join(HISTORY);
        let judged = tokio::task::spawn_blocking(move || {
            let action = format!("read {}", path.display());
            let history = History::parse(BufReader::new(File::open(&path).could_not(&action)?))
                .could_not(&action)?;
            let levels = judge(&history.so_far()).capacity.map(|it| it.levels).unwrap_or_default();
            Ok(levels.iter().all(|level| level.verdict == Verdict::Pass))
        });
        judged.await.could_not("judge the ramp so far")?
    }
}
