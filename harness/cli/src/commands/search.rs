//! `explore` and `sweep`.

use std::cell::Cell;

use kubegale::{Explore, Options, Search, Sweep};

use crate::{
    args::{ExploreArgs, SweepArgs},
    formats, github,
    interrupt::Interrupt,
    load::{self, Replacements},
    outcome::{Failure, Status},
    output::{self, plain},
    progress::Display,
    saved,
    terminal::Findings,
};

pub(crate) async fn explore(
    ExploreArgs { target, budget, search }: ExploreArgs,
) -> Result<Status, Failure> {
    let scenario = load::one(
        &search.scenario,
        &Replacements { params: &search.params.set, ..Replacements::default() },
    )?;
    let explore = Explore::new(target).budget(budget.0);
    search_and_report(search.options()?, async |options, interrupt| {
        kubegale::explore_until(&scenario, &explore, options, interrupt).await
    })
    .await
}

pub(crate) async fn sweep(
    SweepArgs { over: (name, sizes), gates, repeat, search }: SweepArgs,
) -> Result<Status, Failure> {
    if search.params.set.iter().any(|it| it.0 == name) {
        return Err(Failure::bad_input(format!("{name} is in both --over and --set")));
    }
    let at = |size: u64| {
        let params = [&search.params.set[..], &[(name.clone(), size.to_string())]].concat();
        Ok((
            size,
            load::one(
                &search.scenario,
                &Replacements { params: &params, ..Replacements::default() },
            )?,
        ))
    };
    let sweep = Sweep::over(&name, sizes.into_iter().map(at).collect::<Result<Vec<_>, Failure>>()?);
    let sweep = repeat.into_iter().fold(gates.into_iter().fold(sweep, Sweep::gate), Sweep::repeat);
    search_and_report(search.options()?, async |options, interrupt| {
        kubegale::sweep_until(&sweep, options, interrupt).await
    })
    .await
}

type Signal<'a> = std::pin::Pin<&'a mut dyn Future<Output = ()>>;

async fn search_and_report(
    options: Options,
    search: impl AsyncFnOnce(&Options, Signal<'_>) -> Result<Search, kubegale::Error>,
) -> Result<Status, Failure> {
    let (mut interrupt, is_interrupted) = (Interrupt::listen()?, Cell::new(false));
    let signal = std::pin::pin!(async {
        interrupt.wait().await;
        is_interrupted.set(true);
    });
    let (display, options) = Display::attach(options);
    let result = search(&options, signal).await;
    drop(display);
    let search = result.as_ref().map_or_else(kubegale::Error::partial_search, Some);
    let written = search.map_or(Ok(()), report_search);
    if result.is_err()
        && let Err(failure) = &written
    {
        failure.print();
    }
    let verdict = result?.report().verdict;
    written?;
    if is_interrupted.get() { Err(Failure::interrupted()) } else { Ok(verdict.into()) }
}

fn report_search(search: &Search) -> Result<(), Failure> {
    let (report, dir) = (search.report(), search.dir());
    output::to_stdout(&format!("{}evidence: {}\n", Findings(report), plain(dir.display())));
    github::annotate_checks(&report.scenario, &report.checks);
    github::add_to_summary(&formats::markdown::of_search(report));
    formats::write_search(dir, report)?;
    output::to_stdout(&format!("page: {}\n", plain(dir.join(formats::PAGE).display())));
    for run in report.findings.iter().map(|it| dir.join(&it.run)) {
        saved::examine_or_complain(&run)
            .into_iter()
            .try_for_each(|(report, detail)| formats::write_run(&run, &report, &detail))?;
    }
    Ok(())
}
