//! Notes that tell the operator what an import left out or assumed.

use std::fmt;

use super::sanitize;

/// Something that the declaration lacks, or that its reader should know. It is displayed without control characters.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum ImportNote {
    LeftOut { what: String, why: String },
    Remark(String),
}

impl ImportNote {
    pub(super) fn left_out(what: impl Into<String>, why: impl Into<String>) -> Self {
        Self::LeftOut { what: what.into(), why: why.into() }
    }
}

impl fmt::Display for ImportNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LeftOut { what, why } => write!(f, "left out: {}: {}", sanitize::line(what), sanitize::line(why)),
            Self::Remark(text) => write!(f, "note: {}", sanitize::line(text)),
        }
    }
}
