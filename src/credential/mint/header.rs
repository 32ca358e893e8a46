//! The `Authorization` header of a token request.

use crate::credential::Fault;

/// Builds the header's value and marks it as sensitive.
pub(super) fn authorization(scheme: &str, secret: &str) -> Result<http::HeaderValue, Fault> {
    let mut value = http::HeaderValue::try_from(format!("{scheme} {secret}"))
        .map_err(|_| Fault::refused("the credential does not fit in a header"))?;
    value.set_sensitive(true);
    Ok(value)
}
