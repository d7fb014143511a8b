//! Starts the measures and the rules of each kind, as soon as the API server serves that kind.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use kubegale_model::{
    base::{names::RULES, unknown_name},
    history::{Event, Moment},
    scenario::Scenario,
};
use tokio::sync::{Mutex, Notify, OnceCell};

use super::{Environment, programs};
use crate::{
    client::{Change, Identity, Kind, names::RULES_ACCOUNT, objects::Header, schema},
    error::{Context, Result},
    observe::{MeasureWatch, Recorder},
    os::worker::Worker,
    sim::rules::{Counts, Rules},
};

/// A kind is served a moment after its CRD is written. These are the pauses between the looks.
const PAUSES_IN_MILLIS: [u64; 6] = [0, 25, 50, 200, 1000, 5000];

pub(crate) struct Followers<'a> {
    scenario: &'a Scenario,
    environment: &'a Environment,
    recorder: &'a Recorder,
    seed: u64,
    counts: Counts,
    identity_of_rules: OnceCell<Identity>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The kinds as the scenario writes them, each with when it was last known not to be served.
    unserved: BTreeMap<String, Option<Moment>>,
    watches: Vec<MeasureWatch>,
    workers: Vec<Worker>,
}

impl<'a> Followers<'a> {
    pub(crate) fn new(
        scenario: &'a Scenario,
        environment: &'a Environment,
        recorder: &'a Recorder,
        seed: u64,
    ) -> Self {
        let kinds = scenario
            .measures
            .values()
            .flat_map(|it| &it.kind)
            .chain(scenario.rules.iter().map(|it| &it.kind));
        let state =
            State { unserved: kinds.map(|it| (it.clone(), None)).collect(), ..State::default() };
        Self {
            scenario,
            environment,
            recorder,
            seed,
            counts: Counts::default(),
            identity_of_rules: OnceCell::new(),
            state: Mutex::new(state),
        }
    }

    /// Returns once each kind that is served now is followed.
    pub(crate) async fn catch_up(&self) -> Result<()> {
        let (mut state, discovery) =
            (self.state.lock().await, &self.environment.connection().discovery);
        for (text, not_before) in state.unserved.clone() {
            if !self.environment.control_plane.serves_the_api() {
                break;
            }
            let now = self.recorder.now();
            let found = match discovery.recall(&text).filter(|_| not_before.is_some()) {
                Some(kind) => Ok(Ok(kind)),
                None => discovery.look_up(&text).await,
            };
            match found {
                Ok(Ok(kind)) => {
                    self.follow(&text, kind, not_before, &mut state).await?;
                    state.unserved.remove(&text);
                }
                Ok(Err(_)) => _ = state.unserved.insert(text, Some(now)),
                // Another branch has begun an outage, and the next look will do.
                Err(_) if not_before.is_some() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn follow(
        &self,
        text: &str,
        kind: Kind,
        not_before: Option<Moment>,
        state: &mut State,
    ) -> Result<()> {
        let (control_plane, scenario) = (&self.environment.control_plane, self.scenario);
        let measures =
            scenario.measures.clone().into_iter().filter(|it| it.1.kind.as_deref() == Some(text));
        let measures = Vec::from_iter(measures);
        if !measures.is_empty() {
            let watch = MeasureWatch::new(kind.clone(), measures.clone());
            state.workers.push(watch.clone().open(control_plane, self.recorder).await?);
            state.watches.push(watch);
            for (measure, _) in measures {
                self.recorder.record(Event::Measuring { measure, not_before });
            }
        }
        let rules = Vec::from_iter(
            scenario.rules.iter().cloned().enumerate().filter(|it| it.1.kind == text),
        );
        if !rules.is_empty() {
            let connection = &control_plane.connection;
            let has_status = connection
                .discovery
                .has_status(&kind)
                .await
                .could_not(format!("look up {text}"))?;
            let (params, tenancy, counts) =
                (scenario.params.clone(), connection.tenancy.clone(), self.counts.clone());
            let rules = Rules { kind, has_status, rules, params, seed: self.seed, tenancy, counts };
            let identity = self.identity_of_rules().await?.clone();
            state.workers.push(rules.start(
                identity,
                &control_plane.health,
                Arc::new(self.recorder.clone()),
            )?);
        }
        Ok(())
    }

    async fn identity_of_rules(&self) -> Result<&Identity> {
        let control_plane = &self.environment.control_plane;
        let make = async || {
            let (_, token) =
                programs::kubeconfig(RULES_ACCOUNT, None, control_plane, self.recorder).await?;
            Ok(control_plane.admin.counted_as(RULES).with_token(token))
        };
        self.identity_of_rules.get_or_try_init(make).await
    }

    /// Follows the kinds that there are before anything is made.
    pub(crate) async fn start(&self) -> Result<()> {
        if !self.scenario.rules.is_empty() {
            self.identity_of_rules().await?;
        }
        self.catch_up().await
    }

    /// Notices the CRDs that a command or a process installs. It ends only with an error.
    pub(crate) async fn keep_up(&self) -> Result<!> {
        let changed = Notify::new();
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let api = self.environment.control_plane.observer.connect()?;
        let looks = async {
            let mut pauses = [].iter();
            while !self.state.lock().await.unserved.is_empty() {
                let pause = pauses.next().map_or(Duration::MAX, |it| Duration::from_millis(*it));
                match tokio::time::timeout(pause, changed.notified()).await {
                    Ok(()) => pauses = PAUSES_IN_MILLIS.iter(),
                    Err(_) => self.catch_up().await?,
                }
            }
            Result::<()>::Ok(())
        };
        tokio::select! { biased;
            result = looks => result?,
            never = api.watch(path, |_, _: Change<Header>| changed.notify_one()) => never,
        }
        std::future::pending().await
    }

    /// Records what the rules have done so far.
    pub(super) fn record_counts(&self) {
        for rule in 0..self.scenario.rules.len() {
            let (accepted, problem) = self.counts.of(rule);
            self.recorder.record(Event::RuleCounted { rule, accepted, problem });
        }
    }

    /// Records why a measure or a rule can have found nothing: its kind or its field is misspelt.
    pub(super) async fn explain_silence(&self) -> Result<()> {
        self.catch_up().await?;
        let (state, connection) = (self.state.lock().await, self.environment.connection());
        let doubt = |measure: &str, reason| {
            _ = self.recorder.record(Event::MeasureDoubted { measure: measure.to_owned(), reason })
        };
        for text in state.unserved.keys() {
            let kinds = connection.discovery.all().await.unwrap_or_default();
            let reason = unknown_name(
                "kind",
                text,
                BTreeSet::from_iter(kinds.iter().map(|it| it.kind.as_str())),
            );
            let measures =
                self.scenario.measures.iter().filter(|it| it.1.kind.as_ref() == Some(text));
            measures.for_each(|(name, _)| doubt(name, reason.clone()));
            let rules = self.scenario.rules.iter().enumerate().filter(|it| it.1.kind == *text);
            rules.for_each(|(index, _)| self.counts.complain(index, reason.clone()));
        }
        for watch in &state.watches {
            let unseen = watch.unseen_fields().clone();
            for (measure, field) in unseen {
                if let Err(why) = schema::check_field(&connection.api, &watch.kind, &field).await {
                    doubt(&measure, format!("no {} ever had {field}, and {why}", watch.kind.kind));
                }
            }
        }
        Ok(())
    }
}
