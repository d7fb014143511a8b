//! `cargo xtask quick`, and a consistency test of the tiers in `.config/nextest.toml`.

use std::env;

use anyhow::Result;
use xshell::{Shell, cmd};

/// Runs the tier `quick`. Without cargo-nextest, says so and runs only the unit tests.
pub(crate) fn run_quick() -> Result<()> {
    let (shell, cargo) = (Shell::new()?, env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    shell.change_dir(crate::workspace());
    let version_query = cmd!(shell, "{cargo} nextest --version").quiet().ignore_stderr();
    let command = if version_query.read().is_ok() {
        cmd!(shell, "ci/tier quick")
    } else {
        eprintln!(
            "cargo-nextest is not installed, so only the unit tests run. For the integration tests \
             that need no cluster, install it: cargo install --locked cargo-nextest"
        );
        // The tests of `testbed::encodings` start a cluster.
        cmd!(shell, "{cargo} test --quiet --lib --bins -- --skip testbed::encodings")
    };
    Ok(crate::as_if_typed(command).quiet().run()?)
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    /// Returns whether the module at `path`, or one of its submodules, has a `#[serial]` test.
    fn has_serial_test(path: &Path) -> bool {
        let source = fs::read_to_string(path.with_extension("rs")).unwrap_or_default();
        let mut children = fs::read_dir(path).into_iter().flatten();
        ["#[serial]", "#[serial_test::serial]"].iter().any(|attribute| source.contains(attribute))
            || children.any(|child| has_serial_test(&child.unwrap().path()))
    }

    #[test]
    fn no_module_with_a_serial_test_overlaps_with_other_tests() {
        let workspace = crate::workspace();
        let config = fs::read_to_string(workspace.join(".config/nextest.toml")).unwrap();
        for (binary, directory) in [("e2e", "tests/e2e"), ("cli", "harness/cli/tests/cli")] {
            let parallel_override = config
                .split("[[profile.default.overrides]]")
                .filter(|section| section.contains("threads-required = 1\n"))
                .find(|section| section.contains(&format!("binary(={binary})")))
                .unwrap();
            let modules = parallel_override
                .split("test(/^(")
                .skip(1)
                .flat_map(|pattern| pattern.split_once(')').unwrap().0.split('|'));
            let (serial, parallel): (Vec<_>, Vec<_>) = modules.partition(|module| {
                has_serial_test(&workspace.join(directory).join(module.replace("::", "/")))
            });
            assert!(
                serial.is_empty() && !parallel.is_empty(),
                "remove {serial:?} from the override for `{binary}` in .config/nextest.toml"
            );
        }
        assert!(has_serial_test(&workspace.join("tests/e2e/alone")));
    }
}
