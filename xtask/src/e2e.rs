//! `cargo xtask e2e`.

use std::{env, ffi::OsString, os::unix::process::CommandExt, process::Command};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::container_engine;

/// The variable that names the engine to kind.
const PROVIDER: &str = "KIND_EXPERIMENTAL_PROVIDER";
/// The flags of `kubegale run` that take no value.
const SWITCHES: [&str; 3] = ["--keep", "--help", "-h"];

pub(crate) fn run(args: &[OsString]) -> Result<()> {
    let shell = Shell::new()?;
    let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let manifest = crate::workspace().join("Cargo.toml");
    // `--workspace --examples` enables the features that `cargo test` does, including those of the
    // dev-dependencies, so the two share one build of tokio and of all that depends on it.
    let targets = ["--workspace", "--examples", "--bin=kubegale"];
    let build = cmd!(shell, "{cargo} build --manifest-path {manifest} {targets...}");
    crate::as_if_typed(build).quiet().run()?;

    let words: Vec<String> = args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let has = |flag: &str| words.iter().any(|word| word.split('=').next() == Some(flag));
    let mut kubegale = Command::new(env::current_exe()?.with_file_name("kubegale"));
    kubegale.arg("run");
    if !has("--suite") && !names_a_scenario(&words) {
        kubegale.args(["--suite", "default"]);
    }
    // These flags each belong to one back end. Few releases have a node image for kind.
    if ![
        "--backend",
        "--kind-image",
        "--bin-dir",
        "--etcd",
        "--kubeconfig",
        "--kubernetes",
        "--help",
        "-h",
    ]
    .into_iter()
    .any(has)
    {
        let ask = |program: &str, args: &[&str]| {
            cmd!(shell, "{program} {args...}").quiet().ignore_stderr().read().ok()
        };
        let chosen = env::var(PROVIDER).ok().filter(|it| !it.is_empty());
        match container_engine::for_kind(chosen.as_deref(), &ask) {
            Ok(engine) => {
                eprintln!("This uses kind on {engine}. `--backend local` needs no container.");
                kubegale.args(["--backend", "kind"]).env(PROVIDER, engine);
            }
            Err(problem) => eprintln!("This uses the local back end, since {problem}."),
        }
    }
    // In our place, it gets the signals and gives the exit status.
    Err(kubegale.args(args).exec()).context("could not run kubegale")
}

fn names_a_scenario(words: &[String]) -> bool {
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if !word.starts_with('-') || word == "--" {
            return true;
        }
        if !word.contains('=') && !SWITCHES.contains(&word.as_str()) {
            words.next();
        }
    }
    false
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_flags_value_is_no_scenario() {
        let names = |line: &str| {
            super::names_a_scenario(&line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
        };
        for line in ["", "--kind-image local/node", "--seed=1 --keep"] {
            assert!(!names(line), "{line}");
        }
        for line in ["hpa-scale", "--keep hpa-scale", "--seed=1 a.yaml", "--seed 1 a.yaml"] {
            assert!(names(line), "{line}");
        }
    }
}
