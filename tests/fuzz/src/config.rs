//! Of `config`, only the reading of documents.

#[path = "../../../src/config/document.rs"]
mod document;
#[path = "../../../src/config/shape.rs"]
mod shape;
#[path = "../../../src/config/tree.rs"]
mod tree;

pub use self::document::{Diagnostic, Document};
