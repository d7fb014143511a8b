//! The pure core of kubegale: scenarios, the history of a run, and the checkers that turn one
//! into a report. Nothing here reads a clock, a file or a socket.
//!
//! Depend on the `kubegale` crate, which re-exports the stable part of this one.

// Each module imports only from those above it.
pub mod base;

pub mod scenario;

#[allow(missing_docs, reason = "only kubegale's own crates use it")]
pub mod plan;

#[allow(missing_docs, reason = "only kubegale's own crates use it")]
pub mod history;

mod measure;

mod judge;

pub mod report;

#[cfg(test)]
mod tests;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
