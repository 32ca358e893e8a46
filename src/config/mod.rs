//! Reads the operator's configuration, connector files and the state folder's keys.

mod document;
mod file;
mod network;
mod pins;
mod programs;
mod schema_check;
mod services;
mod state;
mod tree;
mod trust;
mod user_folders;

pub use self::document::{Diagnostic, Diagnostics, Document, schema_of};
pub use self::file::{Config, CredentialSpec, EgressSettings, Limits, Timeouts};
pub use self::network::{CaFiles, CertFiles, ParentEndpoint};
pub use self::pins::{Pins, real_path};
pub use self::programs::{outside_command, remember_project};
pub use self::services::{ApprovalSettings, Hook, Integrations, NangoSettings};
pub use self::state::{
    MAX_SECRET_BYTES, StateDir, StateInUseError, env_secret, nh_path, read_pinned_secret, read_secret,
};
pub use self::trust::{CONFIG_FILE_NAME, ConfigFile};
pub use self::user_folders::create_user_folders;
