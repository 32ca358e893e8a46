//! The proxy door: `CONNECT`, absolute URLs, and the requests inside an intercepted tunnel.

use std::pin::pin;
use std::sync::Arc;

use http::header::{CONNECTION, HOST, PROXY_AUTHORIZATION};
use http::uri::Authority;
use http::{HeaderMap, Method, StatusCode};

use super::authorization::basic_credentials;
use super::relay::Relay;
use super::tunnel_state::{InterceptedTunnel, Tunnel, misdirected};
use super::{GuestSession, NextAction, Shutdown, respond, wait_for_eof_or_shutdown};
use crate::catalog::Generation;
use crate::gateway::{CallContext, Gateway, Refused};
use crate::model::host::Origin;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::policy::Destination;
use crate::wire::{Code, bearer};

/// Chooses the grant when two could serve a request.
const GRANT_HEADER: &str = "keyhatch-connector";

enum Accepted {
    Tunnel(Tunnel),
    Request(CallContext, Box<Request>),
}

pub(super) async fn serve(
    gateway: &Gateway,
    generation: Arc<Generation>,
    inside: Option<&InterceptedTunnel>,
    session: &mut GuestSession,
    shutdown: &Shutdown,
) -> Option<NextAction> {
    let head = &session.head;
    // Clients that send an HTTP/1.0 `CONNECT` still retry on the same socket after a 407.
    if inside.is_none() && head.method == Method::CONNECT && !head.headers.contains_key(CONNECTION) {
        session.keep_alive = !*shutdown.borrow();
    }
    if inside.is_none() && session.head.headers.get(PROXY_AUTHORIZATION).is_none() {
        return challenge(session).await;
    }
    match accept(gateway, generation, inside, session, shutdown).await {
        Ok(Accepted::Tunnel(tunnel)) => Some(NextAction::Tunnel(tunnel)),
        Ok(Accepted::Request(context, request)) => {
            let grant = session.head.headers.get(GRANT_HEADER).map(|id| String::from_utf8_lossy(id.as_bytes()).into());
            Relay { gateway, shutdown }.serve(context, session, *request, Destination::Origin { grant }, |_| {}).await
        }
        Err(refused) => respond::refusal(session, Door::Proxy, refused).await,
    }
}

/// Many clients send their credentials only after a 407, so this is not a call and has no record.
async fn challenge(session: &mut GuestSession) -> Option<NextAction> {
    let hint = "Use the proxy URL in HTTPS_PROXY as it was given: its password is the call token.";
    let refusal = Refusal::new(Code::TokenInvalid, "the proxy needs the call token", hint);
    let (status, headers): (StatusCode, HeaderMap) = respond::error_head(Door::Proxy, &refusal)?;
    respond::error(session, status, headers, refusal).await
}

async fn accept(
    gateway: &Gateway,
    generation: Arc<Generation>,
    inside: Option<&InterceptedTunnel>,
    session: &mut GuestSession,
    shutdown: &Shutdown,
) -> Result<Accepted, Refused> {
    let mut context = match inside {
        Some(InterceptedTunnel { tunnel, .. }) => {
            gateway.revalidate(CallContext::new(Door::Proxy, tunnel.caller.clone(), generation)).await
        }
        None => {
            let given = String::from_utf8_lossy(session.header(PROXY_AUTHORIZATION)).into_owned();
            let token = basic_credentials(&given).map_or_else(|| bearer(&given).into(), |[_, password]| password);
            gateway.authenticate(generation, Door::Proxy, &token).await
        }
    }?;
    match parse_request(inside, session) {
        Ok(request) if request.method == Method::CONNECT => {
            let give_up = pin!(wait_for_eof_or_shutdown(session, shutdown));
            gateway.decide_connect(&mut context, &request.origin, give_up).await?;
            let (_slot, Origin { host, port, .. }) = (gateway.take_tunnel_slot(&context).await?, request.origin);
            Ok(Accepted::Tunnel(Tunnel { caller: context.caller, host: Some(host), port, _slot }))
        }
        Ok(request) => Ok(Accepted::Request(context, request.into())),
        Err(refusal) => Err(gateway.refuse(Door::Proxy, Some(context.claims()), refusal).await),
    }
}

/// The URL, `:authority`, `Host` and the tunnel must all name the same origin.
fn parse_request(inside: Option<&InterceptedTunnel>, session: &mut GuestSession) -> Result<Request, Refusal> {
    let malformed = || Refusal::new(Code::BadRequest, "the request names no valid host", "Correct the URL.");
    let has_body = session.declared_length != Some(0);
    let head = &session.head;
    let raw = str::from_utf8(&head.target).map_err(|_| malformed())?;
    let host_header = head.headers.get(HOST).map(|value| value.to_str().unwrap_or_default());
    if inside.is_none() && head.method == Method::CONNECT {
        let origin = Origin::of_authority(true, raw).filter(|_| !has_body).ok_or_else(malformed)?;
        // Clients leave the port out of this `Host` whatever it is.
        let agrees = |host| Origin::of_authority(true, host).is_some_and(|named| named.host == origin.host);
        return if host_header.is_none_or(agrees) {
            Ok(Request::to_origin(Method::CONNECT, origin))
        } else {
            Err(misdirected())
        };
    }

    let (mut tls, mut in_url, mut target) = (inside.is_some_and(|inside| inside.tls), None, raw.to_string());
    if let Some((scheme, rest)) = raw.split_once("://").filter(|_| !raw.starts_with('/')) {
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let is_https = scheme.eq_ignore_ascii_case("https");
        if !is_https && !scheme.eq_ignore_ascii_case("http") || inside.is_some() && tls != is_https {
            return Err(malformed());
        }
        (tls, in_url, target) = (is_https, Some(authority), format!("/{}", path.strip_prefix('/').unwrap_or(path)));
    }
    let names = [in_url, head.authority.as_ref().map(Authority::as_str), host_header].into_iter().flatten();
    let mut origins =
        names.map(|name| Origin::of_authority(tls, name)).collect::<Option<Vec<_>>>().ok_or_else(malformed)?;
    if let Some(InterceptedTunnel { tunnel: Tunnel { host, port, .. }, .. }) = inside {
        let host = host.clone().or(origins.first().map(|origin| origin.host.clone())).ok_or_else(malformed)?;
        origins.push(Origin { tls, host, port: *port });
    }
    let origin = origins.pop().ok_or_else(malformed)?;
    if inside.is_some_and(|inside| inside.is_misdirected) || origins.iter().any(|other| *other != origin) {
        return Err(misdirected());
    }
    Request::from_guest(&head.method, origin, target.as_bytes(), &head.headers)
}
