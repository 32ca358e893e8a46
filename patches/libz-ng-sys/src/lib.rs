//! Stands in for `libz-ng-sys`, which pingora asks for and which needs cmake to build.
//! Plain zlib has the same interface and needs only a C compiler.

pub use libz_sys::*;
