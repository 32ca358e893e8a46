//! Reads the operator's configuration, connector files and the state folder's keys.

mod agent;
mod document;
mod file;
mod guest_folders;
mod links;
mod network;
mod oauth_client;
mod pins;
mod programs;
mod schema_check;
mod services;
mod state;
mod tree;
mod trust;
mod user_folders;

pub use self::agent::{AgentLogin, AgentProfile, ModelAccess, PLACEHOLDERS, Placeholders, host_paths};
pub use self::document::{Diagnostic, Diagnostics, Document, schema_of};
pub use self::file::{Config, CredentialSpec, EgressSettings, Limits, Timeouts, resolve_path};
pub use self::guest_folders::{GuestFolders, remember_guest_folders, remember_project};
pub use self::links::{Resolved, real_path, resolve};
pub use self::network::{CaFiles, CertFiles, ParentEndpoint};
pub use self::oauth_client::OauthClient;
pub use self::pins::Pins;
pub use self::programs::{DEFAULT_PATH, is_program, outside_command, search_folders};
pub use self::services::{ApprovalSettings, Hook, Integrations, NangoSettings};
pub use self::state::{MAX_SECRET_BYTES, StateDir, StateInUseError, env_secret, nh_path, read_secret};
pub use self::trust::ConfigFile;
pub use self::user_folders::{CONFIG_FILE_NAME, create_private, create_user_paths, user_data_folder};
