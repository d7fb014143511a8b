//! The one way into a run's history.

use std::{
    collections::BTreeSet,
    env::consts,
    io,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use kubegale_model::{
    base::{Labels, Redactor},
    history::{ClusterState, Event, FORMAT_VERSION, Header, Moment, Record},
    scenario::Scenario,
};
use tokio::sync::{oneshot, watch};

use super::{history_file::HistoryFile, statuses::EarlierStatuses};
use crate::{
    error::{Context, Error, Result},
    options::Options,
    os::disk::check_free_space,
};

/// Stamps events with the run's clock, keeps the live state of the cluster, and queues them for the file.
#[derive(Clone)]
pub(crate) struct Recorder {
    origin: Instant,
    state: watch::Sender<ClusterState>,
    broken_watches: watch::Sender<i32>,
    queue: mpsc::Sender<Entry>,
    pub(crate) earlier_statuses: EarlierStatuses,
    /// `None` stands for all.
    label_keys: Option<Arc<BTreeSet<String>>>,
}

enum Entry {
    Record(Record),
    /// Hears when all before it is in the file.
    Flush(oneshot::Sender<()>),
}

impl Recorder {
    pub(crate) fn moment(&self, instant: Instant) -> Moment {
        Moment(0).plus(instant.saturating_duration_since(self.origin))
    }

    pub(crate) fn instant(&self, moment: Moment) -> Instant {
        self.origin + moment.since(Moment(0))
    }

    pub(crate) fn now(&self) -> Moment {
        self.moment(Instant::now())
    }

    pub(crate) fn record(&self, event: Event) -> Moment {
        let at = self.now();
        self.record_at(at, event);
        at
    }

    pub(crate) fn record_at(&self, at: Moment, event: Event) {
        self.state.send_if_modified(|state| {
            // A writer that has failed says so when it is finished.
            state.apply(at, &event) && self.queue.send(Entry::Record(Record { at, event })).is_ok()
        });
    }

    /// Those of `labels` that the history must keep.
    pub(crate) fn labels<'l>(&self, labels: impl Iterator<Item = (&'l str, &'l str)>) -> Labels {
        let kept =
            labels.filter(|it| self.label_keys.as_ref().is_none_or(|keys| keys.contains(it.0)));
        kept.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// Waits until the file holds all that has been recorded.
    pub(crate) async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let _ = self.queue.send(Entry::Flush(done));
        let _ = flushed.await;
    }

    pub(super) fn count_broken_watch(&self, change: i32) {
        self.broken_watches.send_modify(|count| *count += change);
    }

    /// Waits until every watch is open, and has stayed so for long enough to have been refused.
    pub(crate) async fn watches_restored(&self) {
        let mut broken = self.broken_watches.subscribe();
        loop {
            let _ = broken.wait_for(|&count| count == 0).await;
            if tokio::time::timeout(Duration::from_secs(1), broken.changed()).await.is_err() {
                return;
            }
        }
    }

    pub(crate) fn state(&self) -> watch::Receiver<ClusterState> {
        self.state.subscribe()
    }
}

/// Writes `history.jsonl` on a thread of its own, so that a slow disk delays no timestamp.
pub(crate) struct HistoryWriter {
    recorder: Recorder,
    thread: thread::JoinHandle<Result<()>>,
    path: PathBuf,
}

impl HistoryWriter {
    pub(crate) fn create(path: &Path, header: &Header, redactor: &Redactor) -> Result<Self> {
        let action = format!("write {}", path.display());
        let file = HistoryFile::create(path, header.clone(), redactor).could_not(&action)?;
        let (queue, records) = mpsc::channel();
        let write = move || write_records(file, &records).could_not(action);
        let thread = thread::Builder::new()
            .name("history".into())
            .spawn(write)
            .could_not("start a thread")?;
        let state = watch::Sender::new(ClusterState::live(&header.scenario));
        Ok(Self {
            recorder: Recorder {
                origin: Instant::now(),
                state,
                broken_watches: watch::Sender::new(0),
                queue,
                earlier_statuses: EarlierStatuses::default(),
                label_keys: header.scenario.label_keys().map(Arc::new),
            },
            thread,
            path: path.to_owned(),
        })
    }

    /// For a test that can add any expectation later.
    pub(crate) fn keep_all_labels(&mut self) {
        self.recorder.label_keys = None;
    }

    pub(crate) fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    /// Resolves if the evidence can no longer be written.
    pub(crate) async fn broken(&self) -> Error {
        loop {
            if self.thread.is_finished() {
                return Error::environment("the history could not be written");
            }
            if let Err(error) = check_free_space(&self.path, "--out") {
                return error;
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Ends the history. Later events are dropped.
    pub(crate) fn finish(self, stopped_by: Option<String>) -> Result<()> {
        self.recorder.record(Event::RunEnded { records: 0, stopped_by });
        self.thread
            .join()
            .unwrap_or_else(|_| Err(Error::environment("the history's writer panicked")))
    }
}

fn write_records(mut file: HistoryFile, queue: &mpsc::Receiver<Entry>) -> io::Result<()> {
    let mut written = 0;
    while let Ok(first) = queue.recv() {
        for entry in std::iter::once(first).chain(queue.try_iter()) {
            let mut record = match entry {
                Entry::Record(record) => record,
                Entry::Flush(done) => {
                    file.flush(false)?;
                    let _ = done.send(());
                    continue;
                }
            };
            if let Event::RunEnded { records, .. } = &mut record.event {
                *records = written;
                return file.append(record).and_then(|()| file.flush(true));
            }
            file.append(record)?;
            written += 1;
        }
        // A kill loses little, and a burst is written in few calls.
        file.flush(false)?;
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

impl crate::sim::EventSink for Recorder {
    fn now(&self) -> Moment {
        self.now()
    }

    fn record_at(&self, at: Moment, event: Event) {
        self.record_at(at, event);
    }
}

pub(crate) fn header(scenario: &Scenario, options: &Options, seed: u64) -> Header {
    Header {
        format_version: FORMAT_VERSION,
        kubegale: env!("CARGO_PKG_VERSION").to_owned(),
        started_at: format!("{:.0}", jiff::Timestamp::now()),
        platform: format!("{}-{}", consts::OS, consts::ARCH),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        backend: options.backend,
        profile: options.profile_for(scenario),
        seed,
        faults: options.faults.clone(),
        fault_one_in: options.fault_one_in,
        scenario: scenario.redacted(),
    }
}
