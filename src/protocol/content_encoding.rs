//! Decoders for the values of `Content-Encoding`.

use std::pin::Pin;

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use tokio::io::{AsyncBufRead, AsyncRead};

const SMALL_WINDOW_BYTES: usize = 64 * 1024;
/// The largest window that a brotli or zstd stream may ask for.
const LARGE_WINDOW_BYTES: usize = 16 << 20;

pub type Decoder = Pin<Box<dyn AsyncRead + Send>>;

/// Returns the decoder and the most memory that it uses, or `None` for an encoding that is not supported.
pub fn content_decoder(encoding: &[u8], reader: impl AsyncBufRead + Send + 'static) -> Option<(Decoder, usize)> {
    macro_rules! all_members {
        ($decoder:expr) => {{
            let mut decoder = $decoder;
            decoder.multiple_members(true);
            Box::pin(decoder) as Decoder
        }};
    }
    Some(match &encoding.to_ascii_lowercase()[..] {
        b"gzip" | b"x-gzip" => (all_members!(GzipDecoder::new(reader)), SMALL_WINDOW_BYTES),
        b"zstd" => (all_members!(ZstdDecoder::new_for_http(reader)), LARGE_WINDOW_BYTES),
        b"deflate" => (Box::pin(ZlibDecoder::new(reader)) as Decoder, SMALL_WINDOW_BYTES),
        b"br" => (Box::pin(BrotliDecoder::new(reader)) as Decoder, LARGE_WINDOW_BYTES),
        _ => return None,
    })
}
