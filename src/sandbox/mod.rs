//! The sandbox of `keyhatch run`, in which a command's only network is the gateway.

#[cfg(target_os = "linux")]
mod channel;
#[cfg(target_os = "linux")]
mod confine;
mod guest;
#[cfg(target_os = "linux")]
mod init;
#[cfg(target_os = "linux")]
mod isolated;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod network;
mod outfit;
mod process;
mod secrets;
mod signals;

pub use self::guest::{Guest, Sight};
#[cfg(target_os = "linux")]
pub use self::init::run_as_stage;
pub use self::outfit::Outfit;
pub use self::secrets::{clean_environment, hidden_paths};
pub use self::signals::Signals;
