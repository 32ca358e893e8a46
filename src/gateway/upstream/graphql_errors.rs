//! Whether a GraphQL response is a failure. Servers report most failures with status 200.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::connector::{Dialect, Tool};
use crate::egress::UpstreamBody;
use crate::gateway::limits::request_memory;
use crate::model::refusal::Refusal;
use crate::model::request::Request;

/// A result nearly always shows within the first of these. The last is for a response that starts with many errors.
const READ_LIMITS: [usize; 2] = [64 << 10, 8 << 20];

/// A plain tool or a route can carry GraphQL too. A multipart response is a stream of results.
pub(super) fn is_graphql(tool: &Tool, request: &Request, media_type: &str) -> bool {
    !media_type.starts_with("multipart/")
        && (matches!(tool.dialect, Dialect::Graphql(_))
            || media_type.starts_with("application/graphql-response+json")
            || media_type.contains("json") && request.path.trim_end_matches('/').ends_with("/graphql"))
}

/// Whether it has `errors` and no result. Errors that go on past the last limit are taken to have none after them.
pub(super) async fn has_failed(body: &mut UpstreamBody) -> Result<bool, Refusal> {
    let (mut summary, memory) = (Summary::default(), request_memory::reservation());
    for limit in READ_LIMITS {
        // The pieces, and the copy that joins them.
        memory.resize(2 * body.length().map_or(limit, |length| length.min(limit as u64) as usize))?;
        let is_whole = body.read_ahead(limit).await?.is_some();
        summary = Summary::of(&body.read_so_far());
        if is_whole || summary.has_result {
            break;
        }
    }
    request_memory::keep(memory);
    Ok(summary.has_errors && !summary.has_result)
}

#[derive(Default)]
struct Summary {
    has_errors: bool,
    has_result: bool,
}

impl Summary {
    /// Summarises as much as can be parsed, since `json` may be only the start of a response.
    fn of(json: &[u8]) -> Self {
        let mut summary = Self::default();
        let json = json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json);
        serde_json::Deserializer::from_slice(json).deserialize_map(&mut summary).ok();
        summary
    }
}

impl<'de> Visitor<'de> for &mut Summary {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a GraphQL response")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut response: A) -> Result<(), A::Error> {
        while let Some(key) = response.next_key::<String>()? {
            match key.as_str() {
                "data" => response.next_value_seed(Data(&mut self.has_result))?,
                "errors" => {
                    // Set first, in case the text ends inside the list of errors.
                    self.has_errors = true;
                    let errors = response.next_value::<&RawValue>()?.get();
                    let start: String = errors.chars().filter(|c| !c.is_ascii_whitespace()).take(5).collect();
                    self.has_errors = !matches!(start.as_str(), "null" | "false" | "[]" | "{}");
                }
                _ => drop(response.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// Reads `data` up to the start of its first result, and notes that there is one.
struct Data<'a>(&'a mut bool);

impl<'de> DeserializeSeed<'de> for Data<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Data<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object or null")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    /// Some languages write an empty object as `[]`.
    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        *self.0 = items.next_element::<IgnoredAny>()?.is_some();
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            if name == "__typename" {
                fields.next_value::<IgnoredAny>()?;
            } else {
                // Anything but `null` fails to be read as `()`, at its first byte.
                fields.next_value::<()>().inspect_err(|_| *self.0 = true)?;
            }
        }
        Ok(())
    }
}
