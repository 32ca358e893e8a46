//! Reading the head of a guest's request, and refusing one whose framing or `Host` is ambiguous.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderValue, Version};
use pingora_core::protocols::http::v1::server::HttpSession;
use tokio::sync::Semaphore;

use super::request_head::{HEAD_TIMEOUT, LARGE_HEAD_BYTES, RequestHead, head_memory_bytes};
use super::session::{GuestChannel, GuestSession, log_error};
use super::socket::GuestSocket;
use crate::model::refusal::Refusal;
use crate::protocol::{BodyReader, Error, ErrorKind, Http1Stream, LineLimits};
use crate::protocol::{content_length, had_content_length, keeps_alive};
use crate::wire::Code;

/// Large enough for the longest token and the longest URL.
const MAX_HEAD_BYTES: usize = 128 * 1024;

/// An incomplete head cannot be charged to a workspace yet, so the number of large ones is limited globally.
static LARGE_UNFINISHED_HEADS: Semaphore = Semaphore::const_new(128);

/// Reads the next request's head into `session`. Returns `None` if no request came.
pub(super) async fn read(session: &mut GuestSession) -> Option<Result<(), Refusal>> {
    let GuestSession { channel, timer, head, declared_length, keep_alive, uncharged_head_bytes, .. } = session;
    match channel {
        GuestChannel::Http2(http2) => {
            *head = http2.req_header().into();
            *declared_length = content_length(&head.headers).or(http2.is_body_done().then_some(0));
        }
        GuestChannel::Http1 { session: http1, stream, body } => {
            match timer.timeout(HEAD_TIMEOUT, read_http1(http1, stream)).await {
                Ok(true) => *head = http1.req_header().into(),
                Ok(false) => return None,
                Err(error) => return refusal_for(&error).map(Err),
            }
            let Ok(declared) = body_length(head, http1) else {
                return Some(Err(malformed("it is not clear where the request ends")));
            };
            stream.set_limits(if declared.is_some() { LineLimits::NONE } else { LineLimits::CHUNKED });
            (*declared_length, *body) = (declared, BodyReader::new(declared != Some(0)));
            *keep_alive = keeps_alive(head.version, &head.headers);
        }
    }
    *uncharged_head_bytes = head_memory_bytes(&head.headers, head.target.len());
    Some(match head.headers.get_all(HOST).iter().nth(1) {
        Some(_) => Err(Refusal::new(Code::BadRequest, "the request is not well-formed HTTP", "Send one `Host`.")),
        None => Ok(()),
    })
}

/// Returns false if the guest closed the connection first.
async fn read_http1(session: &mut HttpSession, stream: &Http1Stream<GuestSocket>) -> Result<bool, Error> {
    stream.set_limits(LineLimits::request_head(MAX_HEAD_BYTES));
    let read = {
        let (mut reading, mut permit) = (pin!(session.read_request()), None);
        let limited = poll_fn(|cx| {
            let polled = reading.as_mut().poll(cx);
            if polled.is_pending() && permit.is_none() && stream.received() > LARGE_HEAD_BYTES {
                let busy = |_| Error::new(ErrorKind::TooLarge, "too many large heads are unfinished");
                permit = Some(LARGE_UNFINISHED_HEADS.try_acquire().map_err(busy)?);
            }
            Poll::Ready(Ok::<_, Error>(std::task::ready!(polled)))
        });
        limited.await?
    };
    match (read, stream.take_violation()) {
        (_, Some(violation)) => Err(violation),
        (Ok(length), _) => Ok(length.is_some()),
        // The head was parsed, but pingora rejects a `Host` that is not spelled exactly as in the target. The doors
        // compare the normalised origins instead.
        (Err(_), _) if session.get_header(HOST).is_some() => Ok(true),
        (Err(error), _) => Err(error.into()),
    }
}

/// Returns `None` for a chunked body, and an error if HTTP parsers could disagree on where the body ends.
fn body_length(head: &RequestHead, session: &HttpSession) -> Result<Option<u64>, ()> {
    let values = |name| head.headers.get_all(name).into_iter().map(HeaderValue::as_bytes);
    let (mut encodings, mut lengths) = (values(TRANSFER_ENCODING), values(CONTENT_LENGTH));
    match (encodings.next(), encodings.next(), lengths.next(), lengths.next()) {
        (None, _, None, _) => Ok(Some(0)),
        (None, _, Some(digits), None) if digits.iter().all(u8::is_ascii_digit) => {
            content_length(&head.headers).map(Some).ok_or(())
        }
        (Some(encoding), None, ..)
            if head.version == Version::HTTP_11
                && encoding.eq_ignore_ascii_case(b"chunked")
                && !had_content_length(&session.get_headers_raw_bytes()) =>
        {
            Ok(None)
        }
        _ => Err(()),
    }
}

fn refusal_for(error: &Error) -> Option<Refusal> {
    log_error(error);
    match error.kind {
        ErrorKind::Malformed => Some(malformed("the request is not well-formed HTTP")),
        ErrorKind::TooLarge => {
            let message = format!("the request's head is too large: the limit is {} KiB", MAX_HEAD_BYTES / 1024);
            Some(Refusal::new(Code::TooLarge, message, "Send fewer or shorter headers."))
        }
        _ => None,
    }
}

fn malformed(message: &str) -> Refusal {
    Refusal::new(Code::BadRequest, message, "Send one `Content-Length`, or use chunked encoding.")
}
