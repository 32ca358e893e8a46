//! The `Authorization` header of a token request.

use crate::credential::CredentialError;

/// Builds the header's value and marks it as sensitive.
pub(super) fn authorization(scheme: &str, secret: &str) -> Result<http::HeaderValue, CredentialError> {
    let mut value = http::HeaderValue::try_from(format!("{scheme} {secret}"))
        .map_err(|_| CredentialError::refused("the credential does not fit in a header"))?;
    value.set_sensitive(true);
    Ok(value)
}
