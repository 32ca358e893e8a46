//! From an account to its secrets, and from those to a request.

mod ca;
mod fault;
mod injection;
mod keyring;
mod mint;
mod signed;
mod sigv4;
mod source;
mod validity;
mod verify;

pub use self::ca::Ca;
pub use self::fault::{Fault, FaultKind};
pub use self::injection::{ForTool, masked};
pub use self::keyring::{Access, Keyring};
pub use self::signed::signed_post;
pub use self::source::{Nango, check_vault_reference, local_fault};
pub use self::validity::Validity;
pub use self::verify::Verified;
