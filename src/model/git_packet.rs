//! Git's pkt-line framing, and the report in which a server says whether it accepted a push.

use super::text::shorten;

pub const MAX_PACKET_BYTES: usize = 65_520;
const DATA_BAND: u8 = 1;
const MESSAGE_BAND: u8 = 2;
const ERROR_BAND: u8 = 3;
const MAX_CAUSE_BYTES: usize = 300;

/// Parses a server's response to a push as it streams, to learn whether the whole push was accepted.
#[derive(Default)]
pub struct PushReport {
    /// Buffers an incomplete packet.
    outer: Vec<u8>,
    /// Buffers an incomplete packet of the report, when the report is nested in a side band.
    inner: Vec<u8>,
    is_accepted: Option<bool>,
    /// The first error that the server named.
    cause: Option<String>,
}

impl PushReport {
    pub fn is_rejection(&self) -> bool {
        self.is_accepted == Some(false)
    }

    /// The server's words for why it rejected the push.
    pub fn cause(&self) -> Option<String> {
        self.cause.clone().filter(|_| self.is_rejection())
    }

    pub fn is_decided(&self) -> bool {
        self.is_accepted.is_some()
    }

    pub fn read(&mut self, piece: &[u8]) {
        let Self { outer, inner, is_accepted, cause } = self;
        if is_accepted.is_none() {
            *is_accepted = find_in_packets(outer, piece, |packet| match packet {
                Some([DATA_BAND, data @ ..]) => find_in_packets(inner, data, |line| parse_report_line(line, cause)),
                // It comes before the report, which may say no more than "failed to update ref".
                Some([MESSAGE_BAND, text @ ..]) if text.starts_with(b"error: ") => {
                    note_cause(cause, text);
                    None
                }
                Some([ERROR_BAND, text @ ..]) => {
                    note_cause(cause, text);
                    Some(false)
                }
                line => parse_report_line(line, cause),
            });
        }
    }
}

/// Whether the push was accepted, if this line of the report decides that. A flush ends the report.
fn parse_report_line(line: Option<&[u8]>, cause: &mut Option<String>) -> Option<bool> {
    let Some(line) = line.map(<[u8]>::trim_ascii_end) else { return Some(true) };
    let is_failure = ["ng ", "unpack ", "ERR "].iter().any(|start| line.starts_with(start.as_bytes()));
    if !is_failure || line == b"unpack ok" {
        return None;
    }
    note_cause(cause, line.strip_prefix(b"ng ").unwrap_or(line));
    Some(false)
}

fn note_cause(cause: &mut Option<String>, text: &[u8]) {
    cause.get_or_insert_with(|| shorten(String::from_utf8_lossy(text).trim(), MAX_CAUSE_BYTES).into_owned());
}

/// Calls `verdict` on each packet that `piece` completes, and keeps the rest in `pending`. Data that does not parse as
/// packets is never treated as a rejection.
fn find_in_packets(
    pending: &mut Vec<u8>,
    piece: &[u8],
    mut verdict: impl FnMut(Option<&[u8]>) -> Option<bool>,
) -> Option<bool> {
    pending.extend_from_slice(piece);
    let mut rest = &pending[..];
    while let Some(packet) = next_packet(&mut rest) {
        if let Some(is_accepted) = verdict(packet) {
            return Some(is_accepted);
        }
    }
    let read = pending.len() - rest.len();
    pending.drain(..read);
    (pending.len() > MAX_PACKET_BYTES).then_some(true)
}

/// Takes one pkt-line off `rest`. The inner `None` is a flush, and the outer one an incomplete or malformed packet.
pub fn next_packet<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let digits = rest.get(..4).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    let length = digits.and_then(|digits| usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
    let (packet, after) = match length? {
        0 => (None, 4),
        length => (Some(rest.get(4..length)?), length),
    };
    *rest = &rest[after..];
    Some(packet)
}

pub fn pkt_line(bytes: &[u8]) -> Vec<u8> {
    [format!("{:04x}", bytes.len() + 4).as_bytes(), bytes].concat()
}
