//! Keyhatch is two programs, `keyhatch` and `nh`. This library is how they share code, and promises nothing to others.
//!
//! docs/architecture.md gives the order in which modules may import each other.

#[cfg(feature = "gateway")]
mod admin;
#[cfg(feature = "gateway")]
mod audit;
#[cfg(feature = "gateway")]
mod catalog;
#[cfg(feature = "gateway")]
mod cli;
#[cfg(feature = "gateway")]
mod config;
#[cfg(feature = "gateway")]
mod connector;
#[cfg(feature = "gateway")]
mod credential;
#[cfg(feature = "gateway")]
mod doors;
#[cfg(feature = "gateway")]
mod egress;
#[cfg(feature = "gateway")]
mod gateway;
#[cfg(feature = "gateway")]
mod job_control;
#[cfg(feature = "gateway")]
mod model;
#[cfg(feature = "gateway")]
mod policy;
#[cfg(feature = "gateway")]
mod protocol;
#[cfg(feature = "gateway")]
mod sandbox;
#[cfg(feature = "gateway")]
mod secret;
#[cfg(feature = "gateway")]
mod server;
#[cfg(feature = "gateway")]
mod store;
#[cfg(feature = "gateway")]
mod task;
#[doc(hidden)]
pub mod wire;

#[cfg(feature = "gateway")]
#[doc(hidden)]
pub use cli::main;
