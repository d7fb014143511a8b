//! Takes a plan's operations and records them. It waits on the evidence, but judges none of it.

mod actions;
mod autoscaler;
mod containers;
mod context;
mod end_state;
mod environment;
mod evidence;
mod followers;
mod interpreter;
mod manifests;
mod obstacles;
mod operation;
mod ports;
mod probes;
mod process_pages;
mod processes;
pub(crate) mod profiles;
mod programs;
mod routes;
mod runner;
mod running;
mod scraper;
mod stragglers;
mod wiring;

pub(crate) use actions::load::{read_trace, series};
pub(crate) use environment::Environment;
pub(crate) use evidence::{Evidence, list_kinds};
pub(crate) use followers::Followers;
pub(crate) use processes::Processes;
pub(crate) use programs::find as find_program;
pub(crate) use runner::Runner;
pub(crate) use scraper::Scraper;
