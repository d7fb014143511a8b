//! Turns one watch into events, and its breaks into gaps.

use std::collections::HashMap;

use kubegale_model::history::{Event, GapCause, Moment};
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::Recorder;
use crate::client::{Api, Change, group_of, is_built_in, objects::Object};

/// The event for an object as it is, and any for when it is gone. `None` if it is not ours.
pub(super) type Reading = Option<(Event, Option<Event>)>;

/// `opened` hears once the first list is recorded and the watch is open.
pub(super) async fn follow<T: Object + DeserializeOwned>(
    api: &Api,
    path: &str,
    recorder: &Recorder,
    opened: oneshot::Sender<()>,
    read: impl Fn(T) -> Reading,
) -> ! {
    let mut feed = Feed {
        recorder,
        first_open: Some(opened),
        farewells: HashMap::new(),
        last_heard: Moment(0),
        blind_since: None,
        unproven_since: None,
        is_unserved: false,
        is_unused: path.strip_prefix("/apis/").is_some_and(|it| !is_built_in(group_of(it))),
    };
    api.watch(path, |at, change| feed.apply(recorder.moment(at), change, &read)).await
}

struct Feed<'a> {
    recorder: &'a Recorder,
    first_open: Option<oneshot::Sender<()>>,
    /// What to record of each UID when it is gone.
    farewells: HashMap<String, Box<Event>>,
    last_heard: Moment,
    /// Since when events may be missing, while the watch is down.
    blind_since: Option<Moment>,
    /// The same, for a watch that is open again but has yet to bring an event. The server says
    /// that it cannot resume one only after it has opened it.
    unproven_since: Option<Moment>,
    /// Whether its CRD has been deleted. Nothing can be missed of a kind that is not served.
    is_unserved: bool,
    /// Whether it is a custom kind of which there has been no object yet. Each change of its CRD, such
    /// as an operator's new CA, ends the watch for good, and we then follow the kind as a new one.
    is_unused: bool,
}

impl Feed<'_> {
    fn apply<T: Object>(&mut self, at: Moment, change: Change<T>, read: &impl Fn(T) -> Reading) {
        if let Change::Applied(_) | Change::Deleted(_) = change {
            self.unproven_since = None;
        }
        if let (true, Change::Listed(_) | Change::Watching) = (self.is_unserved, &change) {
            self.is_unserved = false;
            self.recorder
                .record_at(at, Event::Gap { from: self.last_heard, cause: GapCause::WatchResumed });
        }
        match change {
            Change::Applied(object) => self.see(at, object, read),
            Change::Deleted(object) => self.forget(at, &object.uid),
            Change::Listed(objects) => {
                let mut vanished: std::collections::HashSet<String> =
                    self.farewells.keys().cloned().collect();
                objects.iter().for_each(|object| _ = vanished.remove(&object.meta().uid));
                vanished.iter().for_each(|uid| self.forget(at, uid));
                objects.into_iter().for_each(|object| self.see(at, object, read));
                self.end_gap(
                    at,
                    if self.is_unused { GapCause::WatchResumed } else { GapCause::WatchLost },
                );
            }
            Change::Watching => {
                self.end_gap(at, GapCause::WatchResumed);
                self.first_open.take().map(|open| open.send(()));
            }
            Change::Broke(error) if error.code() == Some(404) || self.is_unserved => {
                self.is_unserved = true;
                Vec::from_iter(self.farewells.keys().cloned())
                    .iter()
                    .for_each(|uid| self.forget(at, uid));
                if self.blind_since.take().is_some() {
                    self.recorder.count_broken_watch(-1);
                }
            }
            // It may have been dead for as long as it was silent.
            Change::Broke(_) if self.first_open.is_none() && self.blind_since.is_none() => {
                self.blind_since = Some(self.last_heard);
                self.recorder.count_broken_watch(1);
            }
            Change::Broke(_) => {}
        }
        self.last_heard = at;
    }

    fn see<T: Object>(&mut self, at: Moment, object: T, read: &impl Fn(T) -> Reading) {
        self.is_unused = false;
        let uid = object.meta().uid.clone();
        if let Some((seen, farewell)) = read(object) {
            self.farewells.extend(farewell.map(|farewell| (uid, Box::new(farewell))));
            self.recorder.record_at(at, seen);
        }
    }

    fn forget(&mut self, at: Moment, uid: &str) {
        if let Some(farewell) = self.farewells.remove(uid) {
            self.recorder.record_at(at, *farewell);
        }
    }

    fn end_gap(&mut self, at: Moment, cause: GapCause) {
        let Some(mut from) = self.blind_since.take() else { return };
        match cause {
            GapCause::WatchLost => from = self.unproven_since.take().unwrap_or(from),
            _ => _ = self.unproven_since.get_or_insert(from),
        }
        self.recorder.record_at(at, Event::Gap { from, cause });
        self.recorder.count_broken_watch(-1);
    }
}

impl Drop for Feed<'_> {
    fn drop(&mut self) {
        self.end_gap(self.recorder.now(), GapCause::WatchLost);
    }
}

#[cfg(test)]
mod tests {
    use kubegale_model::history::{History, PodState};
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        Options,
        client::{objects::Pod, scripted},
        observe::{HistoryWriter, watches::read_pod},
        report::Verdict,
        scenario::Scenario,
    };

    #[tokio::test]
    async fn a_deletion_in_a_gap_is_noticed_and_its_checks_cannot_pass() {
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        let pod = |name| json!({"metadata": {"name": name, "uid": name}, "status": status});
        let list = |pods: &[&'static str]| {
            json!({"metadata": {"resourceVersion": "1"}, "items": Value::from_iter(pods.iter().copied().map(pod))}).to_string()
        };
        let gone = json!({"type": "ERROR", "object": {"code": 410, "message": "too old"}});
        let bodies = [list(&["kept", "lost"]), String::new(), format!("{gone}\n"), list(&["kept"])];
        let api = scripted::serve(bodies.map(|body| (200, body)).into()).await;

        let text = "{version: 1, name: t, expect: [podDeletion.max < 1m, podDeletion.count == 1]}";
        let header =
            crate::observe::header(&Scenario::from_yaml(text).unwrap(), &Options::new(), 0);
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("history.jsonl");
        let history = HistoryWriter::create(&path, &header, &Default::default()).unwrap();
        let (mut state, opened) = (history.recorder().state(), oneshot::channel().0);
        let read = |pod: Pod| Some(read_pod(pod, Default::default()));
        let is_noticed = |pods: Vec<&PodState>| pods.len() == 1 && pods[0].name == "kept";
        tokio::select! {
            never = follow(&api, "/pods", history.recorder(), opened, read) => never,
            _ = state.wait_for(|state| is_noticed(state.pods().collect())) => {}
        }
        history.finish(None).unwrap();

        let text = std::fs::read_to_string(path).unwrap();
        let report = kubegale_model::report::judge(&History::parse(text.as_bytes()).unwrap());
        assert!(report.checks.iter().all(|it| it.verdict == Verdict::Inconclusive), "{report:#?}");
        assert_eq!(report.checks[1].value, Some(1.0));
        let records = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let starts = Vec::from_iter(records.filter_map(|it| it["event"]["gap"]["from"].as_u64()));
        assert!(
            matches!(starts[..], [resumed, lost] if resumed == lost),
            "the loss began with the break: {starts:?}"
        );
    }
}
