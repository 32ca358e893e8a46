//! What a git push would change, as it is stored with a held request for the approver.
//!
//! All text comes from the guest or the upstream. It is bounded and is UTF-8, but is not escaped.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PushSummary {
    /// The first refs of the push. The arguments list them all.
    pub refs: Vec<RefSummary>,
    /// Each reason why the push is not routine, as a clause such as "it deletes refs/heads/old".
    pub not_routine: Vec<String>,
    /// Each thing that this summary does not show, and why.
    pub left_out: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RefSummary {
    /// In full, such as `refs/heads/main` or `refs/tags/v1`.
    pub name: String,
    pub old: String,
    pub new: String,
    pub change: RefChange,
    pub is_default_branch: bool,
    /// The text of the annotated tag that it points to, and of any that this one does.
    pub tags: Vec<String>,
    /// The commits that it adds, newest first.
    pub commits: Vec<CommitSummary>,
    /// How many it adds, which may be more than `commits` lists.
    pub commit_count: usize,
    /// The newest commits that a forced branch loses, without their bodies.
    pub lost: Vec<CommitSummary>,
    pub lost_count: usize,
    /// The commit that `files` and `diff` compare with. There is none for a history that is new from its root.
    pub base: Option<String>,
    pub files: Vec<FileSummary>,
    /// How many files differ, which may be more than `files` lists.
    pub file_count: usize,
    /// A unified diff of the text files.
    pub diff: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RefChange {
    Create,
    FastForward,
    /// The ref loses commits.
    Force,
    Delete,
    /// The ref moves, and may lose commits: its history could not be read.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommitSummary {
    pub id: String,
    /// `Name <address>`, as the commit claims.
    pub author: String,
    /// Set if that is somebody else.
    pub committer: Option<String>,
    pub subject: String,
    /// The rest of the message.
    pub body: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileSummary {
    pub path: String,
    pub change: FileChange,
    pub content: FileContent,
    /// Lines, if `content` is `text`.
    pub added: u32,
    pub removed: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileChange {
    Added,
    #[default]
    Modified,
    Deleted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileContent {
    Text,
    Binary,
    Symlink,
    Submodule,
    /// It is too large, or the upstream did not give its earlier version.
    #[default]
    NotRead,
}

impl RefSummary {
    pub fn is_tag(&self) -> bool {
        self.name.starts_with("refs/tags/")
    }
}
