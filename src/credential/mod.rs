//! Loads accounts' secrets, mints tokens from them and adds them to requests. Also holds the CA for intercepted hosts.

mod active;
mod ca;
mod fault;
mod injection;
mod keyring;
mod local;
mod mint;
mod refresh;
mod signed;
mod sigv4;
mod source;
mod validity;
mod values;
mod verify;

pub use self::active::ActiveCredential;
pub use self::ca::Ca;
pub use self::fault::{Fault, FaultKind};
pub use self::injection::{ForTool, Injection, masked};
pub use self::keyring::{Access, Keyring};
pub use self::signed::signed_post;
pub use self::source::{Nango, check_vault_reference, local_fault};
pub use self::validity::Validity;
pub use self::verify::Verified;
