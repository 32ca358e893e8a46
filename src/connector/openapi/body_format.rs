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
