//! The mounts that the gateway asks the sandbox to make.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// How the guest's file system differs from a read-only view of the host's. Paths are absolute, and have no links.
#[derive(Default, Serialize, Deserialize)]
pub struct MountPolicy {
    /// Outermost first.
    pub(super) mounts: Vec<(OsString, Mount)>,
    /// What cannot be renamed or removed, though its folder is writable.
    pub(super) pins: Vec<OsString>,
    /// What is mounted again if it is replaced from outside.
    pub(super) watched: Vec<(OsString, Cover)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Cover {
    Hidden,
    ReadOnly,
    /// Read-only, and held by an empty folder if it is removed.
    Reserved,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Mount {
    /// A small folder in memory, or a read-only file, in place of what is there.
    Empty,
    /// A folder in memory for temporary files.
    Temporary,
    Bind {
        source: OsString,
        writable: bool,
    },
    /// A copy of a link whose folder is hidden.
    Link(OsString),
}
