//! Records, their chain, and metrics.

mod chain;
mod changes;
mod flood;
mod metrics;
mod note;
mod recorder;
mod retention;
mod writer;

pub use self::chain::{ChainKey, Checkpoint, verify};
pub use self::changes::{Author, Change};
pub use self::metrics::Metrics;
pub use self::recorder::{OpenCall, Recorder};
pub use self::retention::prune;
