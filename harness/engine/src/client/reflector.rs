//! List and watch with the calls and the pauses of client-go's reflector.

use std::time::Duration;

use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::{Instant, sleep};

use super::{
    Api, ApiError, Call, Change,
    answer::Names,
    objects::{List, Meta, Object},
    stream::{self, Event, GONE},
    with_deadline,
};

const FIRST_PAUSE: Duration = Duration::from_millis(800);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// After so long with no failure, the pauses begin anew.
const RECOVERY: Duration = Duration::from_secs(120);
/// Each watch asks to be ended after so many seconds.
const WATCH_SECONDS: std::ops::Range<u32> = 300..600;

/// An object of which only the version is decoded, so that a watch can take up after it.
#[derive(Deserialize)]
#[serde(from = "Versioned")]
pub(crate) struct Unread(Meta);

#[derive(Deserialize)]
struct Versioned {
    #[serde(alias = "1")]
    metadata: Names,
}

impl From<Versioned> for Unread {
    fn from(object: Versioned) -> Self {
        let mut meta = Meta::default();
        meta.resource_version = object.metadata.resource_version;
        Self(meta)
    }
}

impl Object for Unread {
    fn meta(&self) -> &Meta {
        &self.0
    }
}

impl Api {
    /// Like [`watch`](Self::watch), but it puts the load of a Go client on the API server.
    pub(crate) async fn reflect<T: Object + DeserializeOwned>(
        &self,
        path: &str,
        mut listen: impl FnMut(Change<T>),
    ) -> ! {
        let path = format!("{path}{}", if path.contains('?') { '&' } else { '?' });
        let (mut version, mut is_listed) = ("0".to_owned(), false);
        let (mut pause, mut failed_at) = (Duration::ZERO, Instant::now());
        loop {
            let error = match is_listed {
                true => match self.follow(&path, &mut version, &mut listen).await {
                    Ok(()) => continue,
                    Err(error) => error,
                },
                // Boxed, so that a standing watch has no room for a list.
                false => match Box::pin(self.relist(&path, &mut version)).await {
                    Ok(items) => {
                        listen(Change::Listed(items));
                        is_listed = true;
                        continue;
                    }
                    Err(error) => error,
                },
            };
            // A server that is away or busy is asked for the same watch again.
            is_listed &= matches!(error.code(), None | Some(429));
            listen(Change::Broke(error));
            pause = if failed_at.elapsed() > RECOVERY {
                FIRST_PAUSE
            } else {
                (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
            };
            failed_at = Instant::now();
            sleep(pause.mul_f64(1.0 + fastrand::f64())).await;
        }
    }

    async fn relist<T: Object + DeserializeOwned>(
        &self,
        path: &str,
        version: &mut String,
    ) -> Result<Vec<T>, ApiError> {
        let limit = if version == "0" { "limit=500&" } else { "" };
        let call = Call::get(format!("{path}{limit}resourceVersion={version}"));
        match self.fetch::<List<T>>(&call.for_kind::<T>()).await {
            Ok(list) => {
                *version = list.metadata.resource_version;
                Ok(list.items)
            }
            Err(error) => {
                // The server no longer has that version, or does not have it yet.
                if matches!(error.code(), Some(GONE | 504)) {
                    version.clear();
                }
                Err(error)
            }
        }
    }

    /// Returns `Ok` when a watch has ended that can be taken up again at once.
    async fn follow<T: Object + DeserializeOwned>(
        &self,
        path: &str,
        version: &mut String,
        listen: &mut impl FnMut(Change<T>),
    ) -> Result<(), ApiError> {
        let seconds = fastrand::u32(WATCH_SECONDS);
        let call = Call::get(format!(
            "{path}allowWatchBookmarks=true&resourceVersion={version}&timeoutSeconds={seconds}&watch=true"
        ));
        let (answer, began) =
            (Box::pin(with_deadline(self.open(&call.for_kind::<T>()))).await?, Instant::now());
        listen(Change::Watching);
        let Err(error) = stream::read(answer, Duration::MAX, |_, event: Event<T>| {
            if let Some(change) = event.advance(version) {
                listen(change);
            }
        })
        .await;
        if error.code().is_none() && began.elapsed() > Duration::from_secs(1) {
            Ok(())
        } else {
            Err(error)
        }
    }
}
