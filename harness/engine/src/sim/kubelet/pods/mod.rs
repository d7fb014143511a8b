//! The I/O around the pods' state machines: one watch, one timer, and a bounded number of calls.

mod actual;
mod addresses;
mod admission;
mod calls;
mod claims;
mod conditions;
mod container;
mod entry;
mod events;
mod faults;
mod lifecycle;
mod patch;
mod references;
mod registry;
mod runtime;
mod script;
mod spec;
mod status;
mod supplies;
#[cfg(test)]
mod tests;

use std::{sync::atomic::AtomicBool, time::Duration};

pub(crate) use actual::Actual;
use addresses::Addresses;
pub(crate) use addresses::{POD_NETWORK, pod_network_for};
pub(super) use admission::Demand;
use calls::{perform, record};
use faults::Faults;
pub(crate) use faults::SLOWNESS;
use futures::{StreamExt, future::OptionFuture, stream::FuturesUnordered};
use lifecycle::Write;
pub(super) use references::{Reference, Source, Token, Volumes, of_env, of_env_from};
use registry::Registry;
#[cfg(test)]
pub(crate) use spec::Pod;
use supplies::{Search, Searcher};
use tokio::{sync::mpsc, time::Interval};

use super::{CONCURRENCY, Host, Settings, stats::Stats, time::Clock};
use crate::client::Api;

/// Few, so that Events take little from the pods.
const EVENT_CONCURRENCY: usize = 4;

/// `hosts` tells of each node that becomes ours or changes, and with `None`, of one that is lost.
/// `containers` tells of those that are processes, by the UID of their pod.
pub(super) async fn run(
    api: &Api,
    settings: &Settings,
    mut hosts: mpsc::UnboundedReceiver<(String, Option<Host>)>,
    mut containers: mpsc::UnboundedReceiver<(String, Actual)>,
    stats: &Stats,
) -> ! {
    let (changed, mut changes) = mpsc::unbounded_channel();
    let watch = api.watch("/api/v1/pods?fieldSelector=spec.nodeName!%3D", |at, change| {
        stats.follow_watch("pods", &change);
        let _ = changed.send((at, change));
    });
    let (clock, seed) = (Clock::new(), settings.seed);
    let faults = Faults::new(settings);
    let mut pods = Registry::new(Addresses::new(settings.pod_network, seed), faults.clone(), seed);
    pods.replaced.clone_from(&settings.replaced);
    let knows_claims = settings.blueprint.is_at_least(34);
    let searcher = Searcher { api, stats, knows_claims, has_complained: AtomicBool::new(false) };
    let look = async |search: Search| (searcher.run(&search).await, search.uid);
    let work = async {
        let mut searches = FuturesUnordered::new();
        let (mut writes, mut events) = (FuturesUnordered::new(), FuturesUnordered::new());
        // A node with its own traffic has its own limits, and takes none of the shared slots.
        let mut own_searches = FuturesUnordered::new();
        let (mut own_writes, mut own_events) = (FuturesUnordered::new(), FuturesUnordered::new());
        let (mut collection, mut held) = (faults.collection(), Vec::new());
        let mut census = tokio::time::interval(Duration::from_secs(1));
        loop {
            while writes.len() < CONCURRENCY
                && let Some(task) = pods.next_task(clock.now())
            {
                match task.write {
                    Write::Remove if collection.is_some() => held.push(task),
                    _ if task.kubelet.is_some() => {
                        own_writes.push(perform(api, task, &faults, stats))
                    }
                    _ => writes.push(perform(api, task, &faults, stats)),
                }
            }
            while events.len() < EVENT_CONCURRENCY
                && let Some((call, node)) = pods.events.take_oldest()
            {
                match pods.kubelet_of(&node) {
                    None => events.push(record(api, call, None, stats)),
                    kubelet => own_events.push(record(api, call, kubelet, stats)),
                }
            }
            while searches.len() < CONCURRENCY
                && let Some(search) = pods.searches.pop_front()
            {
                match search.kubelet {
                    None => searches.push(look(search)),
                    Some(_) => own_searches.push(look(search)),
                }
            }
            let own = own_writes.len() + own_events.len() + own_searches.len();
            stats.calls_under_way.send_replace(writes.len() + events.len() + searches.len() + own);
            tokio::select! {
                // News comes before the writes that it may make needless.
                biased;
                Some((name, host)) = hosts.recv() => pods.set_host(&name, host, clock.now()),
                Some((at, change)) = changes.recv() => pods.apply(change, clock.at(at)),
                Some((uid, actual)) = containers.recv() => pods.set_actual(&uid, actual, clock.now()),
                Some((uid, outcome)) = writes.next() => pods.finish(&uid, outcome, clock.now()),
                Some((found, uid)) = searches.next() => pods.finish_search(&uid, found, clock.now()),
                Some(()) = events.next() => {}
                Some((uid, outcome)) = own_writes.next() => pods.finish(&uid, outcome, clock.now()),
                Some((found, uid)) = own_searches.next() => pods.finish_search(&uid, found, clock.now()),
                Some(()) = own_events.next() => {}
                Some(_) = OptionFuture::from(collection.as_mut().map(Interval::tick)) => {
                    writes.extend(held.drain(..).map(|task| perform(api, task, &faults, stats)));
                }
                () = clock.sleep_until(pods.next_wake()) => pods.wake(clock.now()),
                _ = census.tick() => drop(stats.pods.set(pods.tended_count() as i64)),
            }
        }
    };
    tokio::select! {
        never = watch => never,
        never = work => never,
    }
}
