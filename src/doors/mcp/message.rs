//! JSON-RPC messages, for both the handshake and the stateless versions of MCP.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::model::refusal::Refusal;
use crate::model::text::{quote, shorten};

pub(super) const STATELESS_VERSIONS: [&str; 1] = ["2026-07-28"];
/// Newest first.
const HANDSHAKE_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
/// The only version with batches. It is also the default when the version header is missing.
const BATCH_VERSION: &str = "2025-03-26";
const MAX_BATCH_MESSAGES: usize = 16;

const VERSION_HEADER: &str = "mcp-protocol-version";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum VersionFamily {
    /// A client begins with `initialize`.
    Handshake,
    /// Each request names its version.
    Stateless,
}

/// The body of a `POST`. `None` stands for a message that needs no response.
pub(super) enum PostBody {
    One(Result<Option<RpcRequest>, RpcError>),
    Batch(Vec<Result<Option<RpcRequest>, RpcError>>),
}

pub(super) struct RpcRequest {
    pub id: Value,
    pub family: VersionFamily,
    pub method: String,
    /// An object, or null.
    pub params: Value,
}

/// A protocol error. The client handles it, and the model never sees it.
pub(super) struct RpcError {
    id: Value,
    code: i32,
    pub status: StatusCode,
    pub message: String,
    /// The requested version, if the error is that it is unsupported.
    requested_version: Option<Box<str>>,
}

impl PostBody {
    pub fn parse(parsed: serde_json::Result<Value>, headers: &HeaderMap) -> Self {
        let rpc_error = |code, message| Self::One(Err(RpcError::new(&Value::Null, code, message)));
        match parsed {
            Err(error) => rpc_error(PARSE_ERROR, format!("the request is not acceptable JSON: {error}")),
            Ok(Value::Array(messages)) => {
                let has_batches = headers.get(VERSION_HEADER).is_none_or(|version| version == BATCH_VERSION);
                if !has_batches || !(1..=MAX_BATCH_MESSAGES).contains(&messages.len()) {
                    let rule = format!("a batch needs version {BATCH_VERSION}, and 1 to {MAX_BATCH_MESSAGES} messages");
                    return rpc_error(INVALID_REQUEST, rule);
                }
                Self::Batch(messages.into_iter().map(|message| RpcRequest::parse(message, headers)).collect())
            }
            Ok(message) => Self::One(RpcRequest::parse(message, headers)),
        }
    }
}

impl RpcRequest {
    fn parse(mut message: Value, headers: &HeaderMap) -> Result<Option<Self>, RpcError> {
        let invalid = || RpcError::new(&Value::Null, INVALID_REQUEST, "this is not a JSON-RPC 2.0 message".into());
        let is_response = message.get("result").or(message.get("error")).is_some();
        let (id, method) = match (message.get("id"), &message["method"]) {
            _ if message["jsonrpc"] != "2.0" => return Err(invalid()),
            (Some(id @ (Value::String(_) | Value::Number(_))), Value::String(method)) => (id.clone(), method.clone()),
            (None, Value::String(_)) => return Ok(None),
            (_, Value::Null) if is_response => return Ok(None),
            _ => return Err(invalid()),
        };
        let params = message["params"].take();
        if !params.is_object() && !params.is_null() {
            return Err(RpcError::new(&id, INVALID_PARAMS, "`params` is not an object".into()));
        }
        let mut request = Self { id, family: VersionFamily::Handshake, method, params };
        request.family = request.version_family(headers)?;
        if request.method == "tools/call" && !request.params["name"].is_string() {
            return Err(RpcError::new(&request.id, INVALID_PARAMS, "`tools/call` needs `name`, as a string".into()));
        }
        Ok(Some(request))
    }

    /// Only the body determines what is done. Headers that mirror it must agree, since an intermediary may trust them.
    fn version_family(&self, headers: &HeaderMap) -> Result<VersionFamily, RpcError> {
        let (meta, version) = (&self.params["_meta"], decoded_header(headers, VERSION_HEADER));
        let is_among = |known: &[&str]| version.as_deref().is_some_and(|version| known.contains(&version));
        let unsupported = || RpcError {
            requested_version: version.as_deref().map(|version| shorten(version, 100).into()),
            ..RpcError::new(&self.id, UNSUPPORTED_VERSION, "this version of the protocol is not supported".into())
        };
        if meta.get(VERSION_KEY).is_none() && !is_among(&STATELESS_VERSIONS) {
            let is_known = version.is_none() || is_among(&HANDSHAKE_VERSIONS) || self.method == "initialize";
            return if is_known { Ok(VersionFamily::Handshake) } else { Err(unsupported()) };
        }
        if let Some(key) = [VERSION_KEY, CAPABILITIES_KEY].into_iter().find(|key| meta[key].is_null()) {
            return Err(RpcError::new(&self.id, INVALID_PARAMS, format!("`params._meta` needs `{key}`")));
        }
        let name = self.params["name"].as_str().filter(|_| self.method == "tools/call");
        let mirrors = [(VERSION_HEADER, meta[VERSION_KEY].as_str()), ("mcp-method", Some(self.method.as_str()))];
        for (header, value) in mirrors.into_iter().chain(name.map(|name| ("mcp-name", Some(name)))) {
            if value.is_none() || decoded_header(headers, header).as_deref() != value {
                let message = format!("the header `{header}` is missing, repeated or does not match the body");
                return Err(RpcError::new(&self.id, HEADER_MISMATCH, message));
            }
        }
        if is_among(&STATELESS_VERSIONS) { Ok(VersionFamily::Stateless) } else { Err(unsupported()) }
    }

    pub fn unknown_method(&self) -> RpcError {
        // In the handshake versions, a 404 would tell the client that its session is lost.
        let status = if self.family == VersionFamily::Stateless { StatusCode::NOT_FOUND } else { StatusCode::OK };
        RpcError {
            status,
            ..RpcError::new(&self.id, METHOD_NOT_FOUND, format!("there is no method {}", quote(&self.method)))
        }
    }

    pub fn into_response(self, mut result: Value) -> Value {
        if self.family == VersionFamily::Stateless {
            result["resultType"] = "complete".into();
            result["_meta"][SERVER_INFO_KEY] = server_info();
            if self.method != "tools/call" {
                // Grants can change at any time, and differ from token to token.
                (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
            }
        }
        [("jsonrpc", "2.0".into()), ("id", self.id), ("result", result)].into_iter().collect()
    }
}

impl RpcError {
    fn new(id: &Value, code: i32, message: String) -> Self {
        Self { id: id.clone(), code, status: StatusCode::BAD_REQUEST, message, requested_version: None }
    }

    pub fn internal(id: &Value, refusal: &Refusal) -> Self {
        Self::new(id, INTERNAL_ERROR, format!("{}\nhint: {}", refusal.message, refusal.hint))
    }

    pub fn into_response(self) -> Value {
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(requested) = self.requested_version {
            let supported = [&STATELESS_VERSIONS[..], &HANDSHAKE_VERSIONS].concat();
            error["data"] = json!({"supported": supported, "requested": requested});
        }
        json!({"jsonrpc": "2.0", "id": self.id, "error": error})
    }
}

/// The version that `initialize` returns.
pub(super) fn negotiate_version(wanted: &Value) -> &'static str {
    HANDSHAKE_VERSIONS.into_iter().find(|version| wanted == version).unwrap_or(HANDSHAKE_VERSIONS[0])
}

pub(super) fn server_info() -> Value {
    json!({"name": "keyhatch", "version": env!("CARGO_PKG_VERSION")})
}

/// The decoded value of a header. `None` if it is missing, repeated or invalid.
fn decoded_header(headers: &HeaderMap, name: &str) -> Option<String> {
    let mut values = headers.get_all(name).iter();
    let text = values.next().filter(|_| values.next().is_none())?.to_str().ok()?;
    match text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64.decode(encoded).ok()?).ok(),
        None => Some(text.into()),
    }
}
