//! Fetches the pages of metrics of one process, from each of its replicas.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use kubegale_model::{history::Event, scenario::Metric};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Environment,
    ports::{Endpoint, PATIENCE, Search, Wanted, describe},
    running::Instance,
};
use crate::observe::{Page, Recorder};

/// A process is not expected to serve at once.
const START: Duration = Duration::from_secs(3);

pub(super) struct Body {
    pub(super) bytes: Bytes,
    /// Whether HTTP vouches for its length.
    pub(super) is_framed: bool,
    pub(super) replica: Option<String>,
}

pub(super) enum Missed {
    /// A step has it away, or it has no pod.
    Away,
    Starting,
    Failed(String),
}

/// What a scrape is for.
#[derive(Clone, Copy)]
pub(super) struct Errand<'a> {
    pub(super) name: &'a str,
    pub(super) measures: &'a [(String, Metric)],
    /// Whether a period ends with it.
    pub(super) is_last: bool,
    /// Whether the phases have yet to begin.
    pub(super) is_early: bool,
    pub(super) environment: &'a Environment,
    pub(super) recorder: &'a Recorder,
}

impl Errand<'_> {
    pub(super) fn is_on(&self, page: &Page<'_>) -> bool {
        page.names().any(|name| self.measures.iter().any(|it| name.starts_with(it.1.name())))
    }
}

/// By the id of each instance's process group.
#[derive(Default)]
pub(super) struct ProcessPages(BTreeMap<u32, Source>);

struct Source {
    instance: Instance,
    endpoint: Option<Endpoint>,
    search: Search,
    next_search: Instant,
}

impl ProcessPages {
    /// Takes `instances` as those to scrape. Returns whether they are others than before.
    pub(super) fn choose(&mut self, instances: Vec<Instance>) -> bool {
        let mut earlier = std::mem::take(&mut self.0);
        let mut has_changed = earlier.len() != instances.len();
        for instance in instances {
            let source = match earlier.remove(&instance.group) {
                Some(known) => Source { instance, ..known },
                None => {
                    has_changed = true;
                    Source {
                        instance,
                        endpoint: None,
                        search: Search::default(),
                        next_search: Instant::now(),
                    }
                }
            };
            self.0.insert(source.instance.group, source);
        }
        has_changed
    }

    /// `is_unsure` says that the last pages had none of the metrics that are asked for.
    pub(super) async fn fetch(
        &mut self,
        errand: Errand<'_>,
        is_unsure: bool,
    ) -> Result<Vec<Body>, Missed> {
        let (mut bodies, none) =
            (Vec::new(), if self.0.is_empty() { Missed::Away } else { Missed::Starting });
        for source in self.0.values_mut() {
            match source.fetch(errand, is_unsure).await {
                Ok(body) => bodies.push(body),
                Err(_) if source.is_starting(errand) => {}
                Err(problem) => return Err(Missed::Failed(problem)),
            }
        }
        if bodies.is_empty() { Err(none) } else { Ok(bodies) }
    }
}

impl Source {
    fn is_starting(&self, errand: Errand<'_>) -> bool {
        let is_young =
            errand.is_early || self.instance.is_starting || self.instance.started.elapsed() < START;
        self.endpoint.is_none() && !errand.is_last && is_young
    }

    async fn fetch(&mut self, errand: Errand<'_>, is_unsure: bool) -> Result<Body, String> {
        if self.instance.is_paused {
            return Err("a step had a replica paused".to_owned());
        }
        // Another of its ports may have opened, with what is asked for.
        if is_unsure && self.instance.process.metrics.is_none() {
            self.endpoint = self
                .locate(Errand { is_last: false, ..errand })
                .await
                .ok()
                .or(self.endpoint.take());
        }
        let Endpoint { api, path, .. } = match self.endpoint.take() {
            Some(endpoint) => self.endpoint.insert(endpoint),
            None => {
                let found = self.locate(errand).await?;
                self.endpoint.insert(found)
            }
        };
        let answer = timeout(PATIENCE, api.page(path))
            .await
            .map_err(|_| format!("no answer in {} s", PATIENCE.as_secs()))?;
        let (bytes, is_framed) = answer.map_err(describe)?;
        Ok(Body { bytes, is_framed, replica: self.instance.replica.clone() })
    }

    /// A period does not end before a process that is measured has had its time to open its port.
    async fn locate(&mut self, errand: Errand<'_>) -> Result<Endpoint, String> {
        let (is_measured, started) = (!errand.measures.is_empty(), self.instance.started);
        if !is_measured && Instant::now() < self.next_search {
            return Err("it is not known to have metrics".to_owned());
        }
        self.next_search = Instant::now() + started.elapsed();
        let has_any = |page: &Page<'_>| errand.is_on(page);
        let wanted = if is_measured { Wanted::Metrics(&has_any) } else { Wanted::WorkQueues };
        loop {
            match self.search.find(wanted, &self.instance, errand.environment).await {
                Err(_) if is_measured && errand.is_last && started.elapsed() < PATIENCE => {
                    sleep(Duration::from_millis(50)).await
                }
                Ok(found) if found.is_tls => {
                    errand.recorder.record(Event::ScrapingWithCredentials {
                        component: errand.name.to_owned(),
                    });
                    return Ok(found);
                }
                other => return other,
            }
        }
    }
}
