//! Builds the `tools/call` request of a discovered tool, except for the parts that its session adds.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::{HeaderName, HeaderValue};
use serde_json::Value;

use crate::connector::ToolArgs;
use crate::model::json::scalar_text;
use crate::model::request::Request;

const MAX_HEADERS: usize = 32;
const MAX_HEADER_BYTES: usize = 8 * 1024;

#[derive(Debug)]
pub(in crate::connector) struct CallTemplate {
    /// Arguments marked `x-mcp-header`, by JSON Pointer. The server wants each repeated in a header.
    header_arguments: Vec<(String, HeaderName)>,
}

impl CallTemplate {
    pub(super) fn from_schema(schema: &Value) -> Result<Self, String> {
        let (mut header_arguments, mut objects) = (Vec::new(), vec![(String::new(), schema)]);
        while let Some((outer, object)) = objects.pop() {
            for (name, property) in object["properties"].as_object().into_iter().flatten() {
                let pointer = format!("{outer}/{}", name.replace('~', "~0").replace('/', "~1"));
                if let Some(suffix) = property.get("x-mcp-header") {
                    let suffix = suffix.as_str().filter(|suffix| !suffix.is_empty());
                    let header = suffix.and_then(|suffix| HeaderName::try_from(format!("mcp-param-{suffix}")).ok());
                    let fits = |header: &HeaderName| {
                        header_arguments.len() < MAX_HEADERS
                            && header_arguments.iter().all(|(_, taken)| taken != header)
                    };
                    let header =
                        header.filter(fits).ok_or("an `x-mcp-header` is malformed, repeated or over the limit")?;
                    header_arguments.push((pointer.clone(), header));
                }
                objects.push((pointer, property));
            }
        }
        Ok(Self { header_arguments })
    }

    pub fn build_request(&self, tool: &str, args: &ToolArgs, mut request: Request) -> Result<Request, Vec<String>> {
        for (pointer, header) in &self.header_arguments {
            let Some(text) = args.pointer(pointer).and_then(scalar_text) else { continue };
            let error = || vec![format!("arguments: `{header}` can hold at most {MAX_HEADER_BYTES} bytes")];
            request.headers.insert(header, header_value(&text).ok_or_else(error)?);
        }
        // Format the message by hand, since `json!` would copy the arguments.
        let name = Value::from(tool);
        let message =
            format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{{"name":{name},"arguments":{args}}}}}"#);
        Ok(Request { body: message.into(), ..request })
    }
}

fn header_value(text: &str) -> Option<HeaderValue> {
    let is_plain =
        text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && !text.starts_with("=?base64?");
    let text = if is_plain { text.into() } else { format!("=?base64?{}?=", BASE64.encode(text)) };
    HeaderValue::try_from(text).ok().filter(|value| value.len() <= MAX_HEADER_BYTES)
}
