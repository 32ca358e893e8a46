//! A string type for secrets, which cannot be printed by accident.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};

/// Has no `Display` or `Serialize`, and is zeroed on drop.
#[derive(Clone)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into().into())
    }

    /// Trims a secret that a person saved: editors add a byte order mark, and `echo` a newline.
    pub fn trimmed(text: &str) -> Self {
        Self::new(text.trim_start_matches('\u{feff}').trim())
    }

    /// The only accessor, so that a search finds every use of a secret's text.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(***)")
    }
}
