//! An upstream's response as a guest may see it: decompressed, and scrubbed as it streams.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use http::header::{CONNECTION, CONTENT_ENCODING, CONTENT_TYPE, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use tokio::io::AsyncReadExt;
use tokio::sync::watch;
use tokio_util::io::StreamReader;

use super::body_copy::{self, BodyCopier, BodyCopy};
use super::error::upstream_failed;
use super::exchange::{RawBody, RawResponse};
use super::scrub::{FieldScrubber, ScrubStream};
use super::{BodyUpload, Scrubber, WebSocket};
use crate::model::git_packet::PushReport;
use crate::model::refusal::Refusal;
use crate::model::request::is_hop_by_hop;
use crate::policy::{Permit, Purpose};
use crate::protocol::{Decoder, content_decoder, header_tokens};
use crate::wire::Code;

/// A response is decompressed this much at a time, which bounds memory whatever the compression ratio.
const DECODED_PIECE_BYTES: usize = 64 * 1024;

pub struct UpstreamResponse {
    pub status: StatusCode,
    /// Framing and hop-by-hop headers have been removed.
    pub headers: HeaderMap,
    pub body: UpstreamBody,
}

#[derive(Default)]
pub struct UpstreamBody {
    /// Pieces that have been read ahead and scrubbed, but not yet returned.
    ready: VecDeque<Bytes>,
    /// `None` once the upstream has sent the whole body.
    source: Option<ContentDecoder>,
    scrub: Option<ScrubStream>,
    scrub_fields: Option<Box<FieldScrubber>>,
    length: Option<u64>,
    after_body: Option<Box<AfterBody>>,
    upload: Option<BodyUpload>,
    copier: Option<BodyCopier>,
    /// For a git push, the parser of its status report. It is given each piece as that arrives.
    pub push_report: Option<watch::Sender<PushReport>>,
}

/// What follows a body.
pub enum AfterBody {
    Trailers(HeaderMap),
    WebSocket(Box<WebSocket>),
}

enum ContentDecoder {
    Plain(RawBody),
    /// A decompressor, and an estimate of the memory that it and its input may buffer.
    Decoded(Decoder, usize),
}

impl UpstreamResponse {
    pub(super) fn new(
        RawResponse { status, mut headers, body: raw }: RawResponse,
        scrubber: Option<&Arc<Scrubber>>,
        permit: &Permit,
    ) -> Result<Self, Refusal> {
        let is_anonymous = permit.purpose() == Purpose::Anonymous;
        let mut body = UpstreamBody::default();
        if status == StatusCode::SWITCHING_PROTOCOLS {
            let upgraded =
                raw.into_upgraded().ok_or_else(|| upstream_failed("the upstream's upgrade failed".into()))?;
            body.after_body = Some(AfterBody::WebSocket(WebSocket::new(upgraded, scrubber.cloned()).into()).into());
        } else {
            let mut source =
                if is_anonymous { ContentDecoder::Plain(raw) } else { ContentDecoder::new(&headers, raw)? };
            if let ContentDecoder::Plain(raw) = &mut source {
                // A guest may wait for the response before it sends the rest of its body.
                (body.length, raw.hands_over_upload) = (raw.remaining, permit.request().body_stream.is_some());
            }
            (body.source, body.scrub) = (Some(source), scrubber.cloned().map(ScrubStream::new));
            // Any other type may be a user's file, which must arrive as it is.
            let fields = permit.secret_fields().filter(|_| is_json(&headers));
            body.scrub_fields = fields.and_then(FieldScrubber::new).map(Box::new);
        }
        // A HEAD response has no body, so for a raw request its `Content-Length` is passed on unchanged.
        let tells_length = permit.request().method == Method::HEAD && permit.purpose() != Purpose::Compiled;
        sanitize_headers(&mut headers, scrubber, |name| match name {
            "content-length" => tells_length,
            // A session cookie is a credential of its own.
            "content-encoding" | "set-cookie" | "set-cookie2" => is_anonymous,
            _ => true,
        });
        Ok(Self { status, headers, body })
    }
}

impl UpstreamBody {
    pub fn from_bytes(bytes: Bytes) -> Self {
        Self { length: Some(bytes.len() as u64), ready: [bytes].into(), ..Self::default() }
    }

    /// Scrubbing does not change the length, so it is known whenever the upstream stated it.
    pub fn length(&self) -> Option<u64> {
        self.length
    }

    /// Returns the whole body if it ends within `limit` bytes. Either way, [`Self::next`] still returns all of it.
    pub async fn read_ahead(&mut self, limit: usize) -> Result<Option<&Bytes>, Refusal> {
        let mut held: usize = self.ready.iter().map(Bytes::len).sum();
        while let Some(piece) = if held <= limit { self.read_from_upstream().await? } else { None } {
            held += piece.len();
            self.ready.push_back(piece);
        }
        if self.source.is_some() {
            return Ok(None);
        }
        if self.ready.len() != 1 {
            self.ready = [self.ready.make_contiguous().concat().into()].into();
        }
        self.length = Some(held as u64);
        Ok(self.ready.front())
    }

    /// A copy of what [`Self::read_ahead`] has read.
    pub fn read_so_far(&mut self) -> Vec<u8> {
        self.ready.make_contiguous().concat()
    }

    /// Copies the start of what [`Self::next`] has yet to return.
    pub fn copy_start(&mut self) -> BodyCopy {
        let (copier, copy) = body_copy::channel();
        let copier = self.ready.iter().try_fold(copier, |copier, piece| copier.push(piece, false));
        self.copier = copier.and_then(|copier| copier.push(&[], self.source.is_none()));
        copy
    }

    /// Scrubs bytes that were derived from this body. Call it only once the whole body has arrived.
    pub fn scrub_derived(&mut self, made: Bytes) -> Bytes {
        match &mut self.scrub {
            Some(scrub) => scrub.push(made, true),
            None => made,
        }
    }

    /// An error means that the body is incomplete.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        match self.ready.pop_front() {
            Some(piece) => Ok(Some(piece)),
            None => self.read_from_upstream().await,
        }
    }

    /// Estimates how much memory the body will buffer if the caller stops reading it.
    pub fn backlog_bytes(&self) -> usize {
        match &self.source {
            Some(ContentDecoder::Plain(raw)) => raw.backlog_bytes(),
            Some(ContentDecoder::Decoded(_, backlog)) => *backlog,
            None => 0,
        }
    }

    /// Makes [`Self::next`] return `piece` next, as a replacement for the `taken` bytes that it has returned so far.
    pub fn put_back(&mut self, piece: Bytes, taken: usize) {
        self.length = self.length.map(|length| (length + piece.len() as u64).saturating_sub(taken as u64));
        self.ready.push_front(piece);
    }

    /// Whether the upstream has sent the whole body.
    pub fn is_fully_received(&self) -> bool {
        self.source.is_none()
    }

    /// Whether [`Self::next`] has returned the whole body, and no trailers or WebSocket follow.
    pub fn is_exhausted(&self) -> bool {
        self.source.is_none() && self.ready.is_empty() && self.after_body.is_none()
    }

    pub fn take_after_body(&mut self) -> Option<AfterBody> {
        self.after_body.take().map(|ending| *ending)
    }

    /// Takes the unfinished streamed upload, if the upstream responded with success before it ended. Call it once the
    /// whole body has arrived.
    pub fn take_upload(&mut self) -> Option<BodyUpload> {
        self.upload.take()
    }

    async fn read_from_upstream(&mut self) -> Result<Option<Bytes>, Refusal> {
        while let Some(source) = &mut self.source {
            let (piece, last) = source.next().await?;
            if let Some(report) = &self.push_report {
                report.send_modify(|report| report.read(&piece));
            }
            if let Some(ContentDecoder::Plain(mut raw)) = self.source.take_if(|_| last) {
                self.upload = raw.take_upload();
                if let Some(mut trailers) = raw.trailers {
                    let scrubber = self.scrub.as_ref().map(ScrubStream::scrubber);
                    sanitize_headers(&mut trailers, scrubber, |name| !name.starts_with("set-cookie"));
                    self.after_body = Some(AfterBody::Trailers(*trailers).into());
                }
            }
            let piece = match &mut self.scrub {
                Some(scrub) => scrub.push(piece, last),
                None => piece,
            };
            let piece = match &mut self.scrub_fields {
                Some(scrub) => scrub.push(piece),
                None => piece,
            };
            self.copier = self.copier.take().and_then(|copier| copier.push(&piece, last));
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }
}

impl ContentDecoder {
    /// Requests ask for `identity` encoding. An unsupported encoding could hide the secret, so it is refused.
    fn new(headers: &HeaderMap, raw: RawBody) -> Result<Self, Refusal> {
        let unreadable = || {
            let message = "the upstream's response has an unsupported encoding, so it cannot be scrubbed";
            Refusal::new(Code::UpstreamFailed, message, "Do not retry. The gateway reads gzip, deflate, br and zstd.")
        };
        let mut encodings =
            header_tokens(headers, CONTENT_ENCODING).filter(|name| !name.eq_ignore_ascii_case(b"identity"));
        let encoding = encodings.next().filter(|_| raw.remaining != Some(0));
        let is_chunked_at_most =
            header_tokens(headers, TRANSFER_ENCODING).all(|name| name.eq_ignore_ascii_case(b"chunked"));
        if encodings.next().is_some() || !is_chunked_at_most {
            return Err(unreadable());
        }
        let Some(encoding) = encoding else { return Ok(Self::Plain(raw)) };
        let backlog = raw.backlog_bytes();
        let reader = StreamReader::new(futures_util::stream::try_unfold(raw, |mut raw| async {
            raw.next().await.map(|piece| piece.map(|piece| (piece, raw))).map_err(io::Error::other)
        }));
        let (decoder, window) = content_decoder(encoding, reader).ok_or_else(unreadable)?;
        Ok(Self::Decoded(decoder, backlog + window))
    }

    /// Returns the next piece, and whether it is the last.
    async fn next(&mut self) -> Result<(Bytes, bool), Refusal> {
        match self {
            Self::Plain(raw) => Ok((raw.next().await?.unwrap_or_default(), raw.is_done())),
            Self::Decoded(decoder, _) => {
                let mut piece = BytesMut::with_capacity(DECODED_PIECE_BYTES);
                let length = decoder.read_buf(&mut piece).await.map_err(|error| {
                    error.downcast().unwrap_or_else(|_| {
                        upstream_failed("the upstream's compressed response is corrupt or truncated".into())
                    })
                })?;
                // Copy it, so that many small pieces do not each pin a large buffer.
                Ok((Bytes::copy_from_slice(&piece), length == 0))
            }
        }
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().split(|byte| *byte == b';').next());
    let is = |known: &str| media_type.is_some_and(|name| name.trim_ascii().eq_ignore_ascii_case(known.as_bytes()));
    is("application/json") || is("application/graphql-response+json")
}

fn sanitize_headers(headers: &mut HeaderMap, scrubber: Option<&Arc<Scrubber>>, keeps: impl Fn(&str) -> bool) {
    let of_this_hop: Vec<_> = header_tokens(headers, CONNECTION).collect();
    let is_dropped = |name: &&HeaderName| {
        let name = name.as_str();
        !keeps(name)
            || name == "alt-svc"
            || is_hop_by_hop(name)
            || name.starts_with("keyhatch-")
            || of_this_hop.iter().any(|listed| listed.eq_ignore_ascii_case(name.as_bytes()))
            || scrubber.is_some_and(|scrubber| scrubber.name_has_secret(name))
    };
    for name in headers.keys().filter(is_dropped).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
    for value in headers.values_mut() {
        if let Some(scrubbed) = scrubber.and_then(|scrubber| scrubber.scrubbed_header(value.as_bytes())) {
            *value = HeaderValue::from_bytes(&scrubbed).unwrap_or(HeaderValue::from_static("*"));
        }
    }
}
