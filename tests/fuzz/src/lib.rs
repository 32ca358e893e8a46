//! The gateway's lowest layers, taken in as they are, and what the fuzz targets share. `mutants` builds on them too.

#[path = "../../../src/config/mod.rs"]
pub mod config;
#[path = "../../../src/connector/mod.rs"]
pub mod connector;
#[path = "../../../src/model/mod.rs"]
pub mod model;
#[path = "../../../src/policy/mod.rs"]
pub mod policy;
#[path = "../../../src/secret.rs"]
pub mod secret;
#[path = "../../../src/wire.rs"]
pub mod wire;

pub mod egress;
#[cfg(feature = "libfuzzer-sys")]
pub mod mutate;
pub mod oracle;
pub mod search;
