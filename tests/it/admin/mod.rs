//! The admin API, its commands and the write gate.
