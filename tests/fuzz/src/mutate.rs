//! Mutation of documents as trees. Changing bytes alone seldom gets past the YAML reader.

use libfuzzer_sys::fuzzer_mutate;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::config::Document;

/// JSON or YAML, as `connector import-openapi` reads it.
pub fn read(bytes: &[u8]) -> Option<Value> {
    let text = str::from_utf8(bytes).ok()?;
    serde_json::from_str(text).ok().or_else(|| Document::parse("input", text).ok()?.into_typed().ok())
}

/// For `fuzz_mutator!`.
pub fn document(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let rng = &mut SmallRng::seed_from_u64(seed.into());
    if let Some(mut root) = rng.random_ratio(4, 5).then(|| read(&data[..size])).flatten() {
        change(&mut root, rng);
        let text = root.to_string();
        if text.len() <= max_size {
            data[..text.len()].copy_from_slice(text.as_bytes());
            return text.len();
        }
    }
    fuzzer_mutate(data, size, max_size)
}

fn change(root: &mut Value, rng: &mut SmallRng) {
    let mut pointers = Vec::new();
    list_pointers(root, String::new(), &mut pointers);
    let [at, other] = [(); 2].map(|()| &pointers[rng.random_range(0..pointers.len())]);
    let donor = root.pointer(other).cloned().unwrap_or_default();
    let Some(place) = root.pointer_mut(at) else { return };
    match (rng.random_range(0..8), place) {
        (0, place) => *place = donor,
        (1, place) => *place = json!({"$ref": format!("#{other}")}),
        (2, place) => {
            let odd = json!([null, true, -1, 1e300, "", ".", "#", "{x}", "\u{1b}\u{202e}\n", [], {}, {"$ref": "#"}]);
            *place = odd[rng.random_range(0..12)].clone();
        }
        (3 | 4, Value::Array(items)) if !items.is_empty() => drop(items.remove(rng.random_range(0..items.len()))),
        (_, Value::Array(items)) => items.push(donor),
        (choice @ 3..=5, Value::Object(fields)) if !fields.is_empty() => {
            let key = fields.keys().nth(rng.random_range(0..fields.len())).cloned().unwrap_or_default();
            let field = fields.shift_remove(&key).filter(|_| choice == 5);
            fields.extend(field.map(|field| (mutated(&key), field)));
        }
        (_, Value::Object(fields)) => drop(fields.insert(other.rsplit('/').next().unwrap_or_default().into(), donor)),
        (_, Value::String(text)) => *text = mutated(text),
        (_, place) => *place = serde_json::from_str(&mutated(&place.to_string())).unwrap_or(donor),
    }
}

fn list_pointers(value: &Value, at: String, all: &mut Vec<String>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list_pointers(item, format!("{at}/{index}"), all);
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        list_pointers(field, format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")), all);
    }
    all.push(at);
}

fn mutated(text: &str) -> String {
    let room = text.len() + 32;
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(room, 0);
    let length = fuzzer_mutate(&mut bytes, text.len(), room);
    String::from_utf8_lossy(&bytes[..length]).into()
}
