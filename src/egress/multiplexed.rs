//! An HTTP/2 connection to an upstream, which many calls share.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures_util::FutureExt;
use h2::client::SendRequest;
use tokio::sync::{Semaphore, watch};

use super::pool::{KEEP_IDLE, Socket, most_idle_in_all};
use crate::protocol::Fault;

const MOST_STREAMS: usize = 64;
/// A guest that stops reading holds one stream's window. The connection's is large enough for all of them at once,
/// so that it stalls no other guest.
const STREAM_WINDOW: u32 = 2 << 20;
const LARGEST_FRAME: u32 = 64 * 1024;

static ROOM_FOR_IDLE: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(most_idle_in_all()));

pub(super) struct Multiplexed {
    sender: SendRequest<Bytes>,
    usage: Arc<watch::Sender<Usage>>,
}

#[derive(Default)]
struct Usage {
    streams: usize,
    /// It takes no new stream, and closes with its last.
    is_retired: bool,
}

/// The right to one stream.
pub(super) struct Slot {
    pub sender: SendRequest<Bytes>,
    usage: Arc<watch::Sender<Usage>>,
}

impl Multiplexed {
    pub async fn start(socket: Socket, longest_head: usize) -> Result<(Self, Slot), Fault> {
        let (sender, connection) = h2::client::Builder::new()
            .enable_push(false)
            .max_header_list_size(longest_head as u32)
            .initial_max_send_streams(MOST_STREAMS)
            .max_frame_size(LARGEST_FRAME)
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(STREAM_WINDOW * MOST_STREAMS as u32)
            .handshake(socket)
            .await?;
        let usage = Arc::new(watch::Sender::new(Usage { streams: 1, is_retired: false }));
        let (shared, first) =
            (Self { sender: sender.clone(), usage: usage.clone() }, Slot { sender, usage: usage.clone() });
        tokio::spawn(async move {
            tokio::select! { biased; _ = connection => {}, () = unwanted(&usage) => {} }
            usage.send_modify(|usage| usage.is_retired = true);
        });
        Ok((shared, first))
    }

    pub fn is_retired(&self) -> bool {
        self.usage.borrow().is_retired
    }

    pub fn slot(&self) -> Option<Slot> {
        // It is not ready once the upstream has said that it is going away.
        let sender = self.sender.clone().ready().now_or_never()?.ok()?;
        let most = MOST_STREAMS.min(sender.current_max_send_streams());
        let is_taken = self.usage.send_if_modified(|usage| {
            let has_room = !usage.is_retired && usage.streams < most;
            usage.streams += usize::from(has_room);
            has_room
        });
        is_taken.then(|| Slot { sender, usage: self.usage.clone() })
    }
}

/// Ends once the connection has no stream, and is retired.
async fn unwanted(usage: &watch::Sender<Usage>) {
    let mut changes = usage.subscribe();
    while changes.wait_for(|usage| usage.streams == 0).await.is_ok_and(|usage| !usage.is_retired) {
        let is_wanted = match ROOM_FOR_IDLE.try_acquire() {
            Ok(_room) => tokio::time::timeout(KEEP_IDLE, changes.changed()).await.is_ok(),
            Err(_) => false,
        };
        if !is_wanted {
            usage.send_modify(|usage| usage.is_retired = true);
        }
    }
}

impl Slot {
    pub fn retire_connection(&self) {
        self.usage.send_modify(|usage| usage.is_retired = true);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.usage.send_modify(|usage| usage.streams -= 1);
    }
}
