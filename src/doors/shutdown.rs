//! The gateway's shutdown signal, and futures that wait for it.

use tokio::sync::watch;

use super::GuestSession;

/// Becomes true when the gateway starts to shut down.
pub(super) type Shutdown = watch::Receiver<bool>;

pub(super) async fn wait_for_shutdown(shutdown: &Shutdown) {
    shutdown.clone().wait_for(|stopping| *stopping).await.ok();
}

/// Completes when a held call should stop waiting: the guest has disconnected or half-closed, or shutdown has begun.
pub(super) async fn wait_for_eof_or_shutdown(session: &mut GuestSession, shutdown: &Shutdown) {
    tokio::select! {
        () = Box::pin(session.wait_for_eof()) => {}
        () = Box::pin(wait_for_shutdown(shutdown)) => {}
    }
}
