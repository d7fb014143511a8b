//! Follows objects from one state to another, and pods from Ready into their EndpointSlices.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use super::{Event, MeasuredObject, Moment, PodState, Routing, ServiceChange};
use crate::{
    base::Labels,
    scenario::{Aggregate, Evidence, Filter, Form, Owner, Scenario, Until},
};

/// The measure of pods on their way into EndpointSlices.
pub(crate) const ENDPOINTS: &str = "endpointLatency";
/// When no object has arrived for this long, those that are past every limit are given up.
const STANDSTILL: Duration = Duration::from_secs(5);
/// A mean needs each object's own time, so being past the limit settles nothing.
const STANDSTILL_FOR_A_MEAN: Duration = Duration::from_secs(20);

/// One object's way.
#[derive(Debug, Clone, Default)]
pub(crate) struct Trip {
    pub(crate) object: String,
    /// The workload of a pod, and otherwise the object again.
    pub(crate) workload: String,
    pub(crate) owner: Option<String>,
    /// Each set that it had on its way.
    pub(crate) labels: Vec<Labels>,
    pub(crate) from: Moment,
    /// The earliest that it can have begun, if it began before the watch did.
    pub(crate) earliest: Option<Moment>,
    pub(crate) arrived: Option<Moment>,
    /// When it went away without arriving.
    pub(crate) left: Option<Moment>,
    /// Whether it began after the last step, so that the run did not wait for it.
    pub(crate) is_too_late: bool,
    pub(crate) shown: String,
}

impl Trip {
    /// An object does not escape a limit by losing a label.
    pub(crate) fn is_taken_by(&self, filter: &Filter) -> bool {
        self.labels.iter().any(|labels| filter.takes(Owner::of(&self.workload).namespace, labels))
    }
}

/// The trips of one measure.
#[derive(Debug, Default)]
struct Ledger {
    arrives_by_going: bool,
    /// Set if a trip lasts from a deletion to the removal. With no finalizer, those are one event,
    /// so this has the trip that each object would then make.
    undeleted: Option<HashMap<String, Trip>>,
    /// By UID, and for a pod by its Service too.
    open: BTreeMap<(String, String), Trip>,
    /// `None` while a run is under way, when only the open ones matter.
    closed: Option<Vec<Trip>>,
    /// The objects that are in the state that begins a trip.
    at_start: HashSet<String>,
    last_arrival: Moment,
}

impl Ledger {
    fn close(&mut self, key: &(String, String), at: Moment, has_arrived: bool) {
        let Some(mut trip) = self.open.remove(key) else { return };
        if has_arrived {
            (trip.arrived, trip.shown) = (Some(at), String::new());
            if !trip.is_too_late {
                self.last_arrival = at;
            }
        } else {
            trip.left = Some(at);
        }
        if let Some(closed) = &mut self.closed {
            closed.push(trip);
        }
    }

    fn keys_of(&self, uid: &str) -> Vec<(String, String)> {
        let later = self.open.range((uid.to_owned(), String::new())..).map(|it| it.0);
        later.take_while(|key| key.0 == uid).cloned().collect()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Trips {
    ledgers: BTreeMap<String, Ledger>,
    are_steps_over: bool,
    follows_endpoints: bool,
    /// By namespace and name.
    selectors: HashMap<String, BTreeMap<String, Labels>>,
    /// By namespace and UID.
    ready_pods: HashMap<String, BTreeMap<String, PodState>>,
    /// In how many of a Service's slices a pod is ready, by its UID and the Service's name.
    served: HashMap<(String, String), u32>,
}

impl Trips {
    pub(crate) fn new(scenario: &Scenario, keeps_closed: bool) -> Self {
        let ledger = |arrives_by_going| Ledger {
            arrives_by_going,
            closed: keeps_closed.then(Vec::new),
            ..Ledger::default()
        };
        let own = scenario.measures.iter().filter(|it| it.1.form() == Form::Latency);
        let own = own.map(|(name, it)| {
            let (is_until_gone, is_from_deletion) = (
                it.to == Some(Until::GONE),
                it.from.as_ref().is_some_and(|it| it.to_string() == "deleted"),
            );
            (
                name.clone(),
                Ledger {
                    undeleted: (is_until_gone && is_from_deletion).then(HashMap::new),
                    ..ledger(is_until_gone)
                },
            )
        });
        Self {
            ledgers: own.chain([(ENDPOINTS.to_owned(), ledger(false))]).collect(),
            ..Self::default()
        }
    }

    /// Those of each measure, in the order of their starts.
    pub(crate) fn finish(self) -> BTreeMap<String, Vec<Trip>> {
        let all = self.ledgers.into_iter().map(|(measure, Ledger { open, closed, .. })| {
            let mut trips = closed.unwrap_or_default();
            trips.extend(open.into_values());
            trips.sort_by_key(|trip| trip.from);
            (measure, trips)
        });
        all.collect()
    }

    /// Whether an object is still within a limit of its measure, or others of it are still arriving.
    pub(super) fn are_worth_waiting_for(&self, scenario: &Scenario, now: Moment) -> bool {
        self.ledgers.iter().any(|(measure, ledger)| {
            let limits = || scenario.expectations().filter(|it| it.that.measure_name() == measure);
            let awaited = ledger.open.values().filter(|it| !it.is_too_late);
            let Some(youngest) = awaited.map(|it| it.from).max() else { return false };
            let has_mean = limits().any(|it| it.that.aggregate == Aggregate::Mean);
            let patience = if has_mean { STANDSTILL_FOR_A_MEAN } else { STANDSTILL };
            let is_wanted =
                measure != ENDPOINTS || limits().any(|it| it.evidence() == Evidence::Endpoints);
            let limit = scenario
                .loosest_limit(measure)
                .unwrap_or_default()
                .saturating_add(scenario.longest_rule_delay());
            is_wanted && now.since(youngest.max(ledger.last_arrival)) <= patience.max(limit)
        })
    }

    pub(crate) fn apply(&mut self, at: Moment, event: &Event) {
        match event {
            Event::AwaitingPods { is_end } => self.are_steps_over = *is_end,
            Event::Watching(super::Subject::Endpoints) => self.follows_endpoints = true,
            Event::ObjectMeasured(object) => self.see(at, object),
            Event::MeasuredObjectGone { uid } => {
                for (_, ledger) in self.ledgers.iter_mut().filter(|it| it.0 != ENDPOINTS) {
                    let key = (uid.clone(), String::new());
                    if let Some(trip) = ledger.undeleted.as_mut().and_then(|it| it.remove(uid)) {
                        ledger.open.entry(key.clone()).or_insert(Trip { from: at, ..trip });
                    }
                    ledger.close(&key, at, ledger.arrives_by_going);
                    ledger.at_start.remove(uid);
                }
            }
            Event::Measuring { measure, not_before } => {
                let Some(Ledger { open, closed, .. }) = self.ledgers.get_mut(measure) else {
                    return;
                };
                let listed = open.values_mut().chain(closed.iter_mut().flatten());
                listed.for_each(|trip| trip.earliest = *not_before);
                // What the cluster had before the run is none of its doing.
                if not_before.is_none() {
                    open.clear();
                    closed.iter_mut().for_each(Vec::clear);
                }
            }
            Event::PodSeen(pod) if self.follows_endpoints && pod.ready && pod.is_replica() => {
                self.see_ready(at, pod)
            }
            Event::PodSeen(pod) if self.follows_endpoints => self.lose(at, &pod.uid),
            Event::PodGone { uid } if self.follows_endpoints => self.lose(at, uid),
            Event::ServiceChanged(change) => self.route(at, change),
            _ => {}
        }
    }

    fn see(
        &mut self,
        at: Moment,
        MeasuredObject { uid, object, owner, labels, states }: &MeasuredObject,
    ) {
        let key = (uid.clone(), String::new());
        let new = || Trip {
            object: object.clone(),
            workload: object.clone(),
            labels: vec![labels.clone()],
            from: at,
            is_too_late: self.are_steps_over,
            ..Trip::default()
        };
        for (measure, state) in states {
            let Some(ledger) = self.ledgers.get_mut(measure) else { continue };
            ledger.undeleted.iter_mut().for_each(|it| _ = it.insert(uid.clone(), new()));
            if !state.is_in {
                ledger.at_start.remove(uid);
            } else if ledger.at_start.insert(uid.clone()) {
                ledger.open.entry(key.clone()).or_insert_with(new);
            }
            if let Some(trip) = ledger.open.get_mut(&key) {
                if !trip.labels.contains(labels) {
                    trip.labels.push(labels.clone());
                }
                trip.owner.clone_from(owner);
                trip.shown.clone_from(&state.shown);
            }
            if state.has_arrived {
                ledger.close(&key, at, true);
            }
        }
    }

    fn endpoints(&mut self) -> &mut Ledger {
        self.ledgers.entry(ENDPOINTS.to_owned()).or_default()
    }

    fn see_ready(&mut self, at: Moment, pod: &PodState) {
        let before = self
            .ready_pods
            .entry(pod.namespace().to_owned())
            .or_default()
            .insert(pod.uid.clone(), pod.clone());
        let services = self.selectors.get(pod.namespace()).into_iter().flatten();
        let changes = Vec::from_iter(services.filter_map(|(service, selector)| {
            let is_selected = selects(selector, pod);
            (is_selected != before.as_ref().is_some_and(|it| selects(selector, it)))
                .then(|| (service.clone(), is_selected))
        }));
        changes
            .into_iter()
            .for_each(|(service, is_selected)| self.select(at, pod, service, is_selected));
    }

    fn lose(&mut self, at: Moment, uid: &str) {
        if self.ready_pods.values_mut().any(|pods| pods.remove(uid).is_some()) {
            let ledger = self.endpoints();
            ledger.keys_of(uid).iter().for_each(|key| ledger.close(key, at, false));
        }
    }

    fn select(&mut self, at: Moment, pod: &PodState, service: String, is_selected: bool) {
        let trip = Trip {
            object: format!("{} for the Service {service}", pod.name),
            workload: pod.workload.clone(),
            labels: vec![pod.labels.clone()],
            from: at,
            is_too_late: self.are_steps_over,
            shown: "no EndpointSlice shows it as ready".to_owned(),
            ..Trip::default()
        };
        let key = (pod.uid.clone(), service);
        // The two watches can overtake each other.
        let is_served = self.served.contains_key(&key);
        if is_selected {
            self.endpoints().open.insert(key.clone(), trip);
        }
        if is_served || !is_selected {
            self.endpoints().close(&key, at, is_selected);
        }
    }

    fn route(&mut self, at: Moment, ServiceChange { namespace, service, change }: &ServiceChange) {
        match change {
            Routing::Selects(selector) => {
                let services = self.selectors.entry(namespace.clone()).or_default();
                let before = services.insert(service.clone(), selector.clone()).unwrap_or_default();
                let pods = self.ready_pods.get(namespace).into_iter().flat_map(BTreeMap::values);
                let changed = Vec::from_iter(
                    pods.filter(|it| selects(&before, it) != selects(selector, it)).cloned(),
                );
                changed
                    .iter()
                    .for_each(|pod| self.select(at, pod, service.clone(), selects(selector, pod)));
            }
            Routing::Endpoints { added, removed } => {
                for key in added.iter().map(|uid| (uid.clone(), service.clone())) {
                    self.endpoints().close(&key, at, true);
                    *self.served.entry(key).or_default() += 1;
                }
                for key in removed.iter().map(|uid| (uid.clone(), service.clone())) {
                    let slices = self.served.remove(&key).filter(|it| *it > 1);
                    self.served.extend(slices.map(|it| (key, it - 1)));
                }
            }
        }
    }
}

fn selects(selector: &Labels, pod: &PodState) -> bool {
    !selector.is_empty() && selector.iter().all(|(key, value)| pod.labels.get(key) == Some(value))
}
