//! Of `config`, only the reading of documents.

#[path = "../../../src/config/document.rs"]
mod document;
#[path = "../../../src/config/schema_check.rs"]
mod schema_check;
#[allow(dead_code)]
#[path = "../../../src/config/tree.rs"]
mod tree;

pub use self::document::{Diagnostic, Document};
