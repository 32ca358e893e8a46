//! Encodes request bodies: JSON, form, multipart and raw.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use http::HeaderValue;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::validate_args::argument_error;
use crate::connector::declaration::{BodyDetail, BodyType, Encoding, Style};
use crate::connector::param::{Param, ParamFormat};
use crate::connector::query_style::check_name_length;
use crate::connector::reserved::is_method_field;
use crate::connector::{Template, ToolArgs};
use crate::model::json::scalar_text;
use crate::model::request::QueryString;
use crate::model::text::hex;

const FORM_CONTENT_TYPE: &str = "application/x-www-form-urlencoded";
/// A form or multipart body repeats a name for each value under it, which can multiply its size by hundreds.
const MAX_TOTAL_NAME_BYTES: usize = 8 << 20;
/// The estimated size of a multipart part's boundary and headers, without its names.
const PART_OVERHEAD_BYTES: usize = 128;

/// For each name in a multipart body, the media types that replace the usual ones of its parts, in order.
pub type PartTypes = BTreeMap<String, Vec<Option<String>>>;

/// What the guest's own request changes in a compiled body. The default is for a call by name.
#[derive(Default)]
pub struct GuestBody {
    /// Whether the guest's JSON is sent as it came. The compiled body is then left empty.
    pub keeps_json: bool,
    pub part_types: PartTypes,
}

/// An argument that goes into the body. One that `input` does not name has no `param`.
#[derive(Clone, Copy)]
pub(super) struct BodyField<'a> {
    pub argument: &'a String,
    pub param: Option<&'a Param>,
    pub value: &'a Value,
}

/// Returns the content type and the bytes. `set_type` is the `Content-Type` that the request already has.
pub(super) fn encode(
    declared: &BodyDetail,
    fields: &[BodyField<'_>],
    args: &ToolArgs,
    guest: &GuestBody,
    set_type: Option<&HeaderValue>,
) -> Result<(HeaderValue, Vec<u8>), String> {
    let chosen_type = set_type.and_then(|value| value.to_str().ok()).or(declared.content_type.as_deref());
    let (default_type, bytes) = match declared.from.as_ref() {
        Some(from) => encode_whole(declared, &args[from], args, guest, chosen_type)
            .map_err(|error| argument_error(from, &error))?,
        None if declared.kind == BodyType::Json => encode_json(&nest_fields(&declared.fields, fields), guest)?,
        None => {
            let fields = fields_of(&declared.fields).chain(fields.iter().copied());
            encode_form(declared.kind, fields, args, &guest.part_types)?
        }
    };
    let content_type = chosen_type.filter(|_| declared.kind != BodyType::Multipart).unwrap_or(&default_type);
    Ok((HeaderValue::try_from(content_type).map_err(|_| "the content type is malformed")?, bytes))
}

type EncodedBody = (Cow<'static, str>, Vec<u8>);

fn encode_whole(
    declared: &BodyDetail,
    value: &Value,
    args: &ToolArgs,
    guest: &GuestBody,
    chosen_type: Option<&str>,
) -> Result<EncodedBody, String> {
    let is_form = chosen_type.is_some_and(|chosen| chosen.to_lowercase().contains(FORM_CONTENT_TYPE));
    let overrides_method = match value {
        Value::Object(fields) => fields.keys().any(|name| is_method_field(name)),
        Value::String(text) if is_form => QueryString::encoded(text).names().any(|name| is_method_field(&name)),
        _ => false,
    };
    if overrides_method {
        return Err("a `_method` field would change the method".into());
    }
    match (declared.kind, value) {
        (BodyType::Raw, _) if declared.encoding.is_some() => {
            Ok(("application/octet-stream".into(), value_bytes(value, declared.encoding)?))
        }
        (BodyType::Raw, _) | (BodyType::Auto, Value::String(_)) => {
            Ok(("text/plain; charset=utf-8".into(), value_bytes(value, None)?))
        }
        (BodyType::Auto, Value::Object(fields)) if is_form => {
            encode_form(BodyType::Form, fields_of(fields), args, &guest.part_types)
        }
        (BodyType::Json | BodyType::Auto, _) => encode_json(value, guest),
        (kind, Value::Object(fields)) => encode_form(kind, fields_of(fields), args, &guest.part_types),
        _ => Err("expected an object".into()),
    }
}

fn encode_json(value: &impl Serialize, guest: &GuestBody) -> Result<EncodedBody, String> {
    let mut bytes =
        if guest.keeps_json { Vec::new() } else { serde_json::to_vec(value).map_err(|error| error.to_string())? };
    // A large body may be held for a long time, and memory accounting counts its length, not its capacity.
    if bytes.len() > 4096 {
        bytes.shrink_to_fit();
    }
    Ok(("application/json".into(), bytes))
}

/// A JSON body that borrows its values, since a copy can take forty times the memory of their text.
#[derive(Serialize)]
#[serde(untagged)]
enum JsonBody<'a> {
    Value(&'a Value),
    Object(IndexMap<&'a str, JsonBody<'a>>),
}

impl<'a> JsonBody<'a> {
    fn from_object(object: &'a Map<String, Value>) -> Self {
        Self::Object(object.iter().map(|(name, value)| (name.as_str(), Self::Value(value))).collect())
    }

    fn entry(&mut self, name: &'a str) -> Option<&mut Self> {
        if let Self::Value(Value::Object(constants)) = *self {
            *self = Self::from_object(constants);
        }
        let Self::Object(entries) = self else { return None };
        Some(entries.entry(name).or_insert_with(|| Self::Object(IndexMap::new())))
    }
}

fn nest_fields<'a>(constants: &'a Map<String, Value>, fields: &[BodyField<'a>]) -> JsonBody<'a> {
    let mut body = JsonBody::from_object(constants);
    for field in fields {
        let nesting = field.param.map_or(std::slice::from_ref(field.argument), |param| &param.json_path);
        // A declaration with overlapping paths is refused, so every value along this path is an object.
        if let Some(place) = nesting.iter().try_fold(&mut body, |outer, name| outer.entry(name)) {
            *place = JsonBody::Value(field.value);
        }
    }
    body
}

fn encode_form<'a>(
    kind: BodyType,
    fields: impl Iterator<Item = BodyField<'a>>,
    args: &ToolArgs,
    types: &PartTypes,
) -> Result<EncodedBody, String> {
    let plain = ParamFormat::default();
    let (mut form, mut parts, mut names) = (QueryString::default(), Vec::new(), 0);
    for BodyField { argument, param, value } in fields {
        let (name, shape) = param.map_or((argument, &plain), |param| (&param.name, &param.format));
        names += match kind {
            _ if shape.style == Style::Json || shape.is_joined && shape.style != Style::DeepObject => name.len(),
            BodyType::Multipart => {
                let count = value.as_array().map_or(1, Vec::len);
                let filename = |index| filename_of(shape.filename.as_ref()?, args, index, count);
                let mut sizes = (0..count)
                    .map(|index| PART_OVERHEAD_BYTES + name.len() + filename(index).map_or(0, |name| name.len()));
                // Stop early: each size costs a copy of a name that has not been checked yet.
                let within = |sum: usize, size: usize| Some(sum + size).filter(|sum| *sum <= MAX_TOTAL_NAME_BYTES);
                sizes.try_fold(0, within).unwrap_or(MAX_TOTAL_NAME_BYTES + 1)
            }
            _ => name_bytes(name.len(), value),
        };
        if names > MAX_TOTAL_NAME_BYTES {
            let error =
                format!("expected fewer values: their names would take more than {} MiB", MAX_TOTAL_NAME_BYTES >> 20);
            return Err(argument_error(argument, &error));
        }
        let added = match kind {
            BodyType::Multipart => add_parts(&mut parts, name, shape, value, args, types),
            // Exploding an object here would let the guest name fields, so it is nested as most forms expect.
            _ if value.is_object() && !shape.is_joined => form.push_styled(name, value, Style::DeepObject, true),
            _ => form.push_styled(name, value, shape.style, !shape.is_joined),
        };
        added.map_err(|error| argument_error(argument, &error))?;
    }
    Ok(if kind == BodyType::Multipart { join_parts(&parts) } else { (FORM_CONTENT_TYPE.into(), form.as_str().into()) })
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

fn add_parts(
    parts: &mut Vec<Vec<u8>>,
    name: &str,
    shape: &ParamFormat,
    value: &Value,
    args: &ToolArgs,
    types: &PartTypes,
) -> Result<(), String> {
    if shape.is_filename_only {
        return Ok(());
    }
    check_name_length(name)?;
    let value = &*if shape.is_joined { shape.joined(value)? } else { Cow::Borrowed(value) };
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    for (index, item) in items.iter().enumerate().filter(|(_, item)| !item.is_null()) {
        let mut head = format!("Content-Disposition: form-data; name=\"{}\"", escape(name));
        if let Some(template) = &shape.filename {
            let missing = if items.len() == 1 {
                "expected its file name too"
            } else {
                "expected one file name, or one for each file"
            };
            let filename = filename_of(template, args, index, items.len()).ok_or(missing)?;
            check_name_length(&filename)?;
            head.push_str(&format!("; filename=\"{}\"", escape(&filename)));
        }
        let (default_type, bytes) = match item {
            Value::Object(_) | Value::Array(_) => (Some("application/json"), item.to_string().into_bytes()),
            _ => (shape.filename.is_some().then_some("application/octet-stream"), value_bytes(item, shape.encoding)?),
        };
        let given = types.get(name).and_then(|types| types.get(index)?.as_deref());
        let content_type =
            given.or(shape.content_type.as_deref()).or(default_type).map(|kind| format!("\r\nContent-Type: {kind}"));
        parts.push([head.as_bytes(), content_type.unwrap_or_default().as_bytes(), b"\r\n\r\n", &bytes].concat());
    }
    Ok(())
}

/// The name of one of `count` files. An argument that is a list must have an item for each.
fn filename_of(template: &Template, args: &ToolArgs, index: usize, count: usize) -> Option<String> {
    template.fill(|slot| match &args[slot] {
        Value::Array(names) => scalar_text(names.get(index).filter(|_| names.len() == count)?),
        name => scalar_text(name),
    })
}

/// The boundary is a digest of the parts, so no part can contain it, and the same arguments give the same bytes.
fn join_parts(parts: &[Vec<u8>]) -> EncodedBody {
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

fn value_bytes(value: &Value, encoding: Option<Encoding>) -> Result<Vec<u8>, String> {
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

fn fields_of(object: &Map<String, Value>) -> impl Iterator<Item = BodyField<'_>> {
    object.iter().map(|(argument, value)| BodyField { argument, param: None, value })
}
