//! Validation errors in user input, each with the path of its key.

use std::fmt;

use super::text::visible;

/// The path from a document's root to one value, shown as `tools[2].url`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Key(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Name(String),
    Index(usize),
}

impl Key {
    pub fn name(&self, name: &str) -> Self {
        self.then(Step::Name(name.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    pub fn is_within(&self, outer: &Self) -> bool {
        self.0.starts_with(&outer.0)
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Name(name) if position == 0 => write!(f, "{}", visible(name))?,
                Step::Name(name) => write!(f, ".{}", visible(name))?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub key: Key,
    pub message: String,
    pub hint: String,
}

/// Collects errors instead of stopping at the first, so that the user sees all of them at once.
#[derive(Debug, Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn add(&mut self, key: Key, message: impl Into<String>, hint: impl Into<String>) {
        self.0.push(Problem { key, message: message.into(), hint: hint.into() });
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>().join("; "))
    }
}
