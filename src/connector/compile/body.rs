//! Encodes request bodies: JSON, form, multipart and raw.

use std::borrow::Cow;

use base64::Engine;
use http::HeaderValue;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::validate_args::name_fault;
use crate::connector::declaration::{BodyDetail, BodyType, Encoding, Style};
use crate::connector::param::{Param, Shape};
use crate::connector::query::bound_name;
use crate::connector::reserved::is_method_field;
use crate::connector::{Args, Query};
use crate::model::json::scalar_text;
use crate::model::text::hex;

const FORM: &str = "application/x-www-form-urlencoded";
/// A form or multipart body repeats a name for each value under it, which can multiply its size by hundreds.
const MAX_NAME_BYTES: usize = 8 << 20;
/// The estimated size of a multipart part's boundary and headers, without its names.
const PART_BYTES: usize = 128;

/// An argument that goes into the body. One that `input` does not name has no `param`.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub argument: &'a String,
    pub param: Option<&'a Param>,
    pub value: &'a Value,
}

/// Returns the content type and the bytes. `set_type` is the `Content-Type` that the request already has.
pub(super) fn encode(
    declared: &BodyDetail,
    fields: &[Field<'_>],
    args: &Args,
    set_type: Option<&HeaderValue>,
) -> Result<(HeaderValue, Vec<u8>), String> {
    let chosen_type = set_type.and_then(|value| value.to_str().ok()).or(declared.content_type.as_deref());
    let (default_type, bytes) = match declared.from.as_ref() {
        Some(from) => whole(declared, &args[from], args, chosen_type).map_err(|fault| name_fault(from, &fault))?,
        None if declared.kind == BodyType::Json => json(&nest(&declared.fields, fields))?,
        None => flat(declared.kind, fields_of(&declared.fields).chain(fields.iter().copied()), args)?,
    };
    let content_type = chosen_type.filter(|_| declared.kind != BodyType::Multipart).unwrap_or(&default_type);
    Ok((HeaderValue::try_from(content_type).map_err(|_| "the content type is malformed")?, bytes))
}

type Encoded = (Cow<'static, str>, Vec<u8>);

fn whole(declared: &BodyDetail, value: &Value, args: &Args, chosen_type: Option<&str>) -> Result<Encoded, String> {
    let is_form = chosen_type.is_some_and(|chosen| chosen.to_lowercase().contains(FORM));
    let overrides_method = match value {
        Value::Object(fields) => fields.keys().any(|name| is_method_field(name)),
        Value::String(text) if is_form => Query::encoded(text).names().any(|name| is_method_field(&name)),
        _ => false,
    };
    if overrides_method {
        return Err("a `_method` field would change the method".into());
    }
    match (declared.kind, value) {
        (BodyType::Raw, _) if declared.encoding.is_some() => {
            Ok(("application/octet-stream".into(), bytes_of(value, declared.encoding)?))
        }
        (BodyType::Raw, _) | (BodyType::Auto, Value::String(_)) => {
            Ok(("text/plain; charset=utf-8".into(), bytes_of(value, None)?))
        }
        (BodyType::Auto, Value::Object(fields)) if is_form => flat(BodyType::Form, fields_of(fields), args),
        (BodyType::Json | BodyType::Auto, _) => json(value),
        (kind, Value::Object(fields)) => flat(kind, fields_of(fields), args),
        _ => Err("expected an object".into()),
    }
}

fn json(value: &impl Serialize) -> Result<Encoded, String> {
    let mut bytes = serde_json::to_vec(value).map_err(|error| error.to_string())?;
    // A large body may be held for a long time, and memory accounting counts its length, not its capacity.
    if bytes.len() > 4096 {
        bytes.shrink_to_fit();
    }
    Ok(("application/json".into(), bytes))
}

/// A JSON body that borrows its values, since a copy can take forty times the memory of their text.
#[derive(Serialize)]
#[serde(untagged)]
enum Nested<'a> {
    Value(&'a Value),
    Object(IndexMap<&'a str, Nested<'a>>),
}

impl<'a> Nested<'a> {
    fn of(object: &'a Map<String, Value>) -> Self {
        Self::Object(object.iter().map(|(name, value)| (name.as_str(), Self::Value(value))).collect())
    }

    fn entry(&mut self, name: &'a str) -> Option<&mut Self> {
        if let Self::Value(Value::Object(constants)) = *self {
            *self = Self::of(constants);
        }
        let Self::Object(entries) = self else { return None };
        Some(entries.entry(name).or_insert_with(|| Self::Object(IndexMap::new())))
    }
}

fn nest<'a>(constants: &'a Map<String, Value>, fields: &[Field<'a>]) -> Nested<'a> {
    let mut body = Nested::of(constants);
    for field in fields {
        let nesting = field.param.map_or(std::slice::from_ref(field.argument), |param| &param.nesting);
        // A declaration with overlapping paths is refused, so every value along this path is an object.
        if let Some(place) = nesting.iter().try_fold(&mut body, |outer, name| outer.entry(name)) {
            *place = Nested::Value(field.value);
        }
    }
    body
}

fn flat<'a>(kind: BodyType, fields: impl Iterator<Item = Field<'a>>, args: &Args) -> Result<Encoded, String> {
    let plain = Shape::default();
    let (mut form, mut parts, mut names) = (Query::default(), Vec::new(), 0);
    for Field { argument, param, value } in fields {
        let (name, shape) = param.map_or((argument, &plain), |param| (&param.name, &param.shape));
        names += match kind {
            _ if shape.style == Style::Json || shape.compact && shape.style != Style::DeepObject => name.len(),
            BodyType::Multipart => {
                let filename =
                    shape.filename.as_ref().and_then(|template| template.fill(|slot| scalar_text(&args[slot])));
                value.as_array().map_or(1, Vec::len) * (PART_BYTES + name.len() + filename.map_or(0, |name| name.len()))
            }
            _ => name_bytes(name.len(), value),
        };
        if names > MAX_NAME_BYTES {
            let fault = format!("expected fewer values: their names would take more than {} MiB", MAX_NAME_BYTES >> 20);
            return Err(name_fault(argument, &fault));
        }
        let added = match kind {
            BodyType::Multipart => add_parts(&mut parts, name, shape, value, args),
            // Exploding an object here would let the guest name fields, so it is nested as most forms expect.
            _ if value.is_object() && !shape.compact => form.push_styled(name, value, Style::DeepObject, true),
            _ => form.push_styled(name, value, shape.style, !shape.compact),
        };
        added.map_err(|fault| name_fault(argument, &fault))?;
    }
    Ok(if kind == BodyType::Multipart { join_parts(&parts) } else { (FORM.into(), form.as_str().into()) })
}

/// The total length of the names, such as `a[b][0]`, that encoding `value` would produce.
fn name_bytes(name: usize, value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(|item| name_bytes(name + "[0]".len(), item)).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| name_bytes(name + key.len() + "[]".len(), field)).sum()
        }
        _ => name,
    }
}

fn add_parts(parts: &mut Vec<Vec<u8>>, name: &str, shape: &Shape, value: &Value, args: &Args) -> Result<(), String> {
    if shape.names_a_file {
        return Ok(());
    }
    bound_name(name)?;
    let value = &*if shape.compact { shape.joined(value)? } else { Cow::Borrowed(value) };
    let mut head = format!("Content-Disposition: form-data; name=\"{}\"", escape(name));
    if let Some(template) = &shape.filename {
        let filename = template.fill(|slot| scalar_text(&args[slot])).ok_or("expected its file name too")?;
        bound_name(&filename)?;
        head.push_str(&format!("; filename=\"{}\"", escape(&filename)));
    }
    for item in
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
    {
        let (default_type, bytes) = match item {
            Value::Object(_) | Value::Array(_) => (Some("application/json"), item.to_string().into_bytes()),
            _ => (shape.filename.is_some().then_some("application/octet-stream"), bytes_of(item, shape.encoding)?),
        };
        let content_type =
            shape.content_type.as_deref().or(default_type).map(|kind| format!("\r\nContent-Type: {kind}"));
        parts.push([head.as_bytes(), content_type.unwrap_or_default().as_bytes(), b"\r\n\r\n", &bytes].concat());
    }
    Ok(())
}

/// The boundary is a digest of the parts, so no part can contain it, and the same arguments give the same bytes.
fn join_parts(parts: &[Vec<u8>]) -> Encoded {
    let digest = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    let boundary = hex(&digest[..24]);
    let mut body = Vec::new();
    for part in parts {
        body.extend(format!("--{boundary}\r\n").bytes());
        body.extend(part);
        body.extend(b"\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    (format!("multipart/form-data; boundary={boundary}").into(), body)
}

/// Escapes a name for a part's header, as browsers do.
fn escape(name: &str) -> String {
    name.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A")
}

fn bytes_of(value: &Value, encoding: Option<Encoding>) -> Result<Vec<u8>, String> {
    let text = scalar_text(value).ok_or("expected a string")?;
    match encoding {
        None => Ok(text.into_owned().into_bytes()),
        Some(Encoding::Base64) => {
            // The `base64` command wraps its lines.
            let unwrapped: String = text.split_ascii_whitespace().collect();
            base64::engine::general_purpose::STANDARD.decode(unwrapped).map_err(|_| "expected base64".into())
        }
    }
}

fn fields_of(object: &Map<String, Value>) -> impl Iterator<Item = Field<'_>> {
    object.iter().map(|(argument, value)| Field { argument, param: None, value })
}
