//! The sandbox of `keyhatch run`, in which a command's only network is the gateway.

#[cfg(target_os = "linux")]
mod channel;
#[cfg(target_os = "linux")]
mod confine;
mod guest;
mod guest_files;
#[cfg(target_os = "linux")]
mod init;
#[cfg(target_os = "linux")]
mod launcher;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod network;
mod process;
mod secrets;
mod signals;
mod variables;

pub use self::guest::{Guest, MountPolicy};
pub use self::guest_files::GuestFiles;
#[cfg(target_os = "linux")]
pub use self::init::run_as_stage;
pub use self::secrets::hidden_paths;
pub use self::signals::SignalForwarder;
pub use self::variables::{Environment, clean_environment};
