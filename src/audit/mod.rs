//! The audit log: call records, their hash chains, and metrics.

mod chain;
mod changes;
mod erasure;
mod flood;
mod metrics;
mod pending_entry;
mod queue;
mod recorder;
mod replay;
mod retention;
mod spool;
mod writer;

pub use self::chain::{ChainKey, Checkpoint, verify};
pub use self::changes::{Author, Change};
pub use self::metrics::Metrics;
pub use self::recorder::{OpenCall, Recorder};
pub use self::replay::replay;
pub use self::retention::prune;
