//! The commands. The larger ones have a file each.

mod ab;
mod check;
mod cluster;
mod compare;
mod node;
mod run;
mod search;
mod set_up;
mod trend;

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

pub(crate) use ab::ab;
pub(crate) use check::check;
pub(crate) use cluster::cluster;
pub(crate) use compare::compare;
use kubegale::{Fault, Progress, builtin};
pub(crate) use node::node;
pub(crate) use run::run;
pub(crate) use search::{explore, sweep};
pub(crate) use set_up::{completions, init, schema, show};
pub(crate) use trend::trend;

use crate::{
    args::AccessArgs,
    load::{self, Replacements},
    outcome::{Failure, Status},
    output::{self, STRONG, plain},
};

pub(crate) fn list() -> Result<Status, Failure> {
    let width = builtin::scenarios().map(str::len).max().unwrap_or(0);
    let row = |name: &str, text: &str| format!("  {name:<width$}  {text}").trim_end().to_owned();
    let scenarios =
        builtin::scenarios().map(|name| Ok(row(name, &builtin::scenario(name)?.description)));
    let suites = builtin::suites().map(|name| Ok(row(name, &builtin::suite(name)?.join(", "))));
    let faults = Fault::ALL.iter().map(|fault| row(&fault.to_string(), fault.description()));
    let releases = builtin::releases()
        .enumerate()
        .map(|(index, name)| row(name, if index == 0 { "the default" } else { "" }));
    let sections: [(&str, Vec<String>); 4] = [
        ("Scenarios", scenarios.collect::<Result<_, Failure>>()?),
        ("Suites", suites.collect::<Result<_, Failure>>()?),
        ("Faults", faults.collect()),
        ("Releases", releases.collect()),
    ];
    output::to_stdout(
        &sections
            .map(|(title, rows)| format!("{STRONG}{title}{STRONG:#}\n{}\n", rows.join("\n")))
            .join("\n"),
    );
    Ok(Status::Pass)
}

pub(crate) fn validate(files: &[PathBuf], params: &[(String, String)]) -> Result<Status, Failure> {
    let mut status = Status::Pass;
    for file in files {
        match load::one(file, &Replacements { params, ..Replacements::default() }) {
            Ok(scenario) => {
                output::to_stdout(&format!(
                    "valid: {} ({})\n",
                    plain(file.display()),
                    scenario.name
                ));
                for change in kubegale::snapshot_changes(&scenario) {
                    output::to_stdout(&format!("  skips {}\n", plain(change)));
                }
            }
            Err(failure) => {
                failure.print();
                status = failure.status;
            }
        }
    }
    Ok(status)
}

pub(crate) async fn clean(access: AccessArgs) -> Result<Status, Failure> {
    let is_partial = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_partial);
    let options = access.add_to(kubegale::Options::new()).on_progress(move |progress| {
        if let Progress::Warning(text) = progress {
            flag.store(true, Ordering::Relaxed);
            output::to_stderr(&format!("warning: {}\n", plain(text)));
        }
    });
    let removed = kubegale::clean(&options).await?;
    let lines: String = removed.iter().map(|what| format!("removed {}\n", plain(what))).collect();
    let is_clean = removed.is_empty() && !is_partial.load(Ordering::Relaxed);
    output::to_stdout(if is_clean { "Nothing was left.\n" } else { &lines });
    Ok(Status::Pass)
}
