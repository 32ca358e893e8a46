//! AWS Signature Version 4.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    self, PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode,
};
use aws_sigv4::sign::v4::SigningParams;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use percent_encoding::{percent_decode_str, percent_encode};

use super::values::{FieldValues, value};
use crate::connector::AwsSigv4;
use crate::model::path::ALL_BUT_UNRESERVED;
use crate::model::refusal::Refusal;
use crate::model::request::{QueryString, Request};
use crate::secret::Secret;
use crate::wire::Code;

#[derive(PartialEq)]
pub(super) struct Signer {
    scope: AwsSigv4,
    keys: Credentials,
}

impl Signer {
    pub fn new(scope: &AwsSigv4, values: &FieldValues) -> Result<Self> {
        let optional = |key: &str| {
            let found = value(values, key);
            let is_one_word = found.is_none_or(|text| text.bytes().all(|byte| byte.is_ascii_graphic()));
            ensure!(is_one_word, "the field `{key}` holds a space, a line break or a character that is not ASCII");
            Ok(found.map(String::from))
        };
        let required = |key: &str| optional(key)?.with_context(|| format!("the field `{key}` has no value"));
        let (id, secret) = (required("access_key_id")?, required("secret_access_key")?);
        Ok(Self {
            scope: scope.clone(),
            keys: Credentials::new(id, secret, optional("session_token")?, None, "keyhatch"),
        })
    }

    /// An extra form to scrub: when S3 rejects a signature, it quotes the signed headers as hex bytes.
    pub fn session_token_in_hex(&self) -> Option<Secret> {
        let bytes = self.keys.session_token()?.bytes().map(|byte| format!("{byte:02x}"));
        Some(Secret::new(bytes.collect::<Vec<_>>().join(" ")))
    }

    /// The signature covers the host, the target, the body and the headers that `request` has at this point.
    pub fn sign(&self, request: &mut Request) -> Result<(), Refusal> {
        self.try_sign(request).ok_or_else(|| {
            let hint = "Keep the URL and the body short, and the query and the headers in UTF-8.";
            Refusal::new(Code::InvalidArgs, "this request cannot be signed", hint)
        })
    }

    fn try_sign(&self, request: &mut Request) -> Option<()> {
        let mut settings = SigningSettings::default();
        if self.scope.service == "s3" {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
            request.path = canonical_path(&request.path);
        }
        request.query = canonical_query(&request.query)?;
        for name in AwsSigv4::HEADERS {
            request.headers.remove(name);
        }

        let identity = self.keys.clone().into();
        let params = SigningParams::builder().identity(&identity).region(&self.scope.region).name(&self.scope.service);
        let params = params.time(SystemTime::now()).settings(settings).build().ok()?.into();
        let headers =
            request.headers.iter().map(|(name, value)| Some((name.as_str(), str::from_utf8(value.as_bytes()).ok()?)));
        let headers = headers.collect::<Option<Vec<_>>>()?.into_iter();
        let body =
            match (self.scope.service == "s3", request.headers.contains_key("x-amz-trailer"), &request.body_stream) {
                (true, true, _) => SignableBody::StreamingUnsignedPayloadTrailer,
                (_, _, None) => SignableBody::Bytes(&request.body),
                (true, _, Some(_)) => SignableBody::UnsignedPayload,
                (false, _, Some(_)) => return None,
            };
        let signable = SignableRequest::new(request.method.as_str(), request.url(), headers, body).ok()?;
        let (instructions, _) = http_request::sign(signable, &params).ok()?.into_parts();
        for header in instructions.into_parts().0 {
            let mut value = HeaderValue::from_str(header.value()).ok()?;
            value.set_sensitive(true);
            request.headers.insert(header.name(), value);
        }
        Some(())
    }
}

/// S3 decodes and re-encodes an object key before it checks the signature, so only this encoding verifies.
fn canonical_path(path: &str) -> String {
    let respell =
        |segment| percent_encode(&percent_decode_str(segment).collect::<Vec<_>>(), ALL_BUT_UNRESERVED).to_string();
    path.split('/').map(respell).collect::<Vec<_>>().join("/")
}

/// Re-encodes the query as `aws_sigv4` would. That crate panics if its own re-encoding makes the URI too long.
fn canonical_query(query: &QueryString) -> Option<QueryString> {
    percent_decode_str(query.as_str()).decode_utf8().ok()?;
    let mut canonical = QueryString::default();
    for (name, value) in url::form_urlencoded::parse(query.as_str().as_bytes()) {
        // A redirect may bring a signature of its own, and AWS refuses two.
        if !AwsSigv4::owns_parameter(&name) {
            canonical.push(&name, &value);
        }
    }
    Some(canonical)
}

pub(super) fn mask_signature(request: &mut Request) {
    let signed = request.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once("Signature="));
    if let Some(masked) = signed.and_then(|(before, _)| format!("{before}Signature=***").try_into().ok()) {
        request.headers.insert(AUTHORIZATION, masked);
    }
}
