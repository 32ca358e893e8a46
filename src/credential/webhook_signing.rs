//! Builds webhook requests to the host, signed as the Standard Webhooks specification describes.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::CONTENT_TYPE;
use ring::hmac;

use crate::config::{Hook, Pins, read_secret};
use crate::policy::Permit;

/// `id` must stay the same when a message is retried. Blocking: it may read the hook's secret from a file.
pub fn signed_post(hook: &Hook, pins: &Pins, id: &str, body: String) -> Result<Permit> {
    let secret = read_secret(&hook.secret, pins)?;
    let key = match secret.expose().strip_prefix("whsec_") {
        Some(encoded) => {
            BASE64.decode(encoded).ok().context("a secret that starts with `whsec_` must continue in base64")?
        }
        None => secret.expose().into(),
    };
    let timestamp = jiff::Timestamp::now().as_second();
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), format!("{id}.{timestamp}.{body}").as_bytes());
    let mut request = hook.request().map_err(anyhow::Error::msg)?;
    request.headers.insert(CONTENT_TYPE, "application/json".try_into()?);
    request.headers.insert("webhook-id", id.try_into()?);
    request.headers.insert("webhook-timestamp", timestamp.into());
    request.headers.insert("webhook-signature", format!("v1,{}", BASE64.encode(signature)).try_into()?);
    request.body = body.into();
    #[expect(clippy::disallowed_methods, reason = "the URL is the hook's own, from the configuration")]
    Ok(Permit::for_service(request))
}
