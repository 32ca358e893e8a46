//! Records, their chain, and metrics.

mod chain;
mod flood;
mod metrics;
mod recorder;
mod writer;

pub use self::chain::{ChainKey, Checkpoint, verify};
pub use self::metrics::Metrics;
pub use self::recorder::{OpenCall, Recorder};
