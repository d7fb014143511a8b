//! The steps that hold other steps.

use std::{fmt, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    base::{Problem, units::duration},
    scenario::{Step, given},
};

/// The most steps of a scenario, with each round of its loops counted.
pub(crate) const MOST_STEPS: u32 = 100_000;

type MakeRound = dyn Fn(u32) -> Result<Vec<Step>, Vec<Problem>> + Send + Sync;

/// Takes its steps again and again. With neither `times` nor `for`, it ends with its `background`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Repeat {
    /// The most rounds.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub times: Option<u32>,
    /// No round begins after this time. The one under way is finished.
    #[serde(
        default,
        rename = "for",
        with = "duration::optional",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Option<String>")]
    pub lasting: Option<Duration>,
    /// The steps of a round, whose expressions see `round`. In Rust, those of the first round.
    #[schemars(with = "Branch")]
    pub steps: Vec<Step>,
    #[serde(skip)]
    later: LaterRounds,
}

/// The rounds after the first, if they differ from it.
#[derive(Clone, Default)]
struct LaterRounds {
    known: Arc<[Vec<Step>]>,
    make: Option<Arc<MakeRound>>,
}

impl PartialEq for LaterRounds {
    fn eq(&self, other: &Self) -> bool {
        self.known == other.known
    }
}

impl fmt::Debug for LaterRounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.known.fmt(f)
    }
}

/// One step, or a list of steps.
#[derive(schemars::JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the file format")]
pub(super) enum Branch {
    One(Box<Step>),
    Many(Vec<Step>),
}

impl Repeat {
    /// Takes the steps that `round` gives for 0, 1 and so on, `times` times.
    pub fn times<S: Into<Step>, I: IntoIterator<Item = S>>(
        times: u32,
        round: impl Fn(u32) -> I + Send + Sync + 'static,
    ) -> Self {
        Self { times: Some(times), ..Self::default() }.with_rounds(round)
    }

    /// Begins new rounds for as long as `time`.
    pub fn lasting<S: Into<Step>, I: IntoIterator<Item = S>>(
        time: Duration,
        round: impl Fn(u32) -> I + Send + Sync + 'static,
    ) -> Self {
        Self { lasting: Some(time), ..Self::default() }.with_rounds(round)
    }

    fn with_rounds<S: Into<Step>, I: IntoIterator<Item = S>>(
        mut self,
        round: impl Fn(u32) -> I + Send + Sync + 'static,
    ) -> Self {
        let filled = self.fill(move |index| Ok(round(index).into_iter().map(Into::into).collect()));
        filled.map_or_else(|_| Self::default(), |()| self)
    }

    /// How many rounds can be checked before the run. Two show whether one round can follow another.
    pub(crate) fn rounds_known_ahead(&self) -> u32 {
        self.times.unwrap_or(2)
    }

    pub(crate) fn fill(
        &mut self,
        make: impl Fn(u32) -> Result<Vec<Step>, Vec<Problem>> + Send + Sync + 'static,
    ) -> Result<(), Vec<Problem>> {
        self.steps = make(0)?;
        // Validation refuses a longer loop.
        let rounds = if self.times > Some(MOST_STEPS) { 0 } else { self.rounds_known_ahead() };
        self.later = LaterRounds {
            known: (1..rounds).map(&make).collect::<Result<_, _>>()?,
            make: Some(Arc::new(make)),
        };
        Ok(())
    }

    /// The steps of a round that is known ahead.
    pub(crate) fn known_round(&self, round: u32) -> Option<&[Step]> {
        match round.checked_sub(1) {
            Some(index) if self.later.make.is_some() => {
                self.later.known.get(index as usize).map(Vec::as_slice)
            }
            _ => Some(&self.steps),
        }
    }

    /// The steps of a round that is not.
    pub(crate) fn make_round(&self, round: u32) -> Result<Vec<Step>, Vec<Problem>> {
        self.later.make.as_ref().map_or_else(|| Ok(self.steps.clone()), |make| make(round))
    }

    /// The rounds that are known ahead, or only the first if all are alike.
    pub(crate) fn distinct_rounds(&self) -> impl Iterator<Item = &Vec<Step>> {
        std::iter::once(&self.steps)
            .chain(&*self.later.known)
            .take(self.rounds_known_ahead() as usize)
    }
}

impl Step {
    /// Takes the branches side by side, and ends when all have.
    pub fn parallel(
        branches: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<Self>>>,
    ) -> Self {
        Self::Parallel(
            branches.into_iter().map(|it| it.into_iter().map(Into::into).collect()).collect(),
        )
    }

    /// Takes `steps` beside those that follow, until the phase's other steps have ended.
    pub fn background(steps: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::Background(steps.into_iter().map(Into::into).collect())
    }

    /// Adds the steps that do something to `all`: this one, or those that it holds.
    pub(crate) fn flatten_into<'s>(&'s self, all: &mut Vec<&'s Self>) {
        let branches = if let Self::Parallel(branches) = self {
            Vec::from_iter(branches)
        } else if let Self::Background(steps) = self {
            vec![steps]
        } else if let Self::Repeat(repeat) = self {
            repeat.distinct_rounds().collect()
        } else {
            return all.push(self);
        };
        branches.into_iter().flatten().for_each(|step| step.flatten_into(all));
    }
}
