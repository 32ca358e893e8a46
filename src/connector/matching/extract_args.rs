//! Extracts a tool's arguments from a guest's raw request.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use futures_util::FutureExt;
use http::header::{ACCEPT, CONTENT_ENCODING};
use serde_json::{Map, Value};

use super::parse_params::{Schema, TWICE, decode, pairs};
use super::path_pattern::Filled;
use crate::connector::declaration::{BodyDetail, BodyType, Encoding, GitService, Place};
use crate::connector::{Dialect, Push, Request, Tool};
use crate::model::json::{parse_strict, scalar_text};
use crate::model::text::quote;

type Object = Map<String, Value>;

/// Why a request is not a call of this tool.
pub(super) enum Misfit {
    /// The request lacks the tool's constant of this name, or gives it another value.
    Constant(String),
    Fault(String),
}

impl<Text: Into<String>> From<Text> for Misfit {
    fn from(fault: Text) -> Self {
        Self::Fault(fault.into())
    }
}

impl Tool {
    pub(super) fn read_back(&self, request: &Request, path: &Filled<'_>) -> Result<Object, Misfit> {
        let mut args = Object::new();
        for (argument, param) in &self.params {
            let text = match (param.place, &param.shape.header) {
                (Place::Path, _) => {
                    let texts = path.iter().filter(|(slot, _)| *slot == param.name).map(|(_, text)| decode(text));
                    the_one(argument, texts)?
                }
                (Place::Header, Some(name)) => {
                    let values = request.headers.get_all(name).into_iter();
                    let texts = values.map(|value| str::from_utf8(value.as_bytes()).map_err(|error| error.to_string()));
                    the_one(argument, texts)?.map(Cow::from)
                }
                (Place::Url, _) => Some(request.url().into()),
                _ => None,
            };
            if let Some(text) = text {
                args.insert(argument.clone(), self.read_text(argument, param, &text)?);
            }
        }
        match self.dialect {
            Dialect::Git(GitService::Push) if request.method == http::Method::POST => {
                refuse_encoding(request)?;
                let push = Push::parse(&request.body)?;
                if !push.updates.is_empty() {
                    push.add_to(&mut args);
                } else if request.rest.is_some() {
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
            return Err(Misfit::Constant(name.to_string()));
        }
        if self.target.is_some() && !(request.query.as_str().is_empty() && self.query.as_str().is_empty()) {
            self.read_pairs(Place::Query, pairs(request.query.as_str())?, pairs(self.query.as_str())?, &mut args)?;
        }
        self.read_body(request, &mut args)?;
        Ok(args)
    }

    fn read_pairs(
        &self,
        place: Place,
        mut given: Vec<(String, String)>,
        constants: Vec<(String, String)>,
        args: &mut Object,
    ) -> Result<(), Misfit> {
        for constant in &constants {
            let at = given.iter().position(|pair| pair == constant);
            given.remove(at.ok_or_else(|| Misfit::Constant(constant.0.clone()))?);
        }
        Ok(given.iter().try_for_each(|(name, text)| self.read_pair(place, (name, text), args))?)
    }

    /// The argument that is the whole body, if the body is forwarded unparsed and the schema does not constrain it.
    pub(super) fn opaque_argument(&self) -> Option<&str> {
        let from =
            self.body.as_ref().filter(|body| matches!(body.kind, BodyType::Raw | BodyType::Auto))?.from.as_ref()?;
        let notes = ["type", "description", "title", "examples", "example", "format", "contentEncoding"];
        let schema = self.input.property(from)?.as_object()?;
        schema.keys().all(|key| notes.contains(&key.as_str())).then_some(from)
    }

    pub fn takes_form(&self) -> bool {
        self.body.as_ref().is_some_and(|body| matches!(body.kind, BodyType::Form | BodyType::Multipart))
    }

    fn read_body(&self, request: &Request, args: &mut Object) -> Result<(), Misfit> {
        let bytes = &request.body;
        let Some(declared) = &self.body else {
            let is_nothing = request.rest.is_none() && matches!(bytes.trim_ascii(), b"" | b"{}");
            return if is_nothing { Ok(()) } else { Err("this tool takes no body".into()) };
        };
        if let (Some(from), true) =
            (self.opaque_argument(), request.rest.is_some() || request.headers.contains_key(CONTENT_ENCODING))
        {
            args.insert(from.into(), "".into());
            return Ok(());
        }
        refuse_encoding(request)?;
        let text = || str::from_utf8(bytes).map_err(|_| "the body is not UTF-8");
        let json = || parse_strict(bytes).map_err(|error| format!("the body is not acceptable JSON: {error}"));
        let constants = || {
            let texts =
                declared.fields.iter().map(|(name, value)| (name.clone(), scalar_text(value).unwrap_or_default()));
            texts.map(|(name, text)| (name, text.into())).collect()
        };
        let (from, whole) = match (&declared.from, declared.kind) {
            (Some(from), BodyType::Raw) => (from, spelled(bytes, declared.encoding).into()),
            (Some(_), _) if bytes.is_empty() => return Ok(()),
            (Some(from), BodyType::Auto) => (from, spelled(bytes, None).into()),
            (Some(from), BodyType::Json) => (from, json()?),
            (Some(from), kind) => {
                let mut whole = Value::from(Object::new());
                let given = if kind == BodyType::Form { pairs(text()?)? } else { self.parts(request, args)? };
                for (name, text) in given {
                    Schema::of(self, from).add(&mut whole, &[&name], &text)?;
                }
                (from, whole)
            }
            (None, BodyType::Form) => return self.read_pairs(Place::Body, pairs(text()?)?, constants(), args),
            (None, BodyType::Multipart) => {
                return self.read_pairs(Place::Body, self.parts(request, args)?, constants(), args);
            }
            (None, _) if bytes.is_empty() => return self.read_fields(declared, Object::new(), args),
            (None, _) => match json()? {
                Value::Object(fields) => return self.read_fields(declared, fields, args),
                _ => return Err("the body is not a JSON object".into()),
            },
        };
        args.insert(from.clone(), whole);
        Ok(())
    }

    fn read_fields(&self, declared: &BodyDetail, mut fields: Object, args: &mut Object) -> Result<(), Misfit> {
        take_constants(&declared.fields, &mut fields)?;
        for (argument, param) in self.params.iter().filter(|(_, param)| param.place == Place::Body) {
            args.extend(take(&mut fields, &param.nesting).map(|value| (argument.clone(), value)));
        }
        for (name, value) in fields {
            self.check_extra(Place::Body, &name)?;
            args.insert(name, value);
        }
        Ok(())
    }

    /// The parts of a multipart body, as text. File names go straight to their arguments.
    fn parts(&self, request: &Request, args: &mut Object) -> Result<Vec<(String, String)>, String> {
        const MAX_PARTS: usize = 1000;
        let read = async {
            let body = futures_util::stream::iter([Ok::<_, multer::Error>(request.body.clone())]);
            let mut parts = multer::Multipart::new(body, multer::parse_boundary(request.header("content-type")).ok()?);
            let mut found = Vec::new();
            while let Some(part) = parts.next_field().await.ok().filter(|_| found.len() <= MAX_PARTS)? {
                let name = part.name()?.to_string();
                let shape = self.params.values().find(|param| param.name == name).map(|param| &param.shape);
                let named_by = shape.and_then(|shape| shape.filename.as_ref()?.slots().next());
                if let Some((argument, file)) = named_by.zip(part.file_name()) {
                    args.entry(argument).or_insert(file.into());
                }
                let (bytes, encoding) = (part.bytes().await.ok()?, shape.and_then(|shape| shape.encoding));
                // The parts are re-encoded before sending, so a lossy UTF-8 conversion would corrupt binary data.
                (encoding.is_some() || str::from_utf8(&bytes).is_ok()).then_some(())?;
                found.push((name, spelled(&bytes, encoding)));
            }
            Some(found)
        };
        read.now_or_never().flatten().ok_or_else(|| "the body is not a multipart form that this tool takes".into())
    }
}

/// The one value among `texts`. It may be repeated, but different values are an error.
fn the_one<Text: PartialEq>(
    argument: &str,
    mut texts: impl Iterator<Item = Result<Text, String>>,
) -> Result<Option<Text>, String> {
    texts.try_fold(None, |earlier, text| match (earlier, text?) {
        (Some(earlier), text) if earlier != text => Err(format!("{}: {TWICE}", quote(argument))),
        (_, text) => Ok(Some(text)),
    })
}

fn refuse_encoding(request: &Request) -> Result<(), &'static str> {
    if request.headers.contains_key(CONTENT_ENCODING) { Err("a compressed body cannot be checked") } else { Ok(()) }
}

fn spelled(bytes: &[u8], encoding: Option<Encoding>) -> String {
    encoding.map_or_else(|| String::from_utf8_lossy(bytes).into(), |Encoding::Base64| BASE64.encode(bytes))
}

/// Removes a nested value, and any enclosing objects that this leaves empty.
fn take(fields: &mut Object, nesting: &[String]) -> Option<Value> {
    let (first, deeper) = nesting.split_first()?;
    if deeper.is_empty() {
        return fields.swap_remove(first);
    }
    let inner = fields.get_mut(first)?.as_object_mut()?;
    let value = take(inner, deeper);
    if inner.is_empty() {
        fields.swap_remove(first);
    }
    value
}

fn take_constants(constants: &Object, fields: &mut Object) -> Result<(), Misfit> {
    for (name, constant) in constants {
        match (constant, fields.swap_remove(name)) {
            (Value::Object(constants), Some(Value::Object(mut inner))) => {
                take_constants(constants, &mut inner)?;
                fields.extend((!inner.is_empty()).then(|| (name.clone(), inner.into())));
            }
            (_, Some(given)) if given == *constant => {}
            _ => return Err(Misfit::Constant(name.clone())),
        }
    }
    Ok(())
}
