//! From an account to its secrets, and from those to a request.

mod injection;
mod keyring;
mod verify;

pub use self::injection::masked;
pub use self::keyring::Keyring;
pub use self::verify::{Verified, verify};
