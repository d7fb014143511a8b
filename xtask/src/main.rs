//! Development tasks. They run cargo and the CLI, and never link the engine.

mod bench;
mod container_engine;
mod e2e;
mod pin;
mod tiers;

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

const USAGE: &str = "\
Usage:
  cargo xtask e2e [SCENARIO...] [--suite NAME] [any flag of `kubegale run`]
      Builds kubegale and runs the default suite, or what is named. Uses kind where that can
      work, and local processes elsewhere.
  cargo xtask bench [NAME...] [--rounds N]
                    [--kwok FILE] [--kwok-workers N,N...] [--kube-burner FILE]
                    [--clusterloader2 FILE] [--clusterloader2-load DIR]
                    [--kubegale FILE] [--base FILE]
      Measures a release build, or the given one, beside each peer that is given. By default
      it runs every benchmark, in 3 rounds, with kwok at 4 and at 32 workers. --base names an
      earlier kubegale, which density and daemon then run in turn with this one.
      docs/benchmarks.md lists the names.
  cargo xtask quick
      Runs the tests that need no cluster. Without cargo-nextest, only the unit tests among them.
  cargo xtask ci
      Runs the linters and the tests, as CI does.
  cargo xtask pin VERSION [PLATFORM...]
      Pins conda-forge's build of a Kubernetes release, by default for linux-64. Needs micromamba.";

fn main() -> ExitCode {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let result = match args.split_first().map(|(task, rest)| (task.to_str(), rest)) {
        Some((Some("e2e"), rest)) => e2e::run(rest),
        Some((Some("ci"), [])) => ci(),
        Some((Some("quick"), [])) => tiers::run_quick(),
        Some((Some("bench"), rest)) if !rest.iter().any(|it| it == "--help" || it == "-h") => {
            match bench::Plan::parse(rest) {
                Ok(plan) => bench::run(&plan),
                Err(error) => {
                    eprintln!("error: {error:#}");
                    return ExitCode::from(2);
                }
            }
        }
        Some((Some("pin"), [version, platforms @ ..])) => pin::run(
            &version.to_string_lossy(),
            &Vec::from_iter(platforms.iter().map(|it| it.to_str().unwrap_or_default())),
        ),
        Some((Some("help" | "--help" | "-h" | "bench"), _)) => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // Not 1, which would read as a failed expectation.
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(3)
        }
    }
}

fn workspace() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Drops what `cargo run` told us of our own package. ring's build script watches those
/// variables, and would rebuild half the workspace.
fn as_if_typed(command: Cmd<'_>) -> Cmd<'_> {
    let is_ours = |name: &OsString| {
        name.to_str()
            .is_some_and(|n| n.starts_with("CARGO_PKG_") || n.starts_with("CARGO_MANIFEST_"))
    };
    env::vars_os().map(|(name, _)| name).filter(is_ours).fold(command, Cmd::env_remove)
}

fn ci() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(workspace());
    as_if_typed(cmd!(shell, "ci/lint")).run()?;
    Ok(as_if_typed(cmd!(shell, "ci/test")).run()?)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
