//! `cargo xtask bench`: kubegale against its peers, and against its own targets.

mod boot;
mod daemons;
mod drivers;
mod growth;
mod kwokctl;
mod load;
mod load_test;
mod measures;
mod meter;
mod plan;
mod proxy;
mod refusal;
mod rig;
mod scale;
mod sheet;

use std::{env, fs};

use anyhow::{Context, Result, ensure};
pub(crate) use plan::Plan;
use rig::Rig;
use sheet::Sheet;
use xshell::{Shell, cmd};

struct Bench {
    name: &'static str,
    run: fn(&Rig<'_>) -> Result<Sheet>,
}

const BENCHES: [Bench; 14] = [
    Bench { name: "boot", run: boot::race },
    Bench { name: "daemon", run: daemons::under_deployments },
    Bench { name: "bare-pods", run: daemons::on_bare_pods },
    Bench { name: "driver", run: drivers::race },
    Bench { name: "agreement", run: drivers::agreement },
    Bench { name: "load", run: load_test::race },
    Bench { name: "density", run: scale::density },
    Bench { name: "kubelets", run: scale::kubelets },
    Bench { name: "envelope", run: scale::envelope },
    Bench { name: "limit", run: scale::limit },
    Bench { name: "growth", run: growth::tenfold },
    Bench { name: "measures", run: measures::cost },
    Bench { name: "proxy", run: proxy::delay },
    Bench { name: "refusal", run: refusal::cost },
];

pub(crate) fn run(plan: &Plan) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmarks read /proc, which only Linux has");
    let kubegale = match &plan.kubegale {
        Some(given) => given.clone(),
        None => build()?,
    };
    let rig = Rig::new(plan, kubegale)?;
    let (file, mut page) = (rig.dir.join("results.md"), format!("{}\n", meter::machine()?));
    print!("{page}");
    for bench in BENCHES.iter().filter(|bench| plan.includes(bench.name)) {
        let sheet = (bench.run)(&rig).with_context(|| format!("the benchmark {}", bench.name))?;
        let section = format!("\n## {}\n\n{sheet}", bench.name);
        print!("{section}");
        page += &section;
        fs::write(&file, &page).with_context(|| format!("write {}", file.display()))?;
    }
    eprintln!("The results, and each run's evidence, are in {}", rig.dir.display());
    Ok(())
}

/// Returns the path of a release build.
fn build() -> Result<std::path::PathBuf> {
    let (shell, manifest) = (Shell::new()?, crate::workspace().join("Cargo.toml"));
    let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let build = cmd!(shell, "{cargo} build --release --manifest-path {manifest} -p kubegale-cli");
    crate::as_if_typed(build).quiet().run()?;
    Ok(rig::target_dir()?.join("release/kubegale"))
}
