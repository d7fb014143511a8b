//! One scenario on one cluster, from the boot to the report, however it ends.

use std::{
    any::Any,
    env,
    fs::File,
    panic::{AssertUnwindSafe, resume_unwind},
    pin::pin,
    time::Duration,
};

use futures::{FutureExt, future::OptionFuture};
use kubegale_model::{base::names::CONSISTENT_LISTS, history::Event, scenario::Scenario};

use super::{Cluster, Run, Test, fit, folder, inputs::Inputs, needs};
use crate::{
    backend,
    backend::Changes,
    error::{Error, ErrorKind, Result},
    exec,
    exec::{Environment, Processes, Runner, profiles},
    observe::{Clients, HistoryWriter, Recorder, SecretWatch, header, observe},
    options::{Options, Progress},
    os::{file_lock, log_spool::LogSpool, wait::when_woken},
    sim::watch_for_stalls,
};

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// How a run that got as far as its evidence ended.
enum Ending {
    Complete,
    /// A check says why.
    Stopped(String),
    /// A component of the control plane panicked, which a check says too.
    Crashed(String),
    Panicked(Box<dyn Any + Send>),
}

/// `is_open` says that `body` may need what the scenario does not ask for.
pub(super) async fn execute(
    scenario: &Scenario,
    options: &Options,
    interrupt: impl Future<Output = ()>,
    is_open: bool,
    body: impl AsyncFnOnce(&mut Test<'_>) -> Result<(), AnyError>,
) -> Result<Run> {
    let seed = options.seed_or_random();
    let scenario = scenario.seeded(seed)?;
    let options = options.for_scenario(&scenario);
    // Large futures are boxed, since an unoptimised build copies each one on the stack several times.
    let outcome =
        Box::pin(execute_seeded(scenario, seed, &options, interrupt, is_open, body)).await;
    outcome.map_err(|error| error.redact(&options.redactor))
}

async fn execute_seeded(
    mut scenario: Scenario,
    seed: u64,
    options: &Options,
    interrupt: impl Future<Output = ()>,
    is_open: bool,
    body: impl AsyncFnOnce(&mut Test<'_>) -> Result<(), AnyError>,
) -> Result<Run> {
    let (mut interrupt, redactor) = (pin!(interrupt), &options.redactor);
    let dropped = backend::drop_checks(&mut scenario, options)?;
    let mut inputs = Inputs::check(&scenario, seed, is_open, redactor)?;
    let scenario = &scenario.with_secret_inputs(std::mem::take(&mut inputs.secret_inputs));
    scenario.teach_secrets(redactor);
    backend::check_fit(scenario, options)?;
    if !is_open {
        profiles::check_phases(scenario, options)?;
    }
    let subjects = needs::subjects(scenario, &inputs, is_open, options);
    let (sandbox, driver, _turn) = tokio::select! {
        prepared = async { Ok::<_, Error>((options.sandbox_for(scenario).await?, options.driver().await?, wait_for_turn(options).await?)) } => prepared?,
        () = &mut interrupt => return Err(Error::interrupted()),
    };
    // Only now, since the run before ours held memory.
    fit::check(scenario, options, inputs.most_pods)?;
    let dir = folder::create(options.out.as_deref(), &scenario.name)?;
    let mut history = HistoryWriter::create(
        &dir.join(folder::HISTORY),
        &header(scenario, options, seed),
        redactor,
    )?;

    if is_open {
        history.keep_all_labels();
    }
    for check in dropped {
        history.recorder().record(Event::Skipped(check));
    }

    let (mut processes, process_names) = (Processes::default(), scenario.processes.keys().cloned());
    let logs = LogSpool::start(
        dir.join("logs"),
        redactor,
        process_names.collect(),
        processes.deaths.clone(),
    )?;
    let (mut cluster, mut secret_watch) = (None, None);
    let can_have_secrets = needs::can_have_secrets(scenario, &inputs, is_open, options);
    let audited = Clients::of(scenario, options.capabilities().is_ours);
    let policy = audited.policy();
    let mut changes = Changes::new(scenario, options, policy.as_ref());
    changes.has_kubelets |= inputs.has_kubelets;
    let needs = needs::simulators(scenario, options, inputs, is_open, seed, history.recorder());
    let mut evidence = None;
    let boot_and_play = async {
        let request =
            backend::Request { scenario, changes, logs: Some(logs.raw_directory()), options };
        let cluster = cluster.insert(Cluster(Environment::boot(&*driver, request).await?));
        processes.prepare(scenario, sandbox, &cluster.0)?;
        Box::pin(cluster.0.start_simulators(&needs, changes)).await?;
        let (cluster @ Cluster(environment), recorder) = (&*cluster, history.recorder());
        if can_have_secrets {
            secret_watch = Some(SecretWatch::start(&environment.control_plane, redactor)?);
        }
        let mut facts = environment.control_plane.facts.clone();
        facts.details.extend(
            (!options.pprof.is_empty())
                .then(|| ("profiled phases".to_owned(), options.pprof.join(", "))),
        );
        if let Some(path) = backend::read_path::of_consistent_lists(environment.api()).await {
            facts.details.insert(CONSISTENT_LISTS.to_owned(), path.to_owned());
        }
        recorder.record(Event::ClusterStarted(facts.into()));
        let runner = Runner::new(scenario, environment, recorder, &processes, audited, &dir, seed)?;
        evidence = Some(runner.evidence.clone());
        let (scraper, followers) = (runner.scraper.clone(), runner.followers.clone());
        let (certificates, census) = (runner.certificates.clone(), runner.census.clone());
        let census = OptionFuture::from(census.as_ref().map(|it| when_woken(it.keep_counting())));
        let certificates = OptionFuture::from(certificates.as_ref().map(|it| it.keep_up()));
        environment
            .control_plane
            .health
            .guard(async {
                let _observer =
                    observe(&environment.control_plane, scenario, &subjects, recorder).await?;
                tokio::select! {
                    ending = when_woken(Box::pin(play(Test(runner, cluster), body))) => ending,
                    never = watch_for_stalls(Some(recorder)) => never,
                    never = environment.gauge.keep_sampling(recorder) => never,
                    never = when_woken(Box::pin(scraper.keep_scraping())) => never,
                    Err(error) = Box::pin(followers.keep_up()) => Err(error),
                    Some(never) = certificates => never,
                    Some(never) = census => never,
                    never = when_woken(report_progress(recorder, options)) => never,
                }
            })
            .await
    };
    let outcome = tokio::select! {
        outcome = Box::pin(boot_and_play) => outcome,
        () = when_woken(interrupt) => Err(Error::interrupted()),
        error = when_woken(history.broken()) => Err(error),
        error = when_woken(logs.wait_for_failure()) => Err(error),
    };
    let mut outcome = outcome.map_err(|error| logs.translate_paths(error));

    if let (Some(cluster), Err(error)) = (&cluster, &outcome) {
        // They may hold the cause. If they cannot be had, the first error is still the one to tell.
        let _ = cluster.0.control_plane.refresh_logs().await;
        let _ = cluster.0.control_plane.refresh_shard_logs().await;
        let evidence = evidence.filter(|_| error.kind() == ErrorKind::Environment);
        if evidence.is_some_and(|it| it.record_crashes(history.recorder())) {
            outcome = Ok(Ending::Crashed(error.to_string()));
        }
    }
    OptionFuture::from(secret_watch.as_ref().map(SecretWatch::catch_up)).await;
    let written = history.finish(match &outcome {
        Ok(Ending::Complete) => None,
        Ok(Ending::Stopped(reason) | Ending::Crashed(reason)) => Some(reason.clone()),
        Ok(Ending::Panicked(_)) => Some("the test panicked".to_owned()),
        Err(error) => Some(error.to_string()),
    });
    let mut outcome = written.and(outcome);
    let is_kept = options.keep && matches!(outcome, Ok(Ending::Complete | Ending::Stopped(_)));
    // The judging can then use the memory that the daemon had.
    if let Some(Cluster(environment)) = cluster.as_mut().filter(|_| !is_kept) {
        environment.simulators.nodes = None;
    }
    let report = folder::write_report(&dir);
    if !is_kept {
        // The processes run until then, so that they can lift their finalizers.
        if let Some(Err(error)) = OptionFuture::from(cluster.as_mut().map(|it| it.0.leave())).await
        {
            outcome = outcome.and_then(|ending| {
                if let Ending::Panicked(_) = ending { Ok(ending) } else { Err(error) }
            });
        }
        (processes, secret_watch, cluster) = (Processes::default(), None, None);
    }
    let report = logs.flush().await.and(report);
    let run = report.map(|(report, detail)| Run {
        report,
        detail,
        dir,
        _processes: processes,
        _secret_watch: secret_watch,
        cluster,
        _logs: is_kept.then_some(logs),
    });
    match outcome {
        Ok(Ending::Panicked(panic)) => resume_unwind(panic),
        Ok(_) => run,
        Err(error) => Err(error.with_partial_run(run.ok())),
    }
}

async fn play(
    mut test: Test<'_>,
    body: impl AsyncFnOnce(&mut Test<'_>) -> Result<(), AnyError>,
) -> Result<Ending> {
    const OWN_CODE: &str = "the test's own code runs through";
    let deaths = test.0.processes.deaths.clone();
    let phases = async {
        test.0.set_up().await?;
        for phase in 0..test.0.scenario.phases.len() {
            test.0.play(phase).await?;
        }
        if let Some(ramp) = test.0.scenario.ramp.clone() {
            test.0.ramp(&ramp).await?;
        }
        match AssertUnwindSafe(body(&mut test)).catch_unwind().await {
            Ok(Ok(())) => {
                test.0.wind_down().await?;
                Ok(Ending::Complete)
            }
            Ok(Err(error)) => {
                let error = error.downcast::<Error>().map_or_else(Ok, |ours| Err(*ours))?;
                test.check(OWN_CODE, false, crate::error::with_causes(&*error));
                Ok(Ending::Stopped("the test returned an error".to_owned()))
            }
            Err(panic) => {
                let message = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                test.check(OWN_CODE, false, message.unwrap_or("it panicked"));
                Ok::<_, Error>(Ending::Panicked(panic))
            }
        }
    };
    let ending = tokio::select! {
        ending = Box::pin(phases) => ending?,
        death = deaths.failed() => Ending::Stopped(death.to_string()),
    };
    let Test(runner, _) = &test;
    let gathered = runner.end_period().await;
    if let Ending::Panicked(_) = ending {
        return Ok(ending);
    }
    gathered?;
    exec::list_kinds(&runner.scenario, runner.environment, runner.recorder).await.map(|()| ending)
}

async fn report_progress(recorder: &Recorder, options: &Options) -> ! {
    let state = recorder.state();
    loop {
        let (mut wanted, mut ready, mut terminating) = (0, 0, 0);
        for (_, counts) in state.borrow().workloads() {
            wanted += counts.wanted.unwrap_or(counts.replicas);
            ready += counts.ready;
            terminating += counts.terminating;
        }
        let start_p99 = state.borrow().start_p99();
        options.tell(Progress::Pods { wanted, ready, terminating, start_p99 });
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// A cluster that is kept up is not measured, and would hold up other runs without end.
async fn wait_for_turn(options: &Options) -> Result<Option<File>> {
    if options.is_kept_up {
        return Ok(None);
    }
    let path =
        env::temp_dir().join(format!("kubegale-{}.lock", rustix::process::getuid().as_raw()));
    let waiting = || options.stage("waiting for another run on this machine to end");
    if options.side_by_side {
        file_lock::share(&path, waiting).await.map(Some)
    } else {
        file_lock::lock(&path, waiting).await.map(Some)
    }
}
