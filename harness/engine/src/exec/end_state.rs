//! Waits after the last step for the controllers to rest, and for the objects to be as they should.

use std::{collections::BTreeMap, time::Duration};

use kubegale_model::{
    history::{Event, census::Difference},
    scenario::EndState,
};
use tokio::time::{Instant, sleep};

use super::{Runner, runner::GLANCE};
use crate::{error::ErrorKind, observe::CensusTaker};

/// Between two readings of objects that are not yet as they should be.
const PAUSE: Duration = Duration::from_millis(500);

impl Runner<'_> {
    pub(super) async fn wait_for_end_state(&self, end: &EndState, taker: &CensusTaker) {
        let (proxies, options) =
            (&self.environment.control_plane.proxies, &self.environment.options);
        options.stage("waiting for the end state");
        let since = Instant::now();
        let unrest = || {
            BTreeMap::from_iter(
                end.at_rest
                    .iter()
                    .filter_map(|it| Some((it.clone(), proxies.get(it)?.unrest(since)?))),
            )
        };
        // However short the patience, there is time to be seen at rest.
        let is_late = || since.elapsed() > end.patience().max(self.longest_quiet());
        let (restless, census) = loop {
            while !unrest().is_empty() && !is_late() {
                sleep(GLANCE).await;
            }
            let (restless, is_last) = (unrest(), is_late());
            self.wait_for_stragglers(false).await;
            let census = taker.take(end, options.takes_census).await;
            if is_last
                || census.as_ref().is_err_and(|it| it.kind() == ErrorKind::BadInput)
                || (unrest().is_empty()
                    && census.as_ref().is_ok_and(|it| Difference::all(end, it).is_empty()))
            {
                break (restless, census);
            }
            sleep(PAUSE).await;
        };
        let problem = census.as_ref().err().map(ToString::to_string);
        for (object, facts) in census.unwrap_or_default() {
            self.recorder.record(Event::ObjectCounted { object, facts });
        }
        self.recorder.record(Event::EndStateRead { restless, problem });
    }

    fn longest_quiet(&self) -> Duration {
        self.scenario.disturbances().map(|it| it.lag_or_default() * 3).max().unwrap_or_default()
            + Duration::from_secs(5)
    }
}
