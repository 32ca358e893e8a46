//! OAuth sign-in: gets a person's consent, and turns it into a credential's fields.

#![expect(clippy::disallowed_methods, reason = "its URLs are a connector's own, or have passed discovery's checks")]

mod challenge;
mod client;
mod discovery;
mod flow;
mod http_client;
mod registration;
mod stored;

pub use self::flow::{SignInFlow, SignedIn};
pub(super) use self::stored::{fetch_signed_in, first_token};
