//! Sanitises a guest's raw request before it is forwarded to an upstream.

use std::borrow::Cow;

use http::header::{ACCEPT, CONNECTION, CONTENT_ENCODING, CONTENT_TYPE, TE, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::percent_encode;

use crate::connector::compile::GuestBody;
use crate::connector::declaration::BodyType;
use crate::connector::reserved::{self, guest_header_error, guest_query_error, is_method_parameter};
use crate::connector::url::PATH_ENCODE_SET;
use crate::connector::{Auth, Connector, Dialect, Tool, has_dot_segment};
use crate::model::host::Origin;
use crate::model::path::without_single_dots;
use crate::model::refusal::Refusal;
use crate::model::request::{QueryString, Request};
use crate::model::route::is_get_or_head;
use crate::model::text::quote;
use crate::wire::Code;

const MAX_TARGET_BYTES: usize = 32 * 1024;

impl Request {
    /// Builds the head of a guest's request, without its hop-by-hop headers. `target` is a path and a query.
    pub fn from_guest(method: &Method, origin: Origin, target: &[u8], given: &HeaderMap) -> Result<Self, Refusal> {
        let refuse = |message: String| Err(Refusal::new(Code::BadRequest, message, "Correct the request."));
        if ["TRACE", "TRACK", "CONNECT"].contains(&method.as_str())
            || method.as_str().len() > 20
            || !method.as_str().bytes().all(|letter| letter.is_ascii_uppercase())
        {
            return refuse(format!("the method {} is not allowed", quote(method.as_str())));
        }
        let target = Cow::from(percent_encode(target, PATH_ENCODE_SET));
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        // apt asks for `/./Packages`. A write stays refused: to an object store, `a/./b` and `a/b` are different keys.
        let path = if is_get_or_head(method) { without_single_dots(path) } else { path.into() };
        if !path.starts_with('/') || target.contains('#') || target.len() > MAX_TARGET_BYTES || has_dot_segment(&path) {
            return refuse("the URL is malformed or too long, or has a `.` or `..` segment".into());
        }
        // Some servers also split a query at `;`.
        if !query.is_empty()
            && QueryString::encoded(&query.replace(';', "&")).names().any(|name| is_method_parameter(&name))
        {
            return refuse("a parameter in the query would change the method".into());
        }
        let listed = given.get_all(CONNECTION).iter().flat_map(|value| value.to_str().unwrap_or_default().split(','));
        let listed: Vec<&str> = listed.map(str::trim).collect();
        let mut headers = HeaderMap::with_capacity(given.len());
        for (name, value) in given {
            if reserved::is_override(&reserved::cgi_normalised(name)) {
                return refuse(format!("the header `{name}` would change the method or target"));
            }
            let is_for_this_hop = reserved::is_managed(name.as_str()) && name != http::header::ACCEPT_ENCODING
                || listed.iter().any(|listed| name.as_str().eq_ignore_ascii_case(listed));
            if !is_for_this_hop || name == TE && value == "trailers" {
                headers.append(name, value.clone());
            }
        }
        if method == Method::GET
            && given.get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
        {
            headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
            headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
        }
        Ok(Self {
            path: path.into(),
            query: QueryString::encoded(query),
            headers,
            ..Self::to_origin(method.clone(), origin)
        })
    }

    /// Removes the headers and query parameters in which the guest may have sent a credential.
    pub fn drop_credentials(&mut self, auth: &Auth) {
        let is_credential = |name: &HeaderName| {
            auth.fills_header(name) || !reserved::is_managed(name.as_str()) && guest_header_error(name).is_some()
        };
        retain(&mut self.headers, |name| !is_credential(name));
        self.query.retain(|name, _| guest_query_error(name).is_none() && !auth.fills_query(reserved::base_name(name)));
    }
}

impl Connector {
    /// Removes an `Accept` that has a word of `wider_accept`, so that the tool's own is sent.
    pub fn drop_wider_accept(&self, request: &mut Request) {
        let is_wider = |word: &[u8]| self.wider_accept.iter().any(|wider| word.eq_ignore_ascii_case(wider.as_bytes()));
        let ends_word = |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'-';
        if request.headers.get_all(ACCEPT).iter().any(|value| value.as_bytes().split(ends_word).any(is_wider)) {
            request.headers.remove(ACCEPT);
        }
    }
}

impl Tool {
    /// Whether the header is one of the tool's constants or arguments, or says how to read the body.
    pub fn declares_header(&self, name: &HeaderName) -> bool {
        [CONTENT_TYPE, CONTENT_ENCODING].contains(name)
            || self.headers.contains_key(name)
            || self.params.values().any(|param| param.format.header.as_ref() == Some(name))
    }

    /// How to compile the request that [`Self::forward`] takes beside this one.
    pub fn guest_body(&self, request: &Request, is_limited: bool) -> GuestBody {
        GuestBody { keeps_json: !self.takes_any_encoding(), part_types: self.part_types(request, is_limited) }
    }

    /// Prepares the guest's `request` for sending. `compiled` is compiled from the same arguments, and supplies the
    /// declared headers. Under a `where` (`is_limited`), undeclared headers are dropped: they could bypass the limit.
    pub fn forward(&self, mut request: Request, compiled: Request, is_limited: bool) -> Result<Request, String> {
        if self.takes_any_encoding() {
            return Ok(compiled);
        }
        let body = self.body.as_ref().filter(|_| !matches!(self.dialect, Dialect::Git(_))).map(|body| body.kind);
        if body.is_none() {
            request.reject_get_body()?;
        }
        let is_parsed = matches!(body, Some(BodyType::Json | BodyType::Form | BodyType::Multipart));
        if body.is_some() && !is_parsed {
            request.refuse_method_field()?;
        }
        let is_open = self.url_argument().is_some();
        retain(&mut request.headers, |name| match name.as_str() {
            // Ranges and compression could each hide a secret from the scrubber.
            "sec-websocket-extensions" | "accept-encoding" => false,
            name if reserved::is_range(name) => false,
            name => !is_limited || is_open || is_transport_header(name),
        });
        for (name, declared) in &compiled.headers {
            let given = request.headers.get(name);
            let keeps_own = match *name {
                ACCEPT => given.is_some_and(|given| given != "*/*"),
                // The upstream must parse the body in the same way as the gateway did.
                CONTENT_TYPE => {
                    !is_parsed
                        || body == Some(BodyType::Json)
                            && request.headers.get_all(name).iter().count() == 1
                            && is_json(request.header("content-type"))
                }
                _ => false,
            };
            if !keeps_own {
                request.headers.insert(name, declared.clone());
            }
        }
        // Multipart parsers differ too much to trust the guest's encoding, so send the re-encoded body.
        if body == Some(BodyType::Multipart) {
            request.body = compiled.body;
        }
        if body == Some(BodyType::Form) && request.body.contains(&b';') {
            request.body = String::from_utf8_lossy(&request.body).replace(';', "%3B").into();
        }
        // Some servers cut a segment off at `;`, and would read less of a value than was checked.
        if !is_open && request.path.contains(';') && !compiled.path.contains(';') {
            request.path = request.path.replace(';', "%3B");
        }
        if !is_open && request.query.as_str().contains(';') {
            request.query = QueryString::encoded(&request.query.as_str().replace(';', "%3B"));
        }
        Ok(request)
    }
}

fn is_json(content_type: &str) -> bool {
    let content_type = content_type.to_ascii_lowercase().replace(' ', "");
    let media_type = content_type.strip_suffix(";charset=utf-8").unwrap_or(&content_type);
    !media_type.contains([';', ',']) && (media_type == "application/json" || media_type.ends_with("+json"))
}

/// Headers that affect only how a request or its response is encoded or delivered, and never which resource it acts on.
fn is_transport_header(name: &str) -> bool {
    const NAMES: [&str; 17] = [
        "accept",
        "accept-language",
        "cache-control",
        "connection",
        "content-encoding",
        "content-md5",
        "content-type",
        "git-protocol",
        "idempotency-key",
        "pragma",
        "prefer",
        "te",
        "upgrade",
        "user-agent",
        "x-amz-decoded-content-length",
        "x-amz-sdk-checksum-algorithm",
        "x-amz-trailer",
    ];
    NAMES.contains(&name) || ["if-", "sec-websocket-", "x-amz-checksum-"].iter().any(|start| name.starts_with(start))
}

fn retain(headers: &mut HeaderMap, keep: impl Fn(&HeaderName) -> bool) {
    for name in headers.keys().filter(|name| !keep(name)).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
