//! A tool's `select`: from the upstream's JSON to the answer that the guest gets.

use http::HeaderValue;
use http::header::CONTENT_TYPE;

use super::call::Subject;
use crate::egress::{Answer, Body};
use crate::model::json::parse_strict;
use crate::model::refusal::Refusal;
use crate::model::text::{shorten, visible};
use crate::wire::Code;

const LONGEST_ANSWER: usize = 8 << 20;
/// They describe bytes that the guest does not get.
const STALE_HEADERS: [&str; 5] = ["etag", "digest", "content-digest", "repr-digest", "content-md5"];

/// The expression sees only scrubbed text. What it gives is scrubbed again, since it may decode or join pieces.
pub(super) async fn apply(answer: &mut Answer, Subject { tool, args, .. }: &Subject) -> Result<(), Refusal> {
    let Some(expression) = tool.select.clone() else { return Ok(()) };
    let status = answer.status;
    let failed = |why: &str| {
        let message = format!("the upstream answered {status}, but `{}` cannot use the answer: {why}", tool.name);
        Refusal::new(Code::UpstreamFailed, message, "Ask for less, or tell the user. The same call will fail again.")
    };
    let body = answer.body.read_ahead(LONGEST_ANSWER).await?.filter(|body| body.len() <= LONGEST_ANSWER).cloned();
    let body = body.ok_or_else(|| failed(&format!("it is longer than {} MiB", LONGEST_ANSWER >> 20)))?;
    if body.is_empty() {
        return Ok(());
    }
    let args = args.clone();
    let selecting = tokio::task::spawn_blocking(move || {
        let json = parse_strict(body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&body));
        let input = (&json.map_err(|error| format!("it cannot be read as JSON: {error}"))?).into();
        Ok(expression.run(&input, &(&args).into())?.unwrap_or_default().to_string())
    });
    let selected: Result<String, String> = selecting.await.unwrap_or_else(|_| Err("the expression failed".into()));
    let selected = selected.map_err(|fault| {
        let fault = answer.body.scrub_again(fault.into());
        failed(&visible(&shorten(&String::from_utf8_lossy(&fault), 300)))
    })?;
    answer.body = Body::whole(answer.body.scrub_again(selected.into()));
    answer.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    for name in STALE_HEADERS {
        answer.headers.remove(name);
    }
    Ok(())
}
