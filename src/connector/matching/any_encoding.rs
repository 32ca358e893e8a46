//! Reads a request to an API that takes its arguments in the query, a form or a JSON body alike.
//!
//! Such a request is never forwarded. The tool's own is compiled from its arguments, so the API has no second reading.

use http::Method;
use http::header::CONTENT_ENCODING;
use serde_json::{Map, Value};

use super::extract_args::MatchError;
use super::parse_params::{DUPLICATE_ERROR, Subschema, parse_pairs};
use crate::connector::Tool;
use crate::connector::declaration::{AnyEncoding, Place};
use crate::model::json::{parse_strict, scalar_text};
use crate::model::request::Request;
use crate::model::text::quote;

impl Tool {
    /// Whether a guest's own request is replaced by the one that is compiled from its arguments.
    pub fn takes_any_encoding(&self) -> bool {
        self.any_encoding.is_some()
    }

    pub(super) fn read_any_encoding(
        &self,
        settings: &AnyEncoding,
        request: &Request,
        args: &mut Map<String, Value>,
    ) -> Result<(), MatchError> {
        let mut constants = text_fields(self.query.as_str())?;
        constants.extend(self.body.iter().flat_map(|body| body.fields.clone()));
        for (name, value) in text_fields(request.query.as_str())?.into_iter().chain(body_fields(request)?) {
            if value.is_null() || settings.drop.contains(&name) {
                continue;
            }
            if let Some((_, constant)) = constants.iter().find(|(own, _)| *own == name) {
                let value = if constant.is_boolean() { to_boolean(value) } else { value };
                if value != *constant && scalar_text(&value).is_none_or(|text| Some(text) != scalar_text(constant)) {
                    return Err(MatchError::ConstantMismatch(name));
                }
                continue;
            }
            let mut params = self.params.iter().filter(|(_, param)| matches!(param.place, Place::Query | Place::Body));
            let Some((argument, param)) = params.find(|(_, param)| param.name == name) else {
                return Err(format!("{}: this tool takes no such name", quote(&name)).into());
            };
            let schema = Subschema::for_argument(self, argument);
            let is_json = !param.format.is_joined && (schema.accepts("array") || schema.accepts("object"));
            let value = match value {
                value if schema.accepts("string") => value,
                value if schema.accepts("boolean") => to_boolean(value),
                Value::String(text) if is_json => parse_strict(text.as_bytes()).unwrap_or(Value::String(text)),
                Value::String(text) => self.read_text(argument, param, &text)?,
                value => value,
            };
            if args.insert(argument.clone(), value).is_some() {
                return Err(format!("{}: {DUPLICATE_ERROR}", quote(&name)).into());
            }
        }
        Ok(())
    }
}

fn body_fields(request: &Request) -> Result<Vec<(String, Value)>, String> {
    let media_type = request.header("content-type").split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    match media_type.as_str() {
        _ if request.body.is_empty() => Ok(Vec::new()),
        _ if request.method != Method::POST => Err("only a POST can have a body".into()),
        _ if request.headers.contains_key(CONTENT_ENCODING) => Err("a compressed body cannot be checked".into()),
        "application/json" => match parse_strict(&request.body) {
            Ok(Value::Object(fields)) => Ok(fields.into_iter().collect()),
            _ => Err("the body is not an acceptable JSON object".into()),
        },
        "application/x-www-form-urlencoded" => {
            text_fields(str::from_utf8(&request.body).map_err(|_| "the body is not UTF-8")?)
        }
        _ => Err("expected a body of the type `application/json` or `application/x-www-form-urlencoded`".into()),
    }
}

fn text_fields(encoded: &str) -> Result<Vec<(String, Value)>, String> {
    Ok(parse_pairs(encoded)?.into_iter().map(|(name, text)| (name, text.into())).collect())
}

/// Any other value is left for the schema to refuse.
fn to_boolean(value: Value) -> Value {
    let flag = match scalar_text(&value).as_deref() {
        Some("true" | "1") => Some(true),
        Some("false" | "0") => Some(false),
        _ => None,
    };
    flag.map_or(value, Value::Bool)
}
