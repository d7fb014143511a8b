//! End-to-end scale tests for Kubernetes: a real control plane, fake nodes, and verdicts.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use kubegale::scenario::{NodeGroup, Scale, Scenario, Workload};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let scenario = Scenario::new("web-burst")
//!     .nodes("workers", NodeGroup::new(20))
//!     .workload("web", Workload::new(0))
//!     .phase("up", [Scale::new("web", 200).within(Duration::from_secs(60))])
//!     .expect("podStartup.p99 < 5s".parse()?);
//! kubegale::run(&scenario, &kubegale::Options::new()).await?.assert_passed();
//! # Ok(())
//! # }
//! ```

// Each module imports only from those above it.
mod error;

mod options;

mod os;

mod client;

mod proxy;

mod backend;

pub mod builtin;

mod sim;

mod observe;

mod exec;

mod testbed;

mod search;

pub use backend::clean;
pub use error::{Error, ErrorKind};
pub use kubegale_model::base::{Backend, Fault, ParseError, Profile};
pub use options::{Options, Progress};
pub use search::{Explore, Search, Sweep, explore, explore_until, sweep, sweep_until};
pub use sim::kubelet::{Shard, standalone::Daemon};
pub use testbed::{
    Cluster, Run, Test, check, keep_up, run, run_until, run_with, snapshot_changes, validate,
    validated,
};

/// What to run and what to expect. Each type here is one mapping of the YAML format.
pub mod scenario {
    pub use kubegale_model::{
        base::{Invalid, Position, Problem},
        scenario::{
            AllowedLog, Apply, Arrivals, Behaviour, Churn, Command, CustomMeasure, Delay, Delete,
            Devices, Disturb, Drain, EndState, Expectation, Extension, Hpa, Insertion, Lifecycle,
            Load, Metric, NodeGroup, NodeTraffic, Nodes, Objective, Objects, Patch, Phase, Process,
            Provider, Ramp, Repeat, Resize, Rollout, Rule, Scale, Scenario, Settle, Share, Spike,
            Step, Trouble, Tuning, Until, Wait, Workload,
        },
    };
}

/// The verdicts on a run and the figures behind them, as `report.json` holds them.
pub mod report {
    pub use kubegale_model::report::{
        AllowedLines, ApiCalls, Capacity, Cause, Check, ClientCalls, Component, Finding, Leg,
        Level, MeasureSummary, Phase, ProcessUsage, Report, Setup, Unit, Verdict, WebhookCalls,
        search::{Attempt, Bug, Curve, Exponent, Gate, Outcome, Point, SearchReport},
    };
}

/// The values that scenarios spell as text.
pub mod units {
    pub use kubegale_model::base::units::{Percent, Quantity, Rate};
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
