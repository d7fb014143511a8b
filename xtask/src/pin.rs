//! `cargo xtask pin`.

use std::{cmp::Reverse, fmt::Write};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

const PLATFORMS: [&str; 4] = ["linux-64", "linux-aarch64", "osx-64", "osx-arm64"];
const ENTRY: &str = "  - version: ";

pub(crate) fn run(version: &str, platforms: &[&str]) -> Result<()> {
    ensure!(numbers(version).is_some(), "`{version}` is not a version such as 1.34.3");
    let (shell, file) = (Shell::new()?, crate::workspace().join("manifests/releases.yaml"));
    let mut entry = format!("{version}\n");
    for part in ["server", "client"] {
        writeln!(entry, "    {part}:")?;
        for platform in if platforms.is_empty() { &PLATFORMS[..1] } else { platforms } {
            ensure!(
                PLATFORMS.contains(platform),
                "`{platform}` is none of {}",
                PLATFORMS.join(", ")
            );
            let package = format!("kubernetes-{part}=={version}");
            let search = cmd!(
                shell,
                "micromamba search --override-channels -c conda-forge --json --platform {platform} {package}"
            );
            let found: Value =
                serde_json::from_str(&search.read().context("this needs micromamba")?)?;
            let builds = found["result"]["pkgs"].as_array().into_iter().flatten();
            let newest = builds
                .filter(|it| it["subdir"] == *platform)
                .max_by_key(|it| (it["build_number"].as_u64(), it["timestamp"].as_u64()));
            let pin = newest.and_then(|it| it["fn"].as_str().zip(it["sha256"].as_str()));
            let (name, sha256) =
                pin.with_context(|| format!("conda-forge has no {package} for {platform}"))?;
            writeln!(entry, "      {platform}:\n        file: {name}\n        sha256: {sha256}")?;
        }
    }
    shell.write_file(&file, with_entry(&shell.read_file(&file)?, &entry)?)?;
    println!("Pinned {version}. Try it: cargo xtask e2e --backend local --kubernetes {version}");
    Ok(())
}

fn numbers(entry: &str) -> Option<semver::Version> {
    entry.lines().next()?.parse().ok()
}

/// Works on the text, which keeps the comments. The releases are the last thing in the file.
fn with_entry(file: &str, entry: &str) -> Result<String> {
    let mut parts = Vec::from_iter(file.split(ENTRY));
    ensure!(parts.iter().all(|it| numbers(it) != numbers(entry)), "it is pinned already");
    parts.push(entry);
    parts[1..].sort_by_key(|entry| Reverse(numbers(entry)));
    Ok(parts.join(ENTRY))
}

#[cfg(test)]
mod tests {
    use super::with_entry;

    #[test]
    fn a_pin_takes_its_place_by_number_and_only_once() {
        let file = "# kept\nkubernetes:\n  - version: 1.30.10\n    a: 1\n  - version: 1.9.0\n";
        let pinned = with_entry(file, "1.30.9\n    b: 2\n").unwrap();
        assert_eq!(pinned, file.replace("a: 1\n", "a: 1\n  - version: 1.30.9\n    b: 2\n"));
        assert!(with_entry(&pinned, "1.30.9\n").is_err());
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn in_whatever_order_pins_come_the_newest_stands_first(mut releases: [[u8; 3]; 4]) {
            let entry = |[major, minor, patch]: [u8; 3]| format!("{major}.{minor}.{patch}\n    a: 1\n");
            let pinned = releases.iter().try_fold("kubernetes:\n".to_owned(), |file, &it| with_entry(&file, &entry(it)));
            releases.sort_by(|a, b| b.cmp(a));
            let entries = releases.map(|it| format!("  - version: {}", entry(it))).concat();
            proptest::prop_assert_eq!(pinned.unwrap(), format!("kubernetes:\n{entries}"));
        }
    }
}
