//! The built-in `github` connector.

mod description;
mod field_list;
