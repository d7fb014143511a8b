//! Carries out a scenario's rules: notices each object that comes into a state, and waits out the delay.

mod writes;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use kubegale_model::{
    base::{Selector, digest},
    scenario::{Rule, is_secret},
};
use serde_json::Value;
use tokio::{sync::Semaphore, time::sleep_until};
use tracing::Dispatch;
use writes::{Errand, Latest};

use super::{Sink, watch_for_stalls};
use crate::{
    client::{Api, Change, Identity, Kind, Tenancy, objects::Dynamic},
    error::Result,
    os::{health::Health, worker::Worker},
};

/// The most calls that the rules of one kind have under way.
const AT_ONCE: usize = 64;

/// How often each rule was carried out, and the first thing that kept it from that.
#[derive(Clone, Default)]
pub(crate) struct Counts(Arc<Mutex<BTreeMap<usize, Count>>>);

type Count = (u64, Option<String>);

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Counts {
    pub(crate) fn of(&self, rule: usize) -> Count {
        lock(&self.0).get(&rule).cloned().unwrap_or_default()
    }

    fn add(&self, rule: usize) {
        lock(&self.0).entry(rule).or_default().0 += 1;
    }

    pub(crate) fn complain(&self, rule: usize, problem: String) {
        lock(&self.0).entry(rule).or_default().1.get_or_insert(problem);
    }
}

/// The rules of one kind.
pub(crate) struct Rules {
    pub(crate) kind: Kind,
    pub(crate) has_status: bool,
    /// Each with its place in the scenario.
    pub(crate) rules: Vec<(usize, Rule)>,
    pub(crate) params: BTreeMap<String, Value>,
    pub(crate) seed: u64,
    pub(crate) tenancy: Tenancy,
    pub(crate) counts: Counts,
}

struct Watcher {
    rules: Arc<Rules>,
    selectors: Vec<Selector>,
    api: Api,
    seats: Arc<Semaphore>,
    /// The objects that are in a rule's state, by UID and rule. One is empty once it has left it.
    in_state: HashMap<(String, usize), Arc<Mutex<Option<Latest>>>>,
    /// How often each object has come into each rule's state, by a digest of both.
    visits: HashMap<u64, u64>,
}

impl Rules {
    pub(crate) fn start(self, identity: Identity, health: &Health, sink: Sink) -> Result<Worker> {
        Worker::spawn("rules", health, Dispatch::none(), move || async move {
            let (api, path) = (identity.connect()?, self.kind.collection(""));
            let selectors = self
                .rules
                .iter()
                .map(|it| it.1.selector.as_deref().unwrap_or_default().parse().unwrap_or_default());
            let mut watcher = Watcher {
                selectors: selectors.collect(),
                rules: Arc::new(self),
                api: api.clone(),
                seats: Arc::new(Semaphore::new(AT_ONCE)),
                in_state: HashMap::new(),
                visits: HashMap::new(),
            };
            tokio::select! {
                never = api.watch(&path, |at, change| watcher.follow(at, change)) => never,
                never = watch_for_stalls(Some(&*sink)) => never,
            }
        })
    }

    /// An error can quote what a Secret holds.
    fn complain(&self, rule: usize, object: &str, problem: &str) {
        let problem =
            if is_secret(&self.kind.kind) { "the rule could not be carried out" } else { problem };
        self.counts.complain(rule, format!("{object}: {problem}"));
    }
}

impl Watcher {
    fn follow(&mut self, at: Instant, change: Change<Dynamic>) {
        match change {
            Change::Applied(object) => self.see(at, &object),
            Change::Deleted(object) => (0..self.selectors.len())
                .for_each(|place| self.call_off(&(object.uid.clone(), place))),
            Change::Listed(objects) => {
                let present =
                    HashSet::<&String>::from_iter(objects.iter().map(|it| &it.metadata.uid));
                let vanished = Vec::from_iter(
                    self.in_state.keys().filter(|it| !present.contains(&it.0)).cloned(),
                );
                vanished.iter().for_each(|key| self.call_off(key));
                objects.iter().for_each(|object| self.see(at, object));
            }
            Change::Broke(_) | Change::Watching => {}
        }
    }

    fn call_off(&mut self, key: &(String, usize)) {
        if let Some(latest) = self.in_state.remove(key) {
            *lock(&latest) = None;
        }
    }

    fn see(&mut self, at: Instant, object: &Dynamic) {
        let (rules, Dynamic { metadata, value }) = (Arc::clone(&self.rules), object);
        for (place, (_, rule)) in rules.rules.iter().enumerate() {
            let key = (metadata.uid.clone(), place);
            let is_in_state = rules.tenancy.follows(metadata, rule.namespace.as_deref())
                && metadata.labels.matches(&self.selectors[place])
                && rule.when.as_ref().is_none_or(|it| it.look_at_life(value).0);
            match self.in_state.get(&key) {
                _ if !is_in_state => self.call_off(&key),
                Some(latest) => lock(latest).iter_mut().for_each(|it| *it = Latest::of(object)),
                None => {
                    let latest = Arc::new(Mutex::new(Some(Latest::of(object))));
                    self.in_state.insert(key, Arc::clone(&latest));
                    self.schedule(at, place, object, latest);
                }
            }
        }
    }

    fn schedule(
        &mut self,
        at: Instant,
        place: usize,
        Dynamic { metadata, value }: &Dynamic,
        latest: Arc<Mutex<Option<Latest>>>,
    ) {
        let (rules, api, seats) =
            (Arc::clone(&self.rules), self.api.clone(), Arc::clone(&self.seats));
        let ((index, rule), name) =
            (&rules.rules[place], rules.kind.key(&metadata.namespace, &metadata.name));
        // By name, since a UID differs from one run to the next.
        let seed = digest(rules.seed, &format!("rule {index} {name}"));
        let visit = self.visits.entry(seed).and_modify(|it| *it += 1).or_default();
        let seed = digest(seed, &visit.to_string());
        let (delay, patch) = match rule.work_out(value, &rules.params, seed) {
            Ok(plan) => plan,
            Err(problem) => return rules.complain(*index, &name, &problem),
        };
        let errand = Errand {
            path: rules.kind.path(&metadata.namespace, &metadata.name),
            uid: metadata.uid.clone(),
            patch,
            basis: rule.has_patch_from_object().then(|| metadata.resource_version.clone()),
            seed,
        };
        tokio::spawn(async move {
            sleep_until((at + delay).into()).await;
            let _seat = seats.acquire().await;
            let ((index, rule), latest) = (&rules.rules[place], lock(&latest).take());
            let Some(latest) = latest else { return };
            match errand.carry_out(&api, &rules, rule, latest).await {
                Ok(true) => rules.counts.add(*index),
                Ok(false) => {}
                Err(error) => rules.complain(*index, &name, &error.to_string()),
            }
        });
    }
}
