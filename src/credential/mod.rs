//! Loads accounts' secrets, mints tokens from them and adds them to requests. Also holds the CA for intercepted hosts.

mod active;
mod ca;
mod ca_profile;
mod error;
mod injection;
mod keyring;
mod local;
mod mint;
mod outages;
mod recheck;
mod refresh;
mod sign_in;
mod sigv4;
mod source;
mod validity;
mod values;
mod verify;
mod webhook_signing;

pub use self::active::ActiveCredential;
pub use self::ca::Ca;
pub use self::error::{CredentialError, CredentialErrorKind};
pub use self::injection::{Injection, ToolAuthenticator, masked_request};
pub use self::keyring::{CredentialLoader, Keyring};
pub use self::sign_in::{SignInFlow, SignedIn};
pub use self::source::{Nango, SavedLogin, check_vault_reference, local_source_error};
pub use self::validity::Validity;
pub use self::verify::Verified;
pub use self::webhook_signing::signed_post;
