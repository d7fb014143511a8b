use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use kubegale::report::Verdict;
use kubegale_model::report::{
    comparison,
    comparison::{Comparison, Run},
};

use crate::{
    args::{CompareArgs, GateArgs},
    formats::markdown,
    github,
    outcome::{Failure, Status},
    output, saved,
    terminal::Changes,
};

pub(crate) fn compare(args: &CompareArgs) -> Result<Status, Failure> {
    let [base, new] = [saved::runs(&args.base_dir)?, saved::runs(&args.new_dir)?];
    let real = |dir: &Path| dir.canonicalize().ok();

    let in_new = HashSet::<PathBuf>::from_iter(new.iter().filter_map(|it| real(it)));
    let shared = base.iter().find(|it| real(it).is_some_and(|it| in_new.contains(&it)));
    if let Some(dir) = shared {
        return Err(Failure::bad_input(format!(
            "{} is in both sets, and would hide a change",
            dir.display()
        )));
    }
    let found = base.len() + new.len();
    let [base, new] = [base, new].map(|dirs| {
        let read = dirs.iter().filter_map(|dir| saved::examine_or_complain(dir));
        Vec::from_iter(read.map(|(report, detail)| Run::new(&report, &detail)))
    });
    if base.is_empty() || new.is_empty() {
        return Ok(Status::BadInput);
    }
    let compared = comparison::compare(&base, &new, &args.gates.rules())
        .map_err(Failure::bad_input)?
        .with_damaged_runs(found - base.len() - new.len());
    announce_comparison(&compared, &args.gates);
    Ok(compared.verdict.into())
}

/// Prints it, and adds it to the summary and the annotations of a GitHub step.
pub(super) fn announce_comparison(compared: &Comparison, gates: &GateArgs) {
    output::to_stdout(&match gates.json {
        true => format!("{:#}\n", serde_json::json!(compared)),
        false => Changes(compared).to_string(),
    });
    github::add_to_summary(&markdown::of_comparison(compared));
    if compared.verdict != Verdict::Pass {
        github::annotate(
            "error",
            &format!("comparison: {}", compared.verdict),
            [compared.message.clone()],
        );
    }
}
