//! The connector file as people write it, its checks, and building a `Connector` from it.

mod any_encoding;
mod build_connector;
mod build_dialect;
mod build_params;
mod build_tool;
mod catalog_json;
mod checks;
mod constants;
mod context;
mod extends;
mod format;
mod graphql;
mod id_path;
mod links;
mod opt_in;
mod other_targets;
mod paging;
mod routine;
mod schema_lint;
mod search;
mod shaping;
mod summary;
mod targets;
mod when_lint;

pub(super) use self::any_encoding::AnyEncoding;
pub(super) use self::checks::{NAME_HINT, parse_url_within_hosts};
pub(super) use self::constants::{Constants, constant_header};
pub(super) use self::context::ToolBuildContext;
pub(super) use self::format::{BodyDetail, BodyType, Encoding, GitService, Graphql, Place, Protocol, Style, ToolDecl};
pub use self::format::{Declaration, ErrorWhen, Kind};
pub use self::id_path::IdPath;
pub use self::links::Link;
pub use self::opt_in::OptIn;
pub(super) use self::routine::{RoutineDecl, check_references as check_routine_references};
pub(super) use self::targets::ToolTargets;
