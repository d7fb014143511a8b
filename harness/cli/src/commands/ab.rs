use std::path::{Path, PathBuf};

use kubegale::{Options, scenario::Scenario};
use kubegale_model::report::comparison;

use super::{compare, run};
use crate::{
    args::{AbArgs, RunArgs, Variation},
    formats,
    formats::markdown,
    interrupt::Interrupt,
    outcome::{Failure, Status},
    output,
    output::plain,
};

struct Variant {
    name: &'static str,
    scenarios: Vec<Scenario>,
    options: Options,
    runs: Vec<comparison::Run>,
}

impl Variant {
    fn new(
        name: &'static str,
        variations: &[Variation],
        common: &RunArgs,
        out: &Path,
    ) -> Result<Self, Failure> {
        let (mut args, mut programs) =
            (RunArgs { out: out.join(name), ..common.clone() }, Vec::new());
        for variation in variations.iter().cloned() {
            match variation {
                Variation::Kubernetes(release) => args.kubernetes = vec![release],
                Variation::Etcd(release) => args.control_plane.etcd = Some(release),
                Variation::BinDir(dir) => args.control_plane.bin_dir = Some(dir),
                Variation::Autoscaler(file) => args.autoscaler = Some(file),
                Variation::KindImage(image) => args.kind_image = Some(image),
                Variation::Profile(profile) => args.control_plane.profile = Some(profile),
                Variation::Fault(fault) => args.faults.push(fault),
                Variation::Process(process, file) => programs.push((process, file)),
            }
        }
        if let Some(dir) = args.control_plane.bin_dir.as_ref().filter(|dir| !dir.is_dir()) {
            return Err(Failure::bad_input(format!(
                "the {name} variant's bin-dir {} is no folder",
                dir.display()
            )));
        }
        let [release] = &run::releases(&args)?[..] else {
            return Err(Failure::bad_input("each variant takes one release"));
        };
        let options = release.iter().fold(run::options(&args)?, Options::kubernetes);
        let scenarios = run::scenarios(&args, &programs)?.into_iter().map(|it| it.1).collect();
        Ok(Self { name, scenarios, options, runs: Vec::new() })
    }
}

fn new_folder(out: &Path) -> PathBuf {
    let name = format!("ab-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let others = (2..).map(|number| out.join(format!("{name}-{number}")));
    [out.join(&name)].into_iter().chain(others).find(|it| !it.exists()).unwrap_or_default()
}

pub(crate) async fn ab(args: AbArgs) -> Result<Status, Failure> {
    let (out, rounds) = (new_folder(&args.run.out), args.run.repeat.get());
    if args.run.keep || usize::from(rounds) < comparison::FEWEST_RUNS {
        return Err(Failure::bad_input(format!(
            "a comparison takes a --repeat of {} or more, and no --keep",
            comparison::FEWEST_RUNS
        )));
    }
    let mut variants = [
        Variant::new("base", &args.base, &args.run, &out)?,
        Variant::new("new", &args.new, &args.run, &out)?,
    ];
    let (mut interrupt, first_seed) = (Interrupt::listen()?, run::first_seed(&args.run));
    let outcome = async {
        for round in 0..rounds {
            for scenario in 0..variants[0].scenarios.len() {
                // Each goes first in turn, so that a machine that drifts favours neither.
                for side in if round % 2 == 0 { [0, 1] } else { [1, 0] } {
                    let variant = &mut variants[side];
                    let options =
                        variant.options.clone().seed(first_seed.wrapping_add(round.into()));
                    let result =
                        run::with_progress(&variant.scenarios[scenario], options, &mut interrupt)
                            .await;
                    if let Some(run) = result.as_ref().err().and_then(kubegale::Error::partial_run)
                    {
                        formats::write_run(run.dir(), run.report(), run.detail())
                            .unwrap_or_else(|failure| failure.print());
                    }
                    let run = result?;
                    formats::write_run(run.dir(), run.report(), run.detail())?;
                    let verdict = run.report().verdict;
                    output::to_stderr(&format!(
                        "{} run {} of {rounds}: {verdict}, in {}\n",
                        variant.name,
                        round + 1,
                        plain(run.dir().display())
                    ));
                    variant.runs.push(comparison::Run::new(run.report(), run.detail()));
                }
            }
            // A misspelt gate should not cost all the rounds.
            comparison::compare(&variants[0].runs, &variants[1].runs, &args.gates.rules())
                .map_err(Failure::bad_input)?;
        }
        Ok::<_, Failure>(())
    }
    .await;
    let [base, new] = variants;
    let finished_count = base.runs.len() + new.runs.len();
    let compared = match comparison::compare(&base.runs, &new.runs, &args.gates.rules()) {
        Ok(compared) if finished_count > 0 => compared,
        // With no run there is nothing to report, and a misspelt gate has ended the loop already.
        other => {
            return outcome.and(other.map_err(Failure::bad_input)).map(|_| Status::Inconclusive);
        }
    };
    let planned_count = 2 * usize::from(rounds) * base.scenarios.len();
    let compared = compared.with_missing_runs(planned_count - finished_count);
    compare::announce_comparison(&compared, &args.gates);
    formats::write(&out.join("comparison.md"), Ok(markdown::of_comparison(&compared).into()))?;
    outcome.map(|()| compared.verdict.into())
}
