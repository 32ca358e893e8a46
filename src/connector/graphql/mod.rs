//! GraphQL: which tool a document is a call of, and what it reaches by its connector's list of fields.

mod document;
mod fields;
mod inputs;
mod nodes;
mod outline;
mod selections;
mod variables;

pub(super) use self::document::{aliased_field, classify};
pub use self::fields::FieldList;
pub(super) use self::fields::{Entry, EntryKind, FieldType, InputKind, View};
pub(super) use self::nodes::NodeType;
pub use self::nodes::ResolvedNode;
pub use self::outline::outline;

#[cfg(test)]
mod tests;
