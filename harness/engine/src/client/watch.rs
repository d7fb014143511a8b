//! List and watch, with every break made known.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::{
    Api, ApiError, Call,
    objects::{List, Meta, Object},
    stream::{self, Event, GONE},
    with_deadline,
};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The server would otherwise end a watch within the hour, which would count as a gap.
const WATCH_SECONDS: u32 = 7 * 24 * 3600;

/// The server sends a bookmark each minute. A proxy can keep a connection up that leads nowhere.
const LONGEST_SILENCE: Duration = Duration::from_secs(100);
#[derive(Debug)]
pub(crate) enum Change<T> {
    /// All that there is now. After the first, it means that events were lost.
    Listed(Vec<T>),
    Applied(T),
    Deleted(Meta),
    /// No event will come until the next `Listed` or `Watching`.
    Broke(ApiError),
    /// The watch is open, and takes up where the last event or list left off.
    Watching,
}

impl Api {
    /// Tells `listen` of each change to the collection at `path`, with the time when its bytes
    /// arrived. `listen` cannot wait, so the server never finds us slow.
    pub(crate) async fn watch<T: Object + DeserializeOwned>(
        &self,
        path: &str,
        mut listen: impl FnMut(Instant, Change<T>),
    ) -> ! {
        let (mut version, mut pause) = (None, Duration::ZERO);
        loop {
            let before = version.clone();
            let Err(error) = self.watch_once(path, &mut version, &mut listen).await;
            // In a burst the server drops watchers that are doing well. Those come back at once.
            let was_working = before.is_some() && version != before;
            let must_list = before.is_some() && error.code() == Some(GONE);
            pause = if was_working || must_list {
                Duration::ZERO
            } else {
                (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
            };
            if error.code() == Some(GONE) {
                version = None;
            }
            listen(Instant::now(), Change::Broke(error));
            tokio::time::sleep(pause).await;
        }
    }

    async fn watch_once<T: Object + DeserializeOwned>(
        &self,
        path: &str,
        version: &mut Option<String>,
        listen: &mut impl FnMut(Instant, Change<T>),
    ) -> Result<!, ApiError> {
        let version = match version {
            Some(version) => version,
            None => {
                let list: List<T> = self.fetch(&Call::get(path).for_kind::<T>()).await?;
                listen(Instant::now(), Change::Listed(list.items));
                version.insert(list.metadata.resource_version)
            }
        };
        let separator = if path.contains('?') { '&' } else { '?' };
        let call = Call::get(format!(
            "{path}{separator}watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={version}"
        ));
        let answer = with_deadline(self.open(&call.for_kind::<T>())).await?;
        listen(Instant::now(), Change::Watching);
        let longest_silence = if self.is_guest { LONGEST_SILENCE } else { Duration::MAX };
        stream::read(answer, longest_silence, |arrived, event: Event<T>| {
            if let Some(change) = event.advance(version) {
                listen(arrived, change);
            }
        })
        .await
    }
}
