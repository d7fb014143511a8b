//! Scrapes the components and the processes: through the run, at the end of each period, and
//! before a step takes one away.

use std::{borrow::Cow, collections::BTreeMap, sync::PoisonError, time::Duration};

use futures::future::join_all;
use kubegale_model::{
    base::names::{API_SERVER, CONTROL_PLANE, CONTROLLER_MANAGER, SCHEDULER},
    history::{CallCount, Event, Period, Scrape, ScrapeOutcome},
    scenario::{Metric, ProcessAction, Scenario},
};
use tokio::{
    sync::Mutex,
    time::{Instant, MissedTickBehavior, interval_at, sleep},
};

use super::{
    Environment, Processes,
    process_pages::{Body, Errand, Missed, ProcessPages},
};
use crate::observe::{Page, PageReader, Recorder, api_events, calls_of, webhook_event};

const OFTEN: Duration = Duration::from_secs(1);
/// For the control plane, and for the depths of work queues.
const USUALLY: Duration = Duration::from_secs(2);
/// For the API server's page, which has megabytes, and for a page that costs a command.
const SELDOM: Duration = Duration::from_secs(10);

/// After so many in a period, only one in as many of the diagnosis' scrapes is made.
const FIRST_LOOKS: u32 = 5;
const AWAY: &str = "a step had it away";
/// Between the scrapes of one that is about to end.
const AT_THE_END: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Routine,
    PeriodEnd,
    /// It has been told to stop, so a scrape may fail.
    Shutdown,
}

pub(crate) struct Scraper<'a> {
    scenario: &'a Scenario,
    environment: &'a Environment,
    recorder: &'a Recorder,
    processes: &'a Processes,
    period: std::sync::Mutex<Period>,
    targets: BTreeMap<&'a str, Target>,
}

struct Target {
    measures: Vec<(String, Metric)>,
    /// `None` if it is scraped only at the ends of periods.
    interval: Option<Duration>,
    /// Held through a scrape, so that no page is recorded after a later one.
    life: Mutex<Life>,
}

/// One process of a target, or one set of replicas.
#[derive(Default)]
struct Life {
    restarts: u32,
    /// How often a scrape was due in this period.
    looks: u32,
    is_away: bool,
    reader: PageReader,
    pages: ProcessPages,
    /// Whether the last pages had none of the metrics that are asked for.
    is_unsure: bool,
}

impl<'a> Scraper<'a> {
    pub(crate) fn new(
        scenario: &'a Scenario,
        environment: &'a Environment,
        recorder: &'a Recorder,
        processes: &'a Processes,
    ) -> Self {
        let control_plane = &environment.control_plane;
        let components = CONTROL_PLANE.into_iter().filter(|it| control_plane.reaches(it));
        let targets = components.chain(scenario.processes.keys().map(String::as_str)).map(|name| {
            let own =
                || scenario.measures.iter().filter(|it| it.1.component.as_deref() == Some(name));
            let is_process = scenario.processes.contains_key(name);
            let is_costly = name == API_SERVER || (!is_process && control_plane.has_costly_pages());
            let usual = if is_costly { SELDOM } else { USUALLY };
            let asked =
                own().map(|it| it.1.every.unwrap_or(if is_process { OFTEN } else { usual }));
            let for_diagnosis = (is_process || name == CONTROLLER_MANAGER).then_some(usual);
            let measures =
                own().filter_map(|(name, it)| Some((name.clone(), it.metric.clone()?))).collect();
            (
                name,
                Target {
                    measures,
                    interval: asked.min().or(for_diagnosis),
                    life: Mutex::new(Life { is_away: is_process, ..Life::default() }),
                },
            )
        });
        if control_plane.has_costly_pages() {
            for component in [CONTROLLER_MANAGER, SCHEDULER].map(str::to_owned) {
                recorder.record(Event::ScrapingWithCredentials { component });
            }
        }
        Self {
            scenario,
            environment,
            recorder,
            processes,
            period: Period::Boot.into(),
            targets: targets.collect(),
        }
    }

    pub(super) fn begin(&self, period: Period) {
        *self.period.lock().unwrap_or_else(PoisonError::into_inner) = period;
    }

    fn period(&self) -> Period {
        *self.period.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn keep_scraping(&self) -> ! {
        let loops = self
            .targets
            .iter()
            .filter_map(|(name, target)| Some((name, target, target.interval?)))
            .map(async |(name, target, every)| {
                let mut ticks = interval_at(Instant::now() + every, every);
                ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
                loop {
                    ticks.tick().await;
                    let mut life = target.life.lock().await;
                    // The controller manager's page is large, and a long period shows its queues in fewer looks.
                    let is_spared = *name == CONTROLLER_MANAGER
                        && target.measures.is_empty()
                        && life.looks >= FIRST_LOOKS
                        && !life.looks.is_multiple_of(FIRST_LOOKS);
                    life.looks += 1;
                    if !life.is_away && !is_spared {
                        self.scrape(name, &mut life, Occasion::Routine).await;
                    }
                }
            });
        // Only this kind of set polls just those that are due, however many processes there are.
        futures::StreamExt::count(futures::stream::FuturesUnordered::from_iter(loops)).await;
        std::future::pending().await
    }

    pub(super) async fn end_period(&self) {
        let scrapes = self.targets.iter().map(async |(name, target)| {
            let mut life = target.life.lock().await;
            life.looks = 0;
            let is_needed = target.interval.is_some() || [API_SERVER, SCHEDULER].contains(name);
            if is_needed {
                self.scrape(name, &mut life, Occasion::PeriodEnd).await
            } else {
                Vec::new()
            }
        });
        let theirs = join_all(scrapes).await.concat();
        if self.environment.control_plane.serves_the_api() {
            let counts = [self.environment.api().counter.read(), theirs].concat();
            self.recorder.record(Event::CallsCounted { period: self.period(), counts });
        }
    }

    /// Runs `signal`, which does all of `action` but a start. What a program has counted goes with
    /// it, so it is scraped until then. The last two scrapes show whether it was still counting.
    pub(super) async fn through_signal<T>(
        &self,
        name: &str,
        action: ProcessAction,
        signal: impl Future<Output = T>,
    ) -> T {
        let Some(target) =
            self.targets.get(name).filter(|_| action.ends_it() || action == ProcessAction::Pause)
        else {
            return signal.await;
        };
        let mut life = target.life.lock().await;
        // Its counts of webhooks' calls go with it.
        if name == API_SERVER && self.scenario.has_routes() {
            self.scrape(name, &mut life, Occasion::Routine).await;
        }
        let is_followed = !target.measures.is_empty() && !life.is_away;
        if is_followed {
            self.scrape(name, &mut life, Occasion::Routine).await;
            sleep(AT_THE_END).await;
            self.scrape(name, &mut life, Occasion::Routine).await;
        }
        let shutdown = async {
            loop {
                sleep(AT_THE_END).await;
                self.scrape(name, &mut life, Occasion::Shutdown).await;
            }
        };
        let result = tokio::select! { biased;
            result = signal => result,
            never = shutdown, if is_followed && matches!(action, ProcessAction::Stop | ProcessAction::Restart) => never,
        };
        life.is_away = true;
        if is_followed {
            self.record(
                target,
                false,
                std::iter::repeat(if action.ends_it() {
                    ScrapeOutcome::Ended
                } else {
                    ScrapeOutcome::Away
                }),
            );
        }
        result
    }

    /// What a replica has counted goes with it, so this comes before a step ends one.
    pub(super) async fn scrape_now(&self, name: &str) {
        if let Some(target) = self.targets.get(name).filter(|it| !it.measures.is_empty()) {
            self.scrape(name, &mut *target.life.lock().await, Occasion::Routine).await;
        }
    }

    pub(super) async fn after_signal(&self, name: &str, action: ProcessAction) {
        let Some(target) = self.targets.get(name).filter(|_| action.leaves_it_running()) else {
            return;
        };
        let mut life = target.life.lock().await;
        life.is_away = false;
        if action.starts_it() {
            *life = Life { restarts: life.restarts + 1, ..Life::default() };
        }
    }

    fn record(
        &self,
        target: &Target,
        is_last: bool,
        outcomes: impl IntoIterator<Item = ScrapeOutcome>,
    ) {
        for ((measure, _), outcome) in target.measures.iter().zip(outcomes) {
            self.recorder.record(Event::Scraped(
                Scrape { measure: measure.clone(), period: self.period(), is_last, outcome }.into(),
            ));
        }
    }

    /// At a period's end, returns the calls that a component has made.
    async fn scrape(&self, name: &str, life: &mut Life, occasion: Occasion) -> Vec<CallCount> {
        let (target, is_process, is_last) = (
            &self.targets[name],
            self.scenario.processes.contains_key(name),
            occasion == Occasion::PeriodEnd,
        );
        let (period, Self { environment, recorder, .. }) = (self.period(), self);
        let errand = Errand {
            name,
            measures: &target.measures,
            is_last,
            is_early: period == Period::Setup,
            environment,
            recorder,
        };
        let bodies = self.fetch(errand, life, occasion).await;
        let texts =
            Vec::from_iter(bodies.iter().flatten().map(|it| String::from_utf8_lossy(&it.bytes)));
        let page = match &bodies {
            Ok(bodies) => joined(bodies, &texts),
            Err(Missed::Failed(reason)) => Err(reason.clone()),
            Err(Missed::Away | Missed::Starting) => Err(AWAY.to_owned()),
        };
        let period = self.period();
        if let Ok(page) = &page {
            life.is_unsure = !target.measures.is_empty() && !errand.is_on(page);
        }
        match &page {
            Ok(page) => {
                self.record(
                    target,
                    is_last,
                    life.reader.read(page, &target.measures, (life.restarts, is_last)),
                );
                let queues = if is_process || name == CONTROLLER_MANAGER {
                    life.reader.changed_queues(page)
                } else {
                    BTreeMap::new()
                };
                if !queues.is_empty() {
                    self.recorder.record(Event::QueuesScraped {
                        component: name.to_owned(),
                        period,
                        queues,
                    });
                }
            }
            Err(_) if matches!(bodies, Err(Missed::Away)) => {
                self.record(target, is_last, std::iter::repeat(ScrapeOutcome::Away))
            }
            Err(_) if occasion == Occasion::Shutdown || matches!(bodies, Err(Missed::Starting)) => {
            }
            Err(reason) => self.record(
                target,
                is_last,
                std::iter::repeat(ScrapeOutcome::Failed(reason.clone())),
            ),
        }
        match (name, &page) {
            (API_SERVER, _) if is_last => api_events(page.as_ref(), period)
                .into_iter()
                .for_each(|it| _ = self.recorder.record(it)),
            (API_SERVER, Ok(page)) => {
                webhook_event(page, period).into_iter().for_each(|it| _ = self.recorder.record(it))
            }
            (CONTROLLER_MANAGER | SCHEDULER, Ok(page)) if is_last => return calls_of(name, page),
            (CONTROLLER_MANAGER | SCHEDULER, Err(reason)) if is_last && !life.is_away => {
                self.recorder
                    .record(Event::Skipped(format!("a count of the calls of {name}: {reason}")));
            }
            _ => {}
        }
        Vec::new()
    }

    async fn fetch(
        &self,
        errand: Errand<'_>,
        life: &mut Life,
        occasion: Occasion,
    ) -> Result<Vec<Body>, Missed> {
        let (name, control_plane) = (errand.name, &self.environment.control_plane);
        if life.is_away {
            return Err(Missed::Away);
        }
        if self.scenario.processes.contains_key(name) {
            // One that is shutting down is no longer listed.
            if occasion != Occasion::Shutdown && life.pages.choose(self.processes.instances(name)) {
                life.reader.forget_tail();
            }
            return life.pages.fetch(errand, life.is_unsure).await;
        }
        if name == API_SERVER && !control_plane.serves_the_api() {
            return Err(Missed::Failed(AWAY.to_owned()));
        }
        let bytes = control_plane
            .page(name, "/metrics")
            .await
            .map_err(|it| Missed::Failed(it.to_string()))?;
        Ok(vec![Body { bytes, is_framed: true, replica: None }])
    }
}

fn joined<'t>(bodies: &'t [Body], texts: &'t [Cow<'_, str>]) -> Result<Page<'t>, String> {
    let mut all = Page::parse("")?;
    for (body, text) in bodies.iter().zip(texts) {
        all.add(Page::parse(text)?, body.replica.as_deref());
    }
    all.is_framed = bodies.iter().all(|it| it.is_framed);
    Ok(all)
}
