//! The gateway's layers that open nothing themselves, taken in as they are, and what the fuzz targets share.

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

pub mod config;
pub mod egress;
pub mod mutate;
pub mod oracle;
