//! Classifies a request body by its media type, and builds the schemas of text and binary content.

use serde_json::{Value, json};

use super::description::ApiDescription;
use super::keywords;
use super::merged_schema::MergedSchema;
use super::tool_builder::remove_empty_fields;

pub(super) const FORM: &str = "application/x-www-form-urlencoded";
pub(super) const MULTIPART: &str = "multipart/form-data";

/// The variants are in order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BodyFormat {
    Json,
    Form,
    Multipart,
    Text,
    Bytes,
}

pub(super) struct RequestBody<'a> {
    pub format: BodyFormat,
    pub media_type: &'a str,
    pub schema: MergedSchema<'a>,
    /// The Encoding Objects, which say how each field of a form is serialised.
    pub encoding: &'a Value,
    /// The object that holds the body's `description` and `required`.
    pub declared: &'a Value,
}

impl BodyFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Form => "form",
            Self::Multipart => "multipart",
            Self::Text | Self::Bytes => "raw",
        }
    }
}

impl<'a> RequestBody<'a> {
    /// Whether the schema is that of fields, and the media type that of a file. Descriptions of uploads do this: the
    /// file goes to another URL, and this one takes the fields as JSON.
    pub fn describes_json_instead(&self) -> bool {
        const ENCODINGS: [&str; 9] = ["multipart/", "jwt", "jose", "cbor", "msgpack", "proto", "smile", "bson", "avro"];
        let kind = essence(self.media_type);
        self.schema.first("properties").as_object().is_some_and(|fields| !fields.is_empty())
            && !self.schema.is_binary()
            && !ENCODINGS.iter().any(|encoding| kind.contains(encoding))
    }

    /// Whether the format can carry what the schema describes.
    fn fits(&self, description: &ApiDescription<'a>) -> bool {
        let has_file = || self.schema.fields(description).properties.values().any(MergedSchema::is_binary);
        match self.format {
            BodyFormat::Json | BodyFormat::Form => !self.schema.is_binary() && !has_file(),
            BodyFormat::Multipart => self.has_fields(description),
            BodyFormat::Text | BodyFormat::Bytes => true,
        }
    }

    fn has_fields(&self, description: &ApiDescription<'a>) -> bool {
        !self.schema.fields(description).properties.is_empty() || !self.schema.choices(description).is_empty()
    }
}

/// The best of the bodies that an operation takes.
pub(super) fn choose<'a>(
    description: &ApiDescription<'a>,
    mut bodies: Vec<RequestBody<'a>>,
) -> Option<RequestBody<'a>> {
    if bodies.len() == 1 {
        return bodies.pop();
    }
    let is_form = |body: &RequestBody<'a>| matches!(body.format, BodyFormat::Form | BodyFormat::Multipart);
    let has_form = bodies.iter().any(|body| is_form(body) && body.has_fields(description));
    let has_fields_as_file =
        bodies.iter().any(|body| body.format == BodyFormat::Bytes && body.describes_json_instead());
    bodies.into_iter().min_by_key(|body| {
        let kind = essence(body.media_type);
        let is_undescribed = body.schema.parts().iter().all(|part| part.as_object().is_none_or(|keys| keys.is_empty()));
        (
            // A file among the fields needs a form of several parts, if there is one.
            !body.fits(description) && (has_form || body.format != BodyFormat::Json || body.schema.is_binary()),
            has_form && is_undescribed,
            has_fields_as_file && body.format == BodyFormat::Text,
            body.format,
            kind != "application/json",
            // Generators list JSON Patch beside the other types, for a schema that is no patch.
            kind.contains("json-patch") && body.schema.is_object(),
            kind.contains('*'),
            body.media_type.len() > kind.len(),
        )
    })
}

pub(super) fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}

/// Returns the media type in lower case, without its parameters.
pub(super) fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_lowercase()
}

pub(super) fn format_of(media_type: &str, schema: &MergedSchema<'_>) -> BodyFormat {
    const TEXT_ENDINGS: [&str; 6] = ["xml", "yaml", "ndjson", "jsonl", "graphql", "sql"];
    match essence(media_type).as_str() {
        _ if is_json(media_type) => BodyFormat::Json,
        FORM if schema.types() == ["string"] => BodyFormat::Text,
        FORM => BodyFormat::Form,
        MULTIPART => BodyFormat::Multipart,
        _ if schema.is_binary() => BodyFormat::Bytes,
        // Some generators write this for any body that their framework reads.
        "*/*" | "application/*" if schema.is_object() || schema.types() == ["array"] => BodyFormat::Json,
        kind if kind.starts_with("text/") || TEXT_ENDINGS.iter().any(|end| kind.ends_with(end)) => BodyFormat::Text,
        _ => BodyFormat::Bytes,
    }
}

pub(super) fn base64_schema(description: &ApiDescription<'_>, text: &Value) -> Value {
    let about = keywords::describe_value(description, text, &Value::Null).unwrap_or("The content.".into());
    with_description(json!({"type": "string", "contentEncoding": "base64"}), Some(format!("{about} (In base64)")))
}

pub(super) fn with_description(mut schema: Value, about: Option<String>) -> Value {
    schema["description"] = about.into();
    remove_empty_fields(&mut schema);
    schema
}
