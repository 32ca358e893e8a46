//! `connector import-openapi`.
