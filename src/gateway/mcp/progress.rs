//! The progress that an MCP server reports during a call, reduced to what a guest may be sent.

use serde::Serialize;
use serde_json::{Number, Value};
use tokio::sync::mpsc;

use crate::model::text::shorten;

const MAX_UPDATES: usize = 1000;
const MAX_QUEUED_UPDATES: usize = 32;
const MAX_MESSAGE_BYTES: usize = 512;
const MAX_NUMBER_BYTES: usize = 32;

#[derive(Serialize)]
pub struct Progress {
    progress: Number,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

/// One call's progress goes through one of these.
#[derive(Clone)]
pub struct ProgressSender {
    queue: mpsc::Sender<Progress>,
    sent: usize,
    latest: f64,
}

impl ProgressSender {
    pub fn channel() -> (Self, mpsc::Receiver<Progress>) {
        let (queue, updates) = mpsc::channel(MAX_QUEUED_UPDATES);
        (Self { queue, sent: 0, latest: f64::NEG_INFINITY }, updates)
    }

    /// `params` are a notification's, and have been scrubbed. An update that does not advance is dropped, as is one
    /// that finds the queue full, so that a slow guest never holds up the server.
    pub(super) fn send(&mut self, params: &Value) {
        let number = |key: &str| params[key].as_number().filter(|number| number.to_string().len() <= MAX_NUMBER_BYTES);
        let Some(progress) = number("progress").filter(|_| self.sent < MAX_UPDATES) else { return };
        let Some(latest) = progress.as_f64().filter(|value| *value > self.latest) else { return };
        let message = params["message"].as_str().map(|text| shorten(text, MAX_MESSAGE_BYTES).into_owned());
        let update = Progress { progress: progress.clone(), total: number("total").cloned(), message };
        if self.queue.try_send(update).is_ok() {
            (self.sent, self.latest) = (self.sent + 1, latest);
        }
    }
}
