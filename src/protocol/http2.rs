//! Bodies on an HTTP/2 stream, within its flow control.

use std::future::poll_fn;

use bytes::Bytes;
use h2::{RecvStream, SendStream};

use super::Fault;

impl From<h2::Error> for Fault {
    fn from(error: h2::Error) -> Self {
        if error.is_io() || error.is_remote() { Self::Closed } else { Self::Malformed }
    }
}

pub async fn read_body(stream: &mut RecvStream) -> Result<Option<Bytes>, Fault> {
    let piece = stream.data().await.transpose()?;
    stream.flow_control().release_capacity(piece.as_ref().map_or(0, Bytes::len))?;
    Ok(piece)
}

/// Waits for room, since `h2` would otherwise buffer without limit.
pub async fn write_body(stream: &mut SendStream<Bytes>, mut piece: Bytes, is_last: bool) -> Result<(), Fault> {
    loop {
        stream.reserve_capacity(piece.len());
        while stream.capacity() == 0 && !piece.is_empty() {
            poll_fn(|cx| stream.poll_capacity(cx)).await.ok_or(Fault::Closed)??;
        }
        let part = piece.split_to(piece.len().min(stream.capacity()));
        stream.send_data(part, is_last && piece.is_empty())?;
        if piece.is_empty() {
            return Ok(());
        }
    }
}
