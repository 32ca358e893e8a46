//! A port of the sandbox that `run` makes reachable on the user's machine.

use std::fmt;

use super::notation::{Notation, impl_text_serde};
use super::text::quote;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PublishedPort {
    /// Zero means any free port.
    pub outside: u16,
    pub inside: u16,
}

impl Notation for PublishedPort {
    const FORMAT: &'static str = "published-port";
    const HINT: &'static str = "Write `3000`, or `8080:3000` to reach the sandbox's port 3000 at 8080.";

    fn parse(text: &str) -> Result<Self, String> {
        let (outside, inside) = text.split_once(':').unwrap_or((text, text));
        match (outside.trim().parse(), inside.trim().parse()) {
            (Ok(outside), Ok(inside @ 1..)) => Ok(Self { outside, inside }),
            _ => Err(format!("{} is not a port or a pair of ports", quote(text))),
        }
    }
}

impl fmt::Display for PublishedPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { outside, inside } = self;
        if outside == inside { write!(f, "{inside}") } else { write!(f, "{outside}:{inside}") }
    }
}

impl_text_serde!(PublishedPort);
