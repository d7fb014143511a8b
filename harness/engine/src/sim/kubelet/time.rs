//! The daemon's time: dates for objects, read off a monotonic clock.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

#[derive(Clone, Copy)]
pub(super) struct Clock(Instant, Timestamp);

impl Clock {
    pub(super) fn new() -> Self {
        Self(Instant::now(), Timestamp::now())
    }

    pub(super) fn at(self, instant: Instant) -> Timestamp {
        after(self.1, instant.saturating_duration_since(self.0))
    }

    pub(super) fn now(self) -> Timestamp {
        self.at(Instant::now())
    }

    pub(super) async fn sleep_until(self, time: Option<Timestamp>) {
        match time {
            Some(time) => tokio::time::sleep(between(self.now(), time)).await,
            None => std::future::pending().await,
        }
    }
}

pub(super) fn after(start: Timestamp, time: Duration) -> Timestamp {
    start.checked_add(time).unwrap_or(Timestamp::MAX)
}

/// Zero if `end` is not later.
pub(super) fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

/// A time in an object. The API server keeps whole seconds, so no more are compared.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Time(pub(super) Timestamp);

impl PartialEq for Time {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_second() == other.0.as_second()
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{:.0}", self.0))
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Seconds(i64);

        if !from.is_human_readable() {
            let Seconds(seconds) = Seconds::deserialize(from)?;
            return Timestamp::from_second(seconds).map(Self).map_err(D::Error::custom);
        }
        let text = Option::<String>::deserialize(from)?;
        text.map_or(Ok(Self::default()), |text| text.parse().map(Self).map_err(D::Error::custom))
    }
}

/// The pauses between attempts at one call.
#[derive(Debug, Default)]
pub(super) struct Backoff(Duration);

impl Backoff {
    pub(super) fn next(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(Duration::from_millis(200), Duration::from_secs(7));
        self.0
    }
}
