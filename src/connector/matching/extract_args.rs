//! Extracts a tool's arguments from a guest's raw request.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::{ACCEPT, CONTENT_ENCODING};
use serde_json::{Map, Value};

use super::parse_params::{DUPLICATE_ERROR, Subschema, decode, parse_pairs};
use super::path_pattern::PathCaptures;
use crate::connector::declaration::{BodyDetail, BodyType, Encoding, GitService, Place};
use crate::connector::{Dialect, PushCommands, Tool};
use crate::model::json::{parse_strict, scalar_text};
use crate::model::request::Request;
use crate::model::text::quote;

type JsonObject = Map<String, Value>;

/// Why a request is not a call of this tool.
pub(super) enum MatchError {
    /// The request lacks the tool's constant of this name, or gives it another value.
    ConstantMismatch(String),
    Invalid(String),
}

impl<Text: Into<String>> From<Text> for MatchError {
    fn from(error: Text) -> Self {
        Self::Invalid(error.into())
    }
}

impl Tool {
    pub(super) fn extract_args(&self, request: &Request, path: &PathCaptures<'_>) -> Result<JsonObject, MatchError> {
        let mut args = JsonObject::new();
        for (argument, param) in &self.params {
            let text = match (param.place, &param.format.header) {
                (Place::Path, _) => {
                    let texts = path.iter().filter(|(slot, _)| *slot == param.name).map(|(_, text)| decode(text));
                    single_value(argument, texts)?
                }
                (Place::Header, Some(name)) => {
                    let values = request.headers.get_all(name).into_iter();
                    let texts = values.map(|value| str::from_utf8(value.as_bytes()).map_err(|error| error.to_string()));
                    single_value(argument, texts)?.map(Cow::from)
                }
                (Place::Url, _) => Some(request.url().into()),
                _ => None,
            };
            if let Some(text) = text {
                args.insert(argument.clone(), self.read_text(argument, param, &text)?);
            }
        }
        if let Some(settings) = &self.any_encoding {
            return self.read_any_encoding(settings, request, &mut args).map(|()| args);
        }
        match self.dialect {
            Dialect::Git(GitService::Push) if request.method == http::Method::POST => {
                refuse_content_encoding(request)?;
                let push = PushCommands::parse(&request.body)?;
                if !push.updates.is_empty() {
                    push.add_to_args(&mut args);
                } else if request.body_stream.is_some() {
                    return Err("a push that names no ref cannot carry more data".into());
                }
                return Ok(args);
            }
            Dialect::Git(_) => return Ok(args),
            _ => {}
        }
        let differs = |name: &&http::HeaderName| {
            *name != ACCEPT && request.headers.get_all(*name).iter().any(|value| self.headers.get(*name) != Some(value))
        };
        if let Some(name) = self.own_headers.iter().find(differs) {
            return Err(MatchError::ConstantMismatch(name.to_string()));
        }
        if self.url_template.is_some() && !(request.query.as_str().is_empty() && self.query.as_str().is_empty()) {
            self.read_pairs(
                Place::Query,
                parse_pairs(request.query.as_str())?,
                parse_pairs(self.query.as_str())?,
                &mut args,
            )?;
        }
        self.read_body(request, &mut args)?;
        Ok(args)
    }

    fn read_pairs(
        &self,
        place: Place,
        mut given: Vec<(String, String)>,
        constants: Vec<(String, String)>,
        args: &mut JsonObject,
    ) -> Result<(), MatchError> {
        for constant in &constants {
            let at = given.iter().position(|pair| pair == constant);
            given.remove(at.ok_or_else(|| MatchError::ConstantMismatch(constant.0.clone()))?);
        }
        Ok(given.iter().try_for_each(|(name, text)| self.read_pair(place, (name, text), args))?)
    }

    /// The argument that is the whole body, if the body is forwarded unparsed and the schema does not constrain it.
    pub(in crate::connector) fn opaque_argument(&self) -> Option<&str> {
        let from =
            self.body.as_ref().filter(|body| matches!(body.kind, BodyType::Raw | BodyType::Auto))?.from.as_ref()?;
        let notes = ["type", "description", "title", "examples", "example", "format", "contentEncoding"];
        let schema = self.input.property(from)?.as_object()?;
        schema.keys().all(|key| notes.contains(&key.as_str())).then_some(from)
    }

    pub fn parses_body(&self) -> bool {
        let takes_json = self.body.as_ref().is_some_and(|body| body.kind == BodyType::Json);
        !matches!(self.dialect, Dialect::Git(_)) && (takes_json || self.takes_form())
    }

    pub fn takes_form(&self) -> bool {
        self.takes_any_encoding()
            || self.body.as_ref().is_some_and(|body| matches!(body.kind, BodyType::Form | BodyType::Multipart))
    }

    fn read_body(&self, request: &Request, args: &mut JsonObject) -> Result<(), MatchError> {
        let bytes = &request.body;
        let Some(declared) = &self.body else {
            let is_nothing = request.body_stream.is_none() && matches!(bytes.trim_ascii(), b"" | b"{}");
            return if is_nothing { Ok(()) } else { Err("this tool takes no body".into()) };
        };
        if let (Some(from), true) =
            (self.opaque_argument(), request.body_stream.is_some() || request.headers.contains_key(CONTENT_ENCODING))
        {
            args.insert(from.into(), "".into());
            return Ok(());
        }
        refuse_content_encoding(request)?;
        let text = || str::from_utf8(bytes).map_err(|_| "the body is not UTF-8");
        let json = || parse_strict(bytes).map_err(|error| format!("the body is not acceptable JSON: {error}"));
        let constants = || {
            let texts =
                declared.fields.iter().map(|(name, value)| (name.clone(), scalar_text(value).unwrap_or_default()));
            texts.map(|(name, text)| (name, text.into())).collect()
        };
        let (from, whole) = match (&declared.from, declared.kind) {
            (Some(from), BodyType::Raw) => (from, bytes_to_text(bytes, declared.encoding).into()),
            (Some(_), _) if bytes.is_empty() => return Ok(()),
            (Some(from), BodyType::Auto) => (from, bytes_to_text(bytes, None).into()),
            (Some(from), BodyType::Json) => (from, json()?),
            (Some(from), kind) => {
                let mut whole = Value::from(JsonObject::new());
                let given =
                    if kind == BodyType::Form { parse_pairs(text()?)? } else { self.read_multipart(request, args)? };
                for (name, text) in given {
                    Subschema::for_argument(self, from).add(&mut whole, &[&name], &text)?;
                }
                (from, whole)
            }
            (None, BodyType::Form) => return self.read_pairs(Place::Body, parse_pairs(text()?)?, constants(), args),
            (None, BodyType::Multipart) => {
                return self.read_pairs(Place::Body, self.read_multipart(request, args)?, constants(), args);
            }
            (None, BodyType::Json | BodyType::Raw | BodyType::Auto) if bytes.is_empty() => {
                return self.read_fields(declared, JsonObject::new(), args);
            }
            (None, BodyType::Json | BodyType::Raw | BodyType::Auto) => match json()? {
                Value::Object(fields) => return self.read_fields(declared, fields, args),
                _ => return Err("the body is not a JSON object".into()),
            },
        };
        args.insert(from.clone(), whole);
        Ok(())
    }

    fn read_fields(
        &self,
        declared: &BodyDetail,
        mut fields: JsonObject,
        args: &mut JsonObject,
    ) -> Result<(), MatchError> {
        take_constants(&declared.fields, &mut fields)?;
        for (argument, param) in self.params.iter().filter(|(_, param)| param.place == Place::Body) {
            args.extend(take_nested(&mut fields, &param.json_path).map(|value| (argument.clone(), value)));
        }
        for (name, value) in fields {
            self.check_undeclared(Place::Body, &name)?;
            args.insert(name, value);
        }
        Ok(())
    }
}

/// The one value among `texts`. It may be repeated, but different values are an error.
fn single_value<Text: PartialEq>(
    argument: &str,
    mut texts: impl Iterator<Item = Result<Text, String>>,
) -> Result<Option<Text>, String> {
    texts.try_fold(None, |earlier, text| match (earlier, text?) {
        (Some(earlier), text) if earlier != text => Err(format!("{}: {DUPLICATE_ERROR}", quote(argument))),
        (_, text) => Ok(Some(text)),
    })
}

fn refuse_content_encoding(request: &Request) -> Result<(), &'static str> {
    if request.headers.contains_key(CONTENT_ENCODING) { Err("a compressed body cannot be checked") } else { Ok(()) }
}

pub(super) fn bytes_to_text(bytes: &[u8], encoding: Option<Encoding>) -> String {
    encoding.map_or_else(|| String::from_utf8_lossy(bytes).into(), |Encoding::Base64| BASE64.encode(bytes))
}

/// Removes a nested value, and any enclosing objects that this leaves empty.
fn take_nested(fields: &mut JsonObject, nesting: &[String]) -> Option<Value> {
    let (first, deeper) = nesting.split_first()?;
    if deeper.is_empty() {
        return fields.swap_remove(first);
    }
    let inner = fields.get_mut(first)?.as_object_mut()?;
    let value = take_nested(inner, deeper);
    if inner.is_empty() {
        fields.swap_remove(first);
    }
    value
}

fn take_constants(constants: &JsonObject, fields: &mut JsonObject) -> Result<(), MatchError> {
    for (name, constant) in constants {
        match (constant, fields.swap_remove(name)) {
            (Value::Object(constants), Some(Value::Object(mut inner))) => {
                take_constants(constants, &mut inner)?;
                fields.extend((!inner.is_empty()).then(|| (name.clone(), inner.into())));
            }
            (_, Some(given)) if given == *constant => {}
            _ => return Err(MatchError::ConstantMismatch(name.clone())),
        }
    }
    Ok(())
}
