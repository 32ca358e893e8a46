//! The built-in `github` connector.

mod description;
