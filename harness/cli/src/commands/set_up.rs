//! The commands that help to get started.

use std::{fs::File, io::Write, path::Path};

use clap::CommandFactory;
use kubegale::scenario::Scenario;

use crate::{
    args::Args,
    outcome::{Failure, Status},
    output::{self, plain},
};

pub(crate) fn init(file: &Path) -> Result<Status, Failure> {
    let written =
        File::create_new(file).and_then(|mut it| it.write_all(include_bytes!("starter.yaml")));
    written.map_err(|error| Failure::bad_input(format!("{}: {error}", file.display())))?;
    output::to_stdout(&format!(
        "Wrote {}. `kubegale run` takes it as it is.\n",
        plain(file.display())
    ));
    Ok(Status::Pass)
}

pub(crate) fn completions(shell: clap_complete::Shell) -> Status {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "kubegale", &mut script);
    output::to_stdout(&String::from_utf8_lossy(&script));
    Status::Pass
}

pub(crate) fn schema() -> Status {
    output::to_stdout(&format!("{:#}\n", Scenario::schema()));
    Status::Pass
}

pub(crate) fn show(name: &str) -> Result<Status, Failure> {
    output::to_stdout(kubegale::builtin::source(name)?);
    Ok(Status::Pass)
}
