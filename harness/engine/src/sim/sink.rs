//! How a simulator tells the history what it saw, and that its thread was kept from running.

use std::{sync::Arc, time::Duration};

use kubegale_model::history::{Event, GapCause, Moment};

const TICK: Duration = Duration::from_millis(20);
/// Shorter delays are the resolution of our measurements, and are not recorded.
const NOTICEABLE: Duration = Duration::from_millis(30);

/// The way into a run's history.
pub(crate) trait EventSink: Send + Sync {
    fn now(&self) -> Moment;

    fn record_at(&self, at: Moment, event: Event);

    fn record(&self, event: Event) -> Moment {
        let at = self.now();
        self.record_at(at, event);
        at
    }
}

pub(crate) type Sink = Arc<dyn EventSink>;

/// Records each time that the calling thread is kept from running, so that the cluster is not
/// blamed for it.
pub(crate) async fn watch_for_stalls(recorder: Option<&dyn EventSink>) -> ! {
    let Some(recorder) = recorder else { std::future::pending::<!>().await };
    let mut from = recorder.now();
    loop {
        tokio::time::sleep(TICK).await;
        let now = recorder.now();
        if now.since(from) > TICK + NOTICEABLE {
            recorder.record_at(now, Event::Gap { from, cause: GapCause::Stall });
        }
        from = now;
    }
}
