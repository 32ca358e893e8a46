//! Decides whether a redirect is followed, and builds the next request.

use http::Method;
use http::header::{CONTENT_TYPE, LOCATION};
use url::Url;

use super::Authenticator;
use super::exchange::RawResponse;
use crate::model::host::Origin;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::route::is_get_or_head;
use crate::model::text::quote;
use crate::policy::{HostAccess, Permit, Purpose};
use crate::wire::Code;

/// The request that follows `response`, or `None` if the response goes back to the guest.
pub(super) fn next_request(
    permit: &Permit,
    response: &RawResponse,
    credential: Option<&dyn Authenticator>,
) -> Result<Option<Request>, Refusal> {
    let (current, mutating) = (permit.request(), permit.is_mutating());
    match permit.purpose() {
        // The guest's client follows the redirect, and each hop is then authorized as a new request.
        Purpose::Relayed | Purpose::Anonymous => return Ok(None),
        // A service that redirects has not carried out the request, so following with a GET would look like success.
        Purpose::Service if current.method != Method::GET => return Ok(None),
        _ => {}
    }
    let fetches = is_get_or_head(&current.method);
    let method = match response.status.as_u16() {
        301 | 302 | 303 | 307 | 308 if fetches && !mutating => current.method.clone(),
        // 302 and 303 point to the result of a completed write. After a 301 nothing was written, so following with
        // a GET would wrongly look like success.
        302 | 303 if !fetches => Method::GET,
        _ => return Ok(None),
    };
    let Some(location) = response.headers.get(LOCATION) else { return Ok(None) };
    let location = String::from_utf8_lossy(location.as_bytes());
    let url = Url::parse(&current.url()).and_then(|base| base.join(&location));
    let mut next = url
        .ok()
        .and_then(|url| Request::to_url(method, &url).ok())
        .ok_or_else(|| refused("the upstream redirected to something that is not an HTTP URL".into()))?;

    if let Some(credential) = credential {
        credential.strip(&mut next);
        let scrubber = credential.scrubber();
        if scrubber.name_has_secret(&next.origin.host) || scrubber.has_secret(next.target().as_bytes()) {
            return Err(refused("the upstream redirected to a URL that holds the credential".into()));
        }
    }
    if permit.host_access(&next.origin) == HostAccess::Refused {
        return Err(outside_connector_hosts(&next.origin));
    }
    next.headers = current.headers.clone();
    next.headers.remove(CONTENT_TYPE);
    Ok(Some(next))
}

pub(super) fn outside_connector_hosts(origin: &Origin) -> Refusal {
    let host = quote(&origin.pattern().to_string());
    refused(format!("the upstream redirected to {host}, which is not a host of this connector"))
}

fn refused(message: String) -> Refusal {
    let hint = "Do not retry. If intended, the operator can add the host to the connector's `download_hosts`.";
    Refusal::new(Code::HostNotAllowed, message, hint)
}
