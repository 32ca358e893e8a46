//! Graceful shutdown of the admin port. axum stops accepting and closes idle connections at the same moment, which
//! fails a request that is about to arrive. This listener stops accepting first, and signals axum a moment later.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// How long a connection that was accepted just before shutdown has to send its request.
const LAST_REQUEST_TIMEOUT: Duration = Duration::from_millis(300);

pub(super) struct GracefulListener {
    listener: TcpListener,
    stopping: watch::Receiver<bool>,
    /// When the last connection was accepted.
    accepted: watch::Sender<Option<Instant>>,
}

impl GracefulListener {
    /// Also returns the future to pass to axum's `with_graceful_shutdown`.
    pub fn new(listener: TcpListener, stopping: &watch::Receiver<bool>) -> (Self, impl Future<Output = ()> + use<>) {
        let ((accepted, last), mut stop_receiver) = (watch::channel(None::<Instant>), stopping.clone());
        let shutdown_signal = async move {
            stop_receiver.wait_for(|stopping| *stopping).await.ok();
            let last = *last.borrow();
            tokio::time::sleep(last.map_or(Duration::ZERO, |at| LAST_REQUEST_TIMEOUT.saturating_sub(at.elapsed())))
                .await;
        };
        (Self { listener, stopping: stopping.clone(), accepted }, shutdown_signal)
    }
}

impl Listener for GracefulListener {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        tokio::select! {
            biased;
            () = async { drop(self.stopping.wait_for(|stopping| *stopping).await) } => std::future::pending().await,
            connection = Listener::accept(&mut self.listener) => {
                self.accepted.send_replace(Some(Instant::now()));
                connection
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}
