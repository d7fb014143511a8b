use std::path::{Path, PathBuf};

use kubegale::{Backend, Options, Run, builtin, scenario::Scenario};

use crate::{
    args::RunArgs,
    formats::{self, Entry},
    github,
    interrupt::Interrupt,
    load::{self, Replacements},
    outcome::{Failure, Status},
    output::{self, plain},
    progress::Display,
    summary::{Attempt, Series, Summary},
    terminal::Text,
    words,
};

pub(crate) async fn run(args: RunArgs) -> Result<Status, Failure> {
    let (scenarios, releases) = (scenarios(&args, &[])?, releases(&args)?);
    let is_single = scenarios.len() * releases.len() * usize::from(args.repeat.get()) == 1;
    if args.keep && !is_single {
        return Err(Failure::bad_input(
            "--keep takes one run, since each has a cluster of its own",
        ));
    }
    let (options, mut interrupt) = (options(&args)?, Interrupt::listen()?);
    let (first_seed, mut summary, mut entries) =
        (first_seed(&args), Summary::default(), Vec::new());
    let all = async {
        for (row, (source, scenario)) in scenarios.iter().enumerate() {
            for release in &releases {
                let series = summary.begin(Series {
                    row,
                    scenario: scenario.name.clone(),
                    release: release.clone(),
                    attempts: Vec::new(),
                });
                for seed in
                    (0..args.repeat.get()).map(|index| first_seed.wrapping_add(index.into()))
                {
                    let options =
                        release.iter().fold(options.clone().seed(seed), Options::kubernetes);
                    let entry = entries.push_mut(Entry {
                        scenario: scenario.name.clone(),
                        release: release.clone().unwrap_or_default(),
                        run: None,
                    });
                    let run = once(scenario, options, &mut interrupt, entry).await?;
                    series.attempts.push(Attempt {
                        report: run.as_ref().map(|run| run.report().clone()),
                        command: command(&args, source, scenario, release.as_deref(), seed),
                    });
                    if let Some(run) = run {
                        hold(&run, &args, &mut interrupt).await?;
                    }
                }
            }
        }
        Ok::<_, Failure>(())
    };
    let ending = all.await;
    if !is_single {
        let indexed = index(&args.out, &mut entries);
        output::to_stdout(&summary.to_string());
        indexed?;
    }
    ending.map(|()| summary.status())
}

/// Writes none if no run got as far as a report.
fn index(out: &Path, entries: &mut [Entry]) -> Result<(), Failure> {
    let release = |it: &Entry| Some(words::release(&it.run.as_ref()?.1.setup).to_owned());
    let Some(default) = entries.iter().find_map(release) else { return Ok(()) };
    entries
        .iter_mut()
        .filter(|it| it.release.is_empty())
        .for_each(|it| it.release = release(it).unwrap_or(default.clone()));
    output::to_stdout(&format!(
        "\nindex: {}\n",
        plain(formats::write_index(out, entries)?.display())
    ));
    Ok(())
}

/// Each with the name or path that it was given by. `processes` take the place of their namesakes.
pub(super) fn scenarios(
    args: &RunArgs,
    processes: &[(String, PathBuf)],
) -> Result<Vec<(PathBuf, Scenario)>, Failure> {
    let suite = args.suite.as_deref().map(builtin::suite).transpose()?.unwrap_or_default();
    let sources =
        Vec::from_iter(suite.iter().map(PathBuf::from).chain(args.scenarios.iter().cloned()));
    let replacements = Replacements {
        params: &args.params.set,
        autoscaler: args.autoscaler.as_deref(),
        processes,
    };
    let scenarios = load::all(sources.iter().map(PathBuf::as_path), &replacements)?;
    if args.autoscaler.is_some() && scenarios.iter().all(|it| it.provider().is_none()) {
        return Err(Failure::bad_input(
            "--autoscaler has nothing to replace: no process is an `autoscaler`",
        ));
    }
    if let Some((name, _)) = processes
        .iter()
        .find(|(name, _)| scenarios.iter().all(|it| !it.processes.contains_key(name)))
    {
        return Err(Failure::bad_input(format!(
            "process.{name} has nothing to replace: no process has that name"
        )));
    }
    Ok(sources.into_iter().zip(scenarios).collect())
}

pub(super) fn first_seed(args: &RunArgs) -> u64 {
    args.seed.unwrap_or_else(|| fastrand::u32(..).into())
}

pub(super) async fn with_progress(
    scenario: &Scenario,
    options: Options,
    interrupt: &mut Interrupt,
) -> Result<Run, kubegale::Error> {
    let (_display, options) = Display::attach(options);
    kubegale::run_until(scenario, &options, interrupt.wait()).await
}

/// `None` if the cluster or the machine failed, which need not stop the runs that follow.
async fn once(
    scenario: &Scenario,
    options: Options,
    interrupt: &mut Interrupt,
    entry: &mut Entry,
) -> Result<Option<Run>, Failure> {
    let result = with_progress(scenario, options, interrupt).await;
    let mut written = Ok(());
    if let Some(run) = result.as_ref().map_or_else(kubegale::Error::partial_run, Some) {
        let (report, dir) = (run.report(), run.dir());
        written = formats::write_run(dir, report, run.detail());
        let status = match (&result, &written) {
            (Err(error), _) => error.kind().into(),
            (_, Err(failure)) => failure.status,
            _ => report.verdict.into(),
        };
        output::to_stdout(&format!("{}evidence: {}\n", Text(report, status), plain(dir.display())));
        formats::announce(report);
        written.iter().for_each(|()| {
            output::to_stdout(&format!("page: {}\n", plain(dir.join(formats::PAGE).display())))
        });
        entry.run = dir.file_name().map(|name| (name.into(), report.clone()));
    }
    match result.map_err(Failure::from).and_then(|run| written.map(|()| run)) {
        Err(failure) if failure.status == Status::Environment => {
            failure.print();
            github::annotate(
                "error",
                &scenario.name,
                ["The cluster or the machine failed. The log says how.".to_owned()],
            );
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// Keeps the run's cluster up, if it has one.
async fn hold(run: &Run, args: &RunArgs, interrupt: &mut Interrupt) -> Result<(), Failure> {
    let Some(cluster) = run.cluster() else { return Ok(()) };
    if args.access.kubeconfig.is_some() {
        output::to_stderr("What the run made stays, until `kubegale clean --kubeconfig FILE`.\n");
    }
    output::to_stderr(&format!(
        "The cluster stays up until Ctrl-C. Its kubeconfig is {}\n",
        plain(cluster.kubeconfig().display())
    ));
    tokio::select! {
        () = interrupt.wait() => Ok(()),
        error = cluster.failed() => Err(error.into()),
    }
}

/// `None` stands for the default.
pub(super) fn releases(args: &RunArgs) -> Result<Vec<Option<String>>, Failure> {
    let mut releases = Vec::new();
    for wanted in &args.kubernetes {
        let named = match wanted.as_str() {
            "all" => builtin::releases().map(str::to_owned).collect(),
            _ => vec![builtin::release(wanted)?],
        };
        for release in named.into_iter().map(Some) {
            releases.extend((!releases.contains(&release)).then_some(release));
        }
    }
    if releases.len() > 1 && (args.kind_image.is_some() || args.control_plane.bin_dir.is_some()) {
        return Err(Failure::bad_input(
            "--kind-image and --bin-dir would make each release the same",
        ));
    }
    Ok(if releases.is_empty() { vec![None] } else { releases })
}

/// What to type into a shell to make one of the runs again.
fn command(
    args: &RunArgs,
    source: &Path,
    scenario: &Scenario,
    release: Option<&str>,
    seed: u64,
) -> String {
    let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());

    let flags = [
        ("--backend", args.backend.map(|backend| backend.to_string())),
        ("--kind-image", args.kind_image.clone()),
        ("--kubeconfig", path(&args.access.kubeconfig)),
        ("--context", args.access.context.clone()),
        ("--daemon-image", args.daemon_image.clone()),
        ("--shards", args.daemon_image.as_ref().map(|_| args.shards.to_string())),
        ("--kubernetes", release.map(str::to_owned)),
        ("--profile", args.control_plane.profile.map(|profile| profile.to_string())),
        ("--etcd", args.control_plane.etcd.clone()),
        ("--drop", Some(args.drop.join(",")).filter(|it| !it.is_empty())),
        ("--bin-dir", path(&args.control_plane.bin_dir)),
        ("--autoscaler", path(&args.autoscaler)),
        ("--fault-one-in", args.fault_one_in.map(|count| count.to_string())),
    ];
    let faults = args.faults.iter().map(|fault| ("--fault", Some(fault.to_string())));
    // The summary is kept, so a credential in it is hidden as in the report.
    let shown = scenario.redacted().params;
    let params = args.params.set.iter().map(|(name, value)| {
        let is_hidden = shown.get(name) != scenario.params.get(name);
        ("--set", Some(format!("{name}={}", if is_hidden { "[hidden]" } else { value })))
    });
    let quoted = |word: &str| shlex::try_quote(word).map_or(String::new(), String::from);
    let source = source.display().to_string();
    let here = if source.starts_with('-') { "./" } else { "" };
    let mut command = format!("kubegale run {}", quoted(&format!("{here}{source}")));
    for (flag, value) in flags
        .into_iter()
        .chain(params)
        .chain(faults)
        .chain(args.proxy.iter().map(|target| ("--proxy", Some(target.clone()))))
        .chain(args.pprof.iter().map(|phase| ("--pprof", Some(phase.clone()))))
        .filter_map(|(flag, value)| Some((flag, value?)))
    {
        command +=
            &format!(" {flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(&value));
    }
    format!("{command} --seed {seed}")
}

pub(super) fn options(args: &RunArgs) -> Result<Options, Failure> {
    let flags = [
        ("--kubeconfig", args.access.kubeconfig.is_some(), Backend::Existing),
        ("--kind-image", args.kind_image.is_some(), Backend::Kind),
    ];
    let mut given = flags.into_iter().filter(|&(_, is_given, _)| is_given);
    let backend =
        args.backend.or(given.clone().next().map(|(.., backend)| backend)).unwrap_or_default();
    let boots = !args.kubernetes.is_empty() || args.control_plane.bin_dir.is_some();
    let misfit = given.find(|&(.., needed)| needed != backend).map(|(flag, ..)| flag);
    if let Some(flag) =
        misfit.or((boots && backend == Backend::Existing).then_some("--kubernetes or --bin-dir"))
    {
        return Err(Failure::bad_input(format!("{flag} does not go with the {backend} back end")));
    }
    if args.fault_one_in.is_some() && !args.faults.iter().any(|fault| fault.is_selective()) {
        return Err(Failure::bad_input(
            "--fault-one-in goes with a fault that hits only some pods",
        ));
    }
    let options = args.control_plane.options().backend(backend).out(&args.out).keep(args.keep);
    let options = args.kind_image.iter().fold(options, Options::kind_image);
    let options = args.drop.iter().fold(options, Options::drop_check);
    let options = args.daemon_image.iter().fold(args.access.add_to(options), |options, image| {
        options.daemon_pods(image, args.shards)
    });
    let options =
        args.proxy.iter().fold(args.pprof.iter().fold(options, Options::pprof), Options::proxy);
    let options = args.fault_one_in.into_iter().fold(options, Options::fault_one_in);
    Ok(args.faults.iter().copied().fold(options, Options::fault))
}
