//! Reads the operator's configuration, connector files and the state folder's keys.

mod document;
mod file;
mod network;
mod services;
mod shape;
mod state;
mod tree;

pub use self::document::{Diagnostic, Diagnostics, Document, schema_of};
pub use self::file::{Config, CredentialSpec, EgressSettings, Limits, Timeouts};
pub use self::network::{CaFiles, CertFiles, Parent};
pub use self::services::{ApprovalSettings, Hook, Integrations, NangoSettings};
pub use self::state::{InUse, StateDir, nh_path, read_secret, variable};
