//! `/to/CONNECTOR/PATH`: the door for an SDK that takes a base URL, with the call token as its API key.

use http::header::{HOST, LINK, LOCATION};
use http::{HeaderMap, HeaderValue};

use super::authorization::basic_pair;
use super::relay::Relay;
use super::{Next, Session, Shutdown, respond};
use crate::connector::Request;
use crate::gateway::Gateway;
use crate::model::host::Origin;
use crate::model::record::Door;
use crate::model::refusal::Refusal;
use crate::policy::{self, Claims};

pub(super) const PREFIX: &[u8] = b"/to/";

pub(super) async fn serve(gateway: &Gateway, session: &mut Session, shutdown: &Shutdown) -> Option<Next> {
    let head = &session.head;
    let rest = String::from_utf8_lossy(&head.target[PREFIX.len()..]).into_owned();
    let (grant, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let query = target.split_once('?').unwrap_or_default().1;
    let in_query = url::form_urlencoded::parse(query.as_bytes()).find_map(|(_, value)| token_in(&value));
    let token = head.headers.values().find_map(token_in_header).or(in_query).unwrap_or_default();
    let caller = match gateway.authenticate(Door::BaseUrl, &token).await {
        Ok(caller) => caller,
        Err(refused) => return respond::refusal(session, Door::BaseUrl, refused).await,
    };
    let request = match read_head(gateway, &caller.claims, session, (grant, target), &token) {
        Ok(request) => request,
        Err(refusal) => {
            let refused = gateway.refuse(Door::BaseUrl, Some(&caller.claims), refusal).await;
            return respond::refusal(session, Door::BaseUrl, refused).await;
        }
    };
    let (origin, host) = (request.origin.clone(), session.head.headers.get(HOST).cloned());
    let relay = Relay { gateway, door: Door::BaseUrl, caller, shutdown };
    let base = || {
        let config = &gateway.current().snapshot.config;
        let asked = host.as_ref().and_then(|host| host.to_str().ok()).filter(|_| config.public_url.is_none());
        format!(
            "{}/to/{grant}",
            asked.map_or_else(|| config.public_url(), |host| format!("{}://{host}", config.tls.guest_scheme()))
        )
    };
    relay.serve(session, request, Some(grant.into()), |reply| point_back(&mut reply.headers, &origin, base)).await
}

fn read_head(
    gateway: &Gateway,
    claims: &Claims,
    session: &Session,
    (grant, target): (&str, &str),
    token: &str,
) -> Result<Request, Refusal> {
    let (head, unknown) = (&session.head, Origin { tls: true, host: "".into(), port: 443 });
    let target = format!("/{}", target.strip_prefix('/').unwrap_or(target));
    let mut request = Request::from_guest(&head.method, unknown, target.as_bytes(), &head.headers)?;
    for (name, _) in head.headers.iter().filter(|(_, value)| token_in_header(value).is_some_and(|found| found == token))
    {
        request.headers.remove(name);
    }
    request.query.retain(|_, value| value != token);
    policy::base_origin(&gateway.current().snapshot.authority, claims, grant, &mut request)?;
    Ok(request)
}

fn token_in_header(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    token_in(text).or_else(|| basic_pair(text)?.iter().find_map(|part| token_in(part)))
}

/// The word that has the shape of a JWT, whose first part is always the encoding of `{"`.
fn token_in(text: &str) -> Option<String> {
    text.split([' ', '=']).find(|word| word.starts_with("eyJ") && word.split('.').count() == 3).map(String::from)
}

/// An SDK that followed a link to the upstream itself would take the call token there.
fn point_back(headers: &mut HeaderMap, origin: &Origin, base: impl Fn() -> String) {
    for (name, value) in headers.iter_mut().filter(|(name, _)| [LOCATION, LINK].contains(name)) {
        let Ok(text) = value.to_str() else { continue };
        let text = match text.strip_prefix('/').filter(|rest| name == LOCATION && !rest.starts_with('/')) {
            Some(path) => format!("{}/{path}", base()),
            None => text.replace(&format!("{origin}/"), &format!("{}/", base())),
        };
        *value = text.try_into().unwrap_or_else(|_| value.clone());
    }
}
