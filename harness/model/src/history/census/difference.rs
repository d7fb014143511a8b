//! Compares the facts of a run with those that are wanted.

use std::fmt;

use super::{Census, NONE};
use crate::{base::plural, scenario::EndState};

/// A fact that is not as it should be.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub object: String,
    pub field: String,
    pub found: String,
    pub wanted: String,
}

pub(crate) fn is_count(field: &str) -> bool {
    !field.starts_with('.')
}

pub(crate) fn value_in<'c>(census: &'c Census, object: &str, field: &str) -> &'c str {
    let found = census.get(object).and_then(|it| it.get(field));
    found.map_or(if is_count(field) { "0" } else { NONE }, String::as_str)
}

impl Difference {
    /// A controller may skip a state that it missed, so fewer creations and deletions are no difference.
    pub(crate) fn of(census: &Census, object: &str, field: &str, wanted: &str) -> Option<Self> {
        let found = value_in(census, object, field);
        let holds = match field {
            EndState::CREATED | EndState::DELETED => {
                found.parse::<u64>().ok() <= wanted.parse().ok()
            }
            _ => found == wanted,
        };
        let [object, field, found, wanted] = [object, field, found, wanted].map(str::to_owned);
        (!holds).then_some(Self { object, field, found, wanted })
    }

    pub fn all(end: &EndState, census: &Census) -> Vec<Self> {
        let facts =
            end.objects.iter().flat_map(|(object, facts)| facts.iter().map(move |it| (object, it)));
        let all = facts.filter_map(|(object, (field, wanted))| {
            Self::of(
                census,
                object,
                field,
                &wanted.as_str().map_or_else(|| wanted.to_string(), str::to_owned),
            )
        });
        all.collect()
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { object, field, found, wanted } = self;
        match field.as_str() {
            EndState::COUNT if found == "0" => write!(f, "{object} is missing"),
            EndState::COUNT if wanted == "0" => write!(f, "{object} should not be there"),
            EndState::COUNT => write!(f, "there are {found} of {object}, not {wanted}"),
            EndState::CREATED | EndState::DELETED => {
                write!(
                    f,
                    "{object} was {field} {}, not {wanted}",
                    plural(found.parse().unwrap_or(0_u64), "time")
                )
            }
            _ if found == NONE && wanted == "*" => write!(f, "{object} has no {field}"),
            _ => write!(f, "{object} has {field} {found}, not {wanted}"),
        }
    }
}
