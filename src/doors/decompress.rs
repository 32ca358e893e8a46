//! Decompresses a request's body that a tool parses. The upstream gets the result, so it reads what was checked.

use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use tokio::io::AsyncReadExt;
use tokio::task::yield_now;
use tokio_util::io::StreamReader;

use super::body::BodyBuffer;
use crate::gateway::request_memory;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::protocol::{content_decoder, header_tokens};
use crate::wire::Code;

/// Other calls get a turn after this much has been read or written, whatever the compression ratio.
const PIECE_BYTES: usize = 16 * 1024;
/// They describe the compressed bytes.
const STALE_HEADERS: [&str; 5] = ["content-encoding", "content-md5", "content-digest", "digest", "repr-digest"];

/// `request` has its whole body, which may grow to `limit` bytes.
pub(super) async fn decompress(request: &mut Request, limit: usize) -> Result<(), Refusal> {
    let encodings = header_tokens(&request.headers, CONTENT_ENCODING);
    let encodings: Vec<&[u8]> = encodings.filter(|name| !name.eq_ignore_ascii_case(b"identity")).take(2).collect();
    let body = match encodings[..] {
        [] => request.body.clone(),
        [encoding] => decode(encoding, request.body.clone(), limit).await?,
        _ => return Err(unsupported()),
    };
    request.body = body;
    for name in STALE_HEADERS {
        request.headers.remove(name);
    }
    Ok(())
}

async fn decode(encoding: &[u8], compressed: Bytes, limit: usize) -> Result<Bytes, Refusal> {
    let pieces = futures_util::stream::unfold(compressed, |mut rest: Bytes| async move {
        yield_now().await;
        let piece = rest.split_to(rest.len().min(PIECE_BYTES));
        (!piece.is_empty()).then_some((std::io::Result::Ok(piece), rest))
    });
    let (mut decoder, window) = content_decoder(encoding, StreamReader::new(pieces)).ok_or_else(unsupported)?;
    let _memory = request_memory::reserve(window + PIECE_BYTES)?;
    let (mut body, mut piece) = (BodyBuffer::new(None, limit), vec![0; PIECE_BYTES]);
    loop {
        let length = decoder.read(&mut piece).await.map_err(|_| {
            Refusal::new(Code::BadRequest, "the request's compressed body is corrupt", "Send it uncompressed.")
        })?;
        if length == 0 {
            return Ok(Bytes::from_owner(body));
        }
        if body.len() + length > limit {
            let message = format!("the request is larger than {limit} bytes once it is decompressed");
            return Err(Refusal::new(Code::TooLarge, message, "Send less in one call."));
        }
        body.push(&piece[..length])?;
        yield_now().await;
    }
}

fn unsupported() -> Refusal {
    let hint = "Send it uncompressed, or with one of gzip, deflate, br and zstd.";
    Refusal::new(Code::BadRequest, "the request's `Content-Encoding` is not supported", hint).recorded_whole()
}
