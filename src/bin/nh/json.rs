//! Parses a response as JSON, preserving the order of keys and the digits of numbers.

use std::io::Read;

use jaq_json::{Rc, Val};

use crate::exit::{ExitError, ExitStatus};

/// The limit on what is held in memory: one response, or all the pages together.
pub const MAX_RESPONSE_BYTES: usize = 32 << 20;

/// Stops one byte past [`MAX_RESPONSE_BYTES`].
pub fn read(source: impl Read) -> Result<Vec<u8>, ExitError> {
    let mut body = Vec::new();
    let read = source.take(MAX_RESPONSE_BYTES as u64 + 1).read_to_end(&mut body);
    read.map(|_| body)
        .map_err(|_| ExitError(ExitStatus::Unreachable, "upstream_failed: the response was cut short".into()))
}

pub fn parse(body: &[u8]) -> Result<Val, String> {
    if body.len() > MAX_RESPONSE_BYTES {
        return Err(format!("the response is longer than {} MiB", MAX_RESPONSE_BYTES >> 20));
    }
    let body = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body);
    // Validate with serde first: jaq accepts more than JSON, and overflows the stack on deep nesting.
    serde_json::from_slice::<serde_json::Value>(body).map_err(|error| format!("the response is not JSON ({error})"))?;
    jaq_json::read::parse_single(body).map_err(|error| format!("the response is not JSON ({error})"))
}

/// Returns the value at a JSON Pointer. With `create`, missing keys are added on the way.
pub fn pointer_mut<'a>(root: &'a mut Val, pointer: &str, create: bool) -> Option<&'a mut Val> {
    let mut steps = pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"));
    steps.try_fold(root, |value, step| {
        if create && matches!(value, Val::Null) {
            *value = Val::obj(Default::default());
        }
        match value {
            Val::Arr(items) => Rc::make_mut(items).get_mut(step.parse::<usize>().ok()?),
            Val::Obj(fields) => {
                let (fields, key) = (Rc::make_mut(fields), Val::from(step));
                if create { Some(fields.entry(key).or_default()) } else { fields.get_mut(&key) }
            }
            _ => None,
        }
    })
}

/// Returns the start of `text`, with control characters replaced by spaces.
pub fn excerpt(text: &str, max_bytes: usize) -> String {
    let end = text.floor_char_boundary(max_bytes);
    text[..end].replace(char::is_control, " ") + if end < text.len() { "…" } else { "" }
}
