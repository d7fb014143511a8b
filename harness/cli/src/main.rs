//! The `kubegale` command.

mod args;
mod commands;
mod formats;
mod github;
mod interrupt;
mod kubeconfig_file;
mod load;
mod outcome;
mod output;
mod progress;
mod saved;
mod summary;
mod terminal;
mod words;

use std::process::ExitCode;

use args::{Args, Command};
use clap::Parser;
use outcome::{Failure, Status};

/// With glibc's, a quarter of the harness's CPU time went to allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let status = dispatch(Args::parse().command).unwrap_or_else(|failure| {
        failure.print();
        failure.status
    });
    ExitCode::from(status as u8)
}

fn dispatch(command: Command) -> Result<Status, Failure> {
    match command {
        Command::Run(args) => block_on(commands::run(args)),
        Command::Explore(args) => block_on(commands::explore(args)),
        Command::Sweep(args) => block_on(commands::sweep(args)),
        Command::Cluster(args) => block_on(commands::cluster(args)),
        Command::Node(args) => block_on(commands::node(args)),
        Command::Clean(access) => block_on(commands::clean(access)),
        Command::Init { file } => commands::init(&file),
        Command::Completions { shell } => Ok(commands::completions(shell)),
        Command::Schema => Ok(commands::schema()),
        Command::List => commands::list(),
        Command::Show { name } => commands::show(&name),
        Command::Validate { files, params } => commands::validate(&files, &params.set),
        Command::Check(args) => commands::check(&args),
        Command::Compare(args) => commands::compare(&args),
        Command::Trend(args) => commands::trend(&args),
        Command::Ab(args) => block_on(commands::ab(args)),
    }
}

fn block_on(command: impl Future<Output = Result<Status, Failure>>) -> Result<Status, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .map_err(|error| Failure::environment(format!("could not start a runtime: {error}")))?
        .block_on(command)
}
