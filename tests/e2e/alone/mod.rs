//! Tests that judge timing, or that look at every child of this process. Tests start in the order
//! of their names, so in one module these do not keep the others from running side by side.

mod branches;
pub(crate) mod builtins;
mod children;
mod exposure;
mod measurement;
mod measures;
pub(crate) mod outages;
mod processes;
