//! A JSON response that a blocking function writes as the client reads it.

use std::io::{self, Write};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use tokio::sync::mpsc;

pub(super) struct ResponseWriter(mpsc::Sender<io::Result<Bytes>>);

/// If `write` fails, the connection is cut, so that no client takes a part for the whole.
pub(super) fn stream_json(write: impl FnOnce(&mut ResponseWriter) -> io::Result<()> + Send + 'static) -> Response {
    let (sender, mut chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut writer = ResponseWriter(sender);
        if let Err(error) = write(&mut writer) {
            tracing::warn!(%error, "a response of the admin API was cut short");
            writer.0.blocking_send(Err(error)).ok();
        }
    });
    let body = Body::from_stream(futures_util::stream::poll_fn(move |task| chunks.poll_recv(task)));
    ([(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")], body).into_response()
}

impl Write for ResponseWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
