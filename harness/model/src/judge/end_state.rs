//! Checks on what the cluster came to after the last step.

use super::Check;
use crate::{
    base::{Verdict, plural},
    history::{Event, census::Difference},
    measure::Measurements,
    scenario::EndState,
};

pub(crate) const END_STATE: &str = "the end state holds";

pub(super) fn checks(measured: &Measurements<'_>, end: &EndState) -> Vec<Check> {
    let read = measured.events().find_map(|event| match event {
        Event::EndStateRead { restless, problem } => Some((restless, problem)),
        _ => None,
    });
    let Some((restless, problem)) = read else {
        return vec![Check::inconclusive(END_STATE, "the run ended early")];
    };
    let rests = end.at_rest.iter().map(|target| {
        let name = format!("{target} comes to rest");
        let has_called = measured.traffic().any(|it| it.0 == target);
        match restless.get(target) {
            Some(doing) => Check::new(name, Verdict::Fail, doing),
            None => Check::new(name, Verdict::Pass, "it changes nothing more")
                .doubted((!has_called).then_some("none of its calls came through the proxy")),
        }
    });
    let mut checks = Vec::from_iter(rests);
    let census = measured.census();
    if let Some(problem) = problem {
        checks.push(Check::inconclusive(END_STATE, problem));
    } else if !end.objects.is_empty() {
        let differences =
            Vec::from_iter(Difference::all(end, &census).iter().map(ToString::to_string));
        // A misspelt name would be under any limit.
        let unseen = end
            .objects
            .iter()
            .find(|it| !census.contains_key(it.0) && it.1.iter().all(|(_, value)| *value != 0));
        let doubt = unseen.map(|it| format!("there never was an object {}", it.0));
        checks.push(match differences.split_first() {
            Some((first, others)) => {
                Check::new(END_STATE, Verdict::Fail, first).quoting(others.iter().cloned())
            }
            None => Check::new(END_STATE, Verdict::Pass, plural(end.objects.len(), "object"))
                .doubted(doubt.as_deref()),
        });
    }
    checks
}
