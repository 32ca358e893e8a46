//! `/to/CONNECTOR/PATH`: the door for an SDK that takes a base URL, with the call token as its API key.

use std::borrow::Cow;
use std::sync::Arc;

use http::header::{HOST, LINK, LOCATION};
use http::{HeaderMap, HeaderValue};

use super::authorization::basic_credentials;
use super::relay::Relay;
use super::request_head::RequestHead;
use super::{GuestSession, NextAction, Shutdown, respond};
use crate::catalog::Generation;
use crate::gateway::{Gateway, Reply};
use crate::model::host::Origin;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::policy::Destination;

pub(super) const PREFIX: &[u8] = b"/to/";

pub(super) async fn serve(
    gateway: &Gateway,
    generation: Arc<Generation>,
    session: &mut GuestSession,
    shutdown: &Shutdown,
) -> Option<NextAction> {
    let whole_target = session.head.target.clone();
    let rest = String::from_utf8_lossy(&whole_target[PREFIX.len()..]);
    let (grant, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let token = find_token(&session.head.headers, target).unwrap_or_default();
    let context = match gateway.authenticate(generation, Door::BaseUrl, &token).await {
        Ok(context) => context,
        Err(refused) => return respond::refusal(session, Door::BaseUrl, refused).await,
    };
    let request = match parse_request(&session.head, target, &token) {
        Ok(request) => request,
        Err(refusal) => {
            let refused = gateway.refuse(Door::BaseUrl, Some(context.claims()), refusal).await;
            return respond::refusal(session, Door::BaseUrl, refused).await;
        }
    };
    let (config, host) = (context.config().clone(), session.head.headers.get(HOST).cloned());
    let base = || {
        let asked = host.as_ref().and_then(|host| host.to_str().ok()).filter(|_| config.public_url.is_none());
        format!(
            "{}/to/{grant}",
            asked.map_or_else(|| config.public_url(), |host| format!("{}://{host}", config.tls.guest_scheme()))
        )
    };
    let rewrite = |reply: &mut Reply| rewrite_links(&mut reply.headers, &reply.basis.origin, base);
    Relay { gateway, shutdown }
        .serve(context, session, request, Destination::BaseUrl { grant: grant.into() }, rewrite)
        .await
}

/// Removes the token from wherever the SDK put it. Policy sets the origin later.
fn parse_request(head: &RequestHead, target: &str, token: &str) -> Result<Request, Refusal> {
    let unknown = Origin { tls: true, host: Default::default(), port: 443 };
    let target = if target.starts_with('/') { target.into() } else { Cow::from(format!("/{target}")) };
    let mut request = Request::from_guest(&head.method, unknown, target.as_bytes(), &head.headers)?;
    let holds_token = |value: &HeaderValue| token_in_header(value).is_some_and(|found| found == token);
    for (name, _) in head.headers.iter().filter(|(_, value)| value.len() >= token.len() && holds_token(value)) {
        request.headers.remove(name);
    }
    request.query.retain(|_, value| value != token);
    Ok(request)
}

fn find_token<'a>(headers: &'a HeaderMap, target: &str) -> Option<Cow<'a, str>> {
    headers.values().find_map(token_in_header).or_else(|| {
        let mut pairs = url::form_urlencoded::parse(target.split_once('?')?.1.as_bytes());
        pairs.find_map(|(_, value)| Some(token_in(&value)?.to_string().into()))
    })
}

fn token_in_header(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = str::from_utf8(value.as_bytes()).ok().filter(|text| text.is_ascii())?;
    let in_pair = || basic_credentials(text)?.iter().find_map(|part| Some(token_in(part)?.to_string().into()));
    token_in(text).map(Cow::from).or_else(in_pair)
}

/// Finds the word that has the shape of a JWT, whose first part is always the encoding of `{"`.
fn token_in(text: &str) -> Option<&str> {
    let (ends, mut start) = (memchr::memchr2_iter(b' ', b'=', text.as_bytes()).chain([text.len()]), 0);
    let mut words = ends.map(|end| &text[std::mem::replace(&mut start, end + 1)..end]);
    words.find(|word| word.starts_with("eyJ") && memchr::memchr_iter(b'.', word.as_bytes()).count() == 2)
}

/// Points `Location` and `Link` at the gateway. An SDK that followed them to the upstream would send the call token.
fn rewrite_links(headers: &mut HeaderMap, origin: &Origin, base: impl Fn() -> String) {
    for (name, value) in headers.iter_mut().filter(|(name, _)| [LOCATION, LINK].contains(name)) {
        let Ok(text) = value.to_str() else { continue };
        let text = match text.strip_prefix('/').filter(|rest| name == LOCATION && !rest.starts_with('/')) {
            Some(path) => format!("{}/{path}", base()),
            None => text.replace(&format!("{origin}/"), &format!("{}/", base())),
        };
        *value = text.try_into().unwrap_or_else(|_| value.clone());
    }
}
