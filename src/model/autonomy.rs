//! Which of a grant's writes go without a person's approval.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ordered by how much it lets through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Written", into = "Written")]
#[schemars(with = "Written", description = "`true`, `false` or `targets`.")]
pub enum Autonomy {
    #[default]
    No,
    /// Routine writes within the token's targets.
    Targets,
    Yes,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Autonomy")]
enum Written {
    Switch(bool),
    Word(Word),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Word {
    Targets,
}

impl Autonomy {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::No => "false",
            Self::Targets => "targets",
            Self::Yes => "true",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::No, Self::Targets, Self::Yes].into_iter().find(|autonomy| autonomy.as_str() == name)
    }

    /// Whether some writes go without approval.
    pub fn is_any(self) -> bool {
        self != Self::No
    }

    pub fn is_full(self) -> bool {
        self == Self::Yes
    }
}

impl From<bool> for Autonomy {
    fn from(is_autonomous: bool) -> Self {
        if is_autonomous { Self::Yes } else { Self::No }
    }
}

impl From<Written> for Autonomy {
    fn from(written: Written) -> Self {
        match written {
            Written::Switch(is_autonomous) => is_autonomous.into(),
            Written::Word(Word::Targets) => Self::Targets,
        }
    }
}

impl From<Autonomy> for Written {
    fn from(autonomy: Autonomy) -> Self {
        match autonomy {
            Autonomy::Targets => Self::Word(Word::Targets),
            other => Self::Switch(other.is_full()),
        }
    }
}
