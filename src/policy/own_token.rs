//! Keeps a guest's call token out of the requests that it sends upstream.

use super::Caller;
use crate::model::refusal::Refusal;
use crate::model::request::Request;

pub(super) fn overwrite_own_token(caller: &Caller, request: &mut Request) {
    if caller.find_token(&request.body).is_some() {
        let (mut body, mut from) = (request.body.to_vec(), 0);
        while let Some(found) = caller.find_token(&body[from..]) {
            body[from..][found.clone()].fill(b'*');
            from += found.end;
        }
        request.body = body.into();
    }
}

pub(super) fn refuse_own_token(caller: &Caller, request: &Request) -> Result<(), Refusal> {
    let parts = [request.path.as_bytes(), request.query.as_str().as_bytes(), &request.body];
    let mut parts = parts.into_iter().chain(request.headers.values().map(|value| value.as_bytes()));
    if parts.any(|part| caller.find_token(part).is_some()) { Err(Refusal::token_in_args()) } else { Ok(()) }
}
