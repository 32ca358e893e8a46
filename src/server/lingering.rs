//! Stopping the admin port. axum stops accepting and closes silent connections at one stroke, which fails a request
//! that is just being sent.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// For a connection that was accepted just before the stop to send its request.
const LAST_REQUEST_TIMEOUT: Duration = Duration::from_millis(300);

pub(super) struct Lingering {
    listener: TcpListener,
    stopping: watch::Receiver<bool>,
    /// When the last connection came.
    accepted: watch::Sender<Option<Instant>>,
}

impl Lingering {
    /// Also gives the signal for axum to stop at.
    pub fn new(listener: TcpListener, stopping: &watch::Receiver<bool>) -> (Self, impl Future<Output = ()> + use<>) {
        let ((accepted, last), mut told) = (watch::channel(None::<Instant>), stopping.clone());
        let quiet = async move {
            told.wait_for(|stopping| *stopping).await.ok();
            let last = *last.borrow();
            tokio::time::sleep(last.map_or(Duration::ZERO, |at| LAST_REQUEST_TIMEOUT.saturating_sub(at.elapsed())))
                .await;
        };
        (Self { listener, stopping: stopping.clone(), accepted }, quiet)
    }
}

impl Listener for Lingering {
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
