//! Compiles the Rust examples of the manual, as doctests.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
mod library {}
