//! Text that must never be printed.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};

/// Has no `Display` or `Serialize`, and is zeroed on drop.
#[derive(Clone)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    /// A secret as a person saved it: editors add a byte order mark, and `echo` a newline.
    pub fn typed(text: &str) -> Self {
        Self::new(text.trim_start_matches('\u{feff}').trim())
    }

    /// The one way to the bytes, so that every use can be found.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(***)")
    }
}
