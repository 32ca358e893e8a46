//! The gateway's shutdown signal, and futures that wait for it.

use tokio::sync::watch;

use super::Session;

/// Becomes true when the gateway starts to shut down.
pub(super) type Shutdown = watch::Receiver<bool>;

pub(super) async fn stopping(shutdown: &Shutdown) {
    shutdown.clone().wait_for(|stopping| *stopping).await.ok();
}

/// Completes when a held call should stop waiting: the guest has disconnected or half-closed, or shutdown has begun.
pub(super) async fn left_or_stopping(session: &mut Session, shutdown: &Shutdown) {
    tokio::select! {
        () = Box::pin(session.closed()) => {}
        () = Box::pin(stopping(shutdown)) => {}
    }
}
