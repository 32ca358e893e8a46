//! The sandbox of `keyhatch run`, in which a command can change only its project, and reach only the gateway.

mod agent_files;
mod autorun;
#[cfg(target_os = "linux")]
mod channel;
#[cfg(target_os = "linux")]
mod confine;
mod contents;
mod disarm;
mod env_files;
mod excludes;
mod git_config;
mod git_index;
mod git_secrets;
mod guard;
mod guard_plan;
mod guest;
mod guest_files;
mod host_git;
#[cfg(target_os = "linux")]
mod init;
mod journal;
#[cfg(target_os = "linux")]
mod launcher;
mod layout;
mod mount_policy;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod network;
mod paths;
mod private_home;
mod process;
mod project;
mod publish;
#[cfg(target_os = "linux")]
mod remount;
mod secrets;
mod signals;
mod skipped;
#[cfg(target_os = "linux")]
mod system_files;
mod toolchains;
mod variables;
mod work_trees;
#[cfg(target_os = "linux")]
mod write_rules;

pub use self::agent_files::{add_to_read_only_folder, merge_into_home};
pub use self::guard::ProjectGuard;
pub use self::guest::{Guest, PendingGuest};
pub use self::guest_files::GuestFiles;
#[cfg(target_os = "linux")]
pub use self::init::run_as_stage;
pub use self::layout::Layout;
pub use self::mount_policy::MountPolicy;
pub use self::project::{NamedPaths, Project};
pub use self::publish::Publication;
pub use self::secrets::{ConfigPaths, hidden_paths};
pub use self::signals::SignalForwarder;
pub use self::variables::{Environment, add_variables, clean_environment};
