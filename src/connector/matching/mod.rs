//! Matches a guest's raw request to a tool, and extracts the tool's arguments from it: the inverse of `compile`.

mod any_encoding;
mod extract_args;
mod find_tool;
mod forward;
mod git;
mod method_override;
mod multipart;
mod parse_params;
mod path_pattern;
mod remote;
mod resolve_id_path;

pub use self::find_tool::{BodyNeed, ToolMatch, identify_call};
pub use self::git::{PushCommands, forbid_thin_packs};
pub(super) use self::path_pattern::{PathPattern, SegmentMatcher};
pub use self::remote::split_remote;
