//! Validation errors in user input, each with the path of its key.

use std::fmt;

use super::text::visible;

/// The path from a document's root to one value, shown as `tools[2].url`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeyPath(pub Vec<KeySegment>);

#[derive(Clone, Debug, PartialEq)]
pub enum KeySegment {
    Name(String),
    Index(usize),
}

impl KeyPath {
    pub fn name(&self, name: &str) -> Self {
        self.then(KeySegment::Name(name.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(KeySegment::Index(index))
    }

    pub fn is_within(&self, outer: &Self) -> bool {
        self.0.starts_with(&outer.0)
    }

    fn then(&self, step: KeySegment) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                KeySegment::Name(name) if position == 0 => write!(f, "{}", visible(name))?,
                KeySegment::Name(name) => write!(f, ".{}", visible(name))?,
                KeySegment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub key: KeyPath,
    pub message: String,
    pub hint: String,
    /// What a form says in place of `hint`, if that is written for a file.
    pub form_hint: Option<&'static str>,
}

/// Collects errors instead of stopping at the first, so that the user sees all of them at once.
#[derive(Debug, Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn add(&mut self, key: KeyPath, message: impl Into<String>, hint: impl Into<String>) {
        self.add_with_form_hint(key, message, hint, None);
    }

    pub fn add_with_form_hint(
        &mut self,
        key: KeyPath,
        message: impl Into<String>,
        hint: impl Into<String>,
        form_hint: Option<&'static str>,
    ) {
        self.0.push(Problem { key, message: message.into(), hint: hint.into(), form_hint });
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; "))
    }
}
