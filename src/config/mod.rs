//! Reads the operator's configuration, connector files and the state folder's keys.

mod document;
mod file;
mod network;
mod schema_check;
mod services;
mod state;
mod tree;

pub use self::document::{Diagnostic, Diagnostics, Document, schema_of};
pub use self::file::{Config, CredentialSpec, EgressSettings, Limits, Timeouts, resolve_path};
pub use self::network::{CaFiles, CertFiles, ParentEndpoint};
pub use self::services::{ApprovalSettings, Hook, Integrations, NangoSettings};
pub use self::state::{StateDir, StateInUseError, env_secret, nh_path, read_secret};
