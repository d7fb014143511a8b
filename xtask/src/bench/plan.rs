//! What the command line asks of the benchmarks.

use std::{ffi::OsString, num::NonZeroU32, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::BENCHES;

#[derive(Debug)]
pub(crate) struct Plan {
    /// Empty for all.
    names: Vec<String>,
    pub(super) rounds: u32,
    pub(super) kubegale: Option<PathBuf>,
    /// An earlier kubegale to compare with.
    pub(super) base: Option<PathBuf>,
    pub(super) kwok: Option<PathBuf>,
    pub(super) kwok_workers: Vec<u32>,
    pub(super) kube_burner: Option<PathBuf>,
    pub(super) clusterloader2: Option<PathBuf>,
    /// Its folder `testing/load`.
    pub(super) clusterloader2_load: Option<PathBuf>,
}

impl Plan {
    pub(crate) fn parse(args: &[OsString]) -> Result<Self> {
        let mut plan = Self {
            names: Vec::new(),
            rounds: 3,
            kubegale: None,
            base: None,
            kwok: None,
            kwok_workers: vec![4, 32],
            kube_burner: None,
            clusterloader2: None,
            clusterloader2_load: None,
        };
        let mut words =
            args.iter().map(|arg| arg.to_str().ok_or_else(|| anyhow!("{arg:?} is not UTF-8")));
        while let Some(word) = words.next().transpose()? {
            if !word.starts_with('-') {
                let names = BENCHES.map(|bench| bench.name);
                ensure!(names.contains(&word), "`{word}` is none of {}", names.join(", "));
                plan.names.push(word.to_owned());
                continue;
            }
            let (flag, value) = match word.split_once('=') {
                Some(both) => both,
                None => (word, words.next().transpose()?.unwrap_or_default()),
            };
            plan.set(flag, value).with_context(|| flag.to_owned())?;
        }
        let needs_peer = plan.names.iter().any(|name| name == "agreement");
        ensure!(!needs_peer || plan.clusterloader2.is_some(), "agreement needs --clusterloader2");
        Ok(plan)
    }

    fn set(&mut self, flag: &str, value: &str) -> Result<()> {
        let count = |text: &str| {
            let number = text.parse::<NonZeroU32>().map(NonZeroU32::get);
            number.map_err(|_| anyhow!("`{text}` is not a whole number above 0"))
        };
        match flag {
            "--rounds" => self.rounds = count(value)?,
            "--kwok-workers" => {
                self.kwok_workers = value.split(',').map(count).collect::<Result<_>>()?
            }
            "--kubegale" => self.kubegale = Some(program(value.into())?),
            "--base" => self.base = Some(program(value.into())?),
            "--kube-burner" => self.kube_burner = Some(program(value.into())?),
            "--clusterloader2" => self.clusterloader2 = Some(program(value.into())?),
            "--clusterloader2-load" => {
                let config = program(PathBuf::from(value).join("config.yaml"))?;
                self.clusterloader2_load = config.parent().map(PathBuf::from);
            }
            "--kwok" => {
                let kwok = program(value.into())?;
                program(kwok.with_file_name("kwokctl")).context("kwokctl must be beside kwok")?;
                self.kwok = Some(kwok);
            }
            _ => bail!("there is no such flag"),
        }
        Ok(())
    }

    pub(super) fn includes(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|it| it == name)
    }
}

fn program(path: PathBuf) -> Result<PathBuf> {
    ensure!(path.is_file(), "`{}` is not a file", path.display());
    Ok(std::path::absolute(path)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Plan, String> {
        Plan::parse(&Vec::from_iter(line.split(' ').map(OsString::from)))
            .map_err(|it| format!("{it:#}"))
    }

    #[test]
    fn names_and_flags_mix() {
        let plan = parse("boot --rounds=5 daemon --kwok-workers 4,8").unwrap();
        assert_eq!((plan.rounds, &plan.kwok_workers[..]), (5, &[4, 8][..]));
        assert!(plan.includes("daemon") && !plan.includes("envelope"));
    }

    #[test]
    fn a_mistake_is_named_before_anything_is_built() {
        for (line, complaint) in [
            ("bot", "`bot` is none of boot,"),
            ("--rounds 0", "--rounds: `0` is not"),
            ("--kwok nowhere", "--kwok: `nowhere` is not a file"),
            ("--kwok Cargo.toml", "--kwok: kwokctl must be beside kwok"),
            ("--round 2", "--round: there is no such flag"),
            ("agreement", "agreement needs --clusterloader2"),
        ] {
            assert!(parse(line).unwrap_err().starts_with(complaint), "{line}: {:?}", parse(line));
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_list_of_workers_is_kept_unless_one_is_zero(
            workers in proptest::collection::vec(0..9_u32, 1..5),
            joint in "[ =]",
        ) {
            let list = Vec::from_iter(workers.iter().map(u32::to_string)).join(",");
            let read = parse(&format!("--kwok-workers{joint}{list}")).ok().map(|it| it.kwok_workers);
            proptest::prop_assert_eq!(read, (!workers.contains(&0)).then_some(workers));
        }
    }
}
