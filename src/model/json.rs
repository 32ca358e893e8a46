//! A strict JSON parser for guest input, which rejects ambiguous or oversized documents.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

use super::text::quote;

pub(super) const MAX_VALUES: usize = 500_000;
/// Bounds the digits and the exponent, which schema checks must expand to compare numbers exactly.
const MAX_DIGITS: usize = 4096;
/// The key under which serde_json passes a visitor the digits of a number that fits no primitive type.
const NUMBER_KEY: &str = "$serde_json::private::Number";
/// An object with such a key would turn into something else when serde_json read it again.
const PRIVATE_KEYS: &str = "$serde_json::private::";

/// Like `serde_json::from_slice`, but rejects duplicate keys, which two parsers could resolve differently.
pub fn parse_strict(bytes: &[u8]) -> Result<Value, serde_json::Error> {
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    let value = StrictVisitor(&Cell::new(0)).deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

/// Parses an object as strictly as [`parse_strict`]. Returns the values of `keys`, and the first unknown key.
pub fn parse_fields<const N: usize>(bytes: &[u8], keys: [&str; N]) -> Result<ParsedFields<N>, serde_json::Error> {
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    let fields = deserializer.deserialize_map(KnownFieldsVisitor(keys))?;
    deserializer.end()?;
    Ok(fields)
}

type ParsedFields<const N: usize> = ([Option<Value>; N], Option<String>);

/// A string, number or boolean as it is written in a path, query or header.
pub fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(number) => Some(number.as_str().into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        _ => None,
    }
}

/// The JSON Pointer to the member `name` of the object at `pointer`.
pub fn pointer_below(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

#[derive(Clone, Copy)]
struct StrictVisitor<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for StrictVisitor<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.0.set(self.0.get() + 1);
        if self.0.get() > MAX_VALUES {
            return Err(Error::custom(format!("more than {MAX_VALUES} values")));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for StrictVisitor<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if key == NUMBER_KEY {
                return access.next_value_seed(DigitsVisitor).map(Value::Number);
            }
            if key.starts_with(PRIVATE_KEYS) {
                return Err(reserved_key_error(&key));
            }
            match object.entry(key) {
                Entry::Vacant(slot) => slot.insert(access.next_value_seed(self)?),
                Entry::Occupied(first) => return Err(duplicate_key_error(first.key())),
            };
        }
        Ok(object.into())
    }
}

/// serde_json passes real digits as an owned string, and strings from the input as `&str`, which tells them apart.
struct DigitsVisitor;

impl<'de> DeserializeSeed<'de> for DigitsVisitor {
    type Value = Number;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Number, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for DigitsVisitor {
    type Value = Number;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "no key {NUMBER_KEY}")
    }

    fn visit_string<E: Error>(self, digits: String) -> Result<Number, E> {
        bounded_number(&digits).map_err(Error::custom)
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<Number, E> {
        Err(reserved_key_error(NUMBER_KEY))
    }
}

struct KnownFieldsVisitor<'a, const N: usize>([&'a str; N]);

impl<'de, const N: usize> Visitor<'de> for KnownFieldsVisitor<'_, N> {
    type Value = ParsedFields<N>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<ParsedFields<N>, A::Error> {
        #[derive(Deserialize)]
        struct FieldName<'a>(#[serde(borrow)] Cow<'a, str>);

        // The object itself is one of the values.
        let (mut values, mut unknown, count) = ([const { None }; N], None, Cell::new(1));
        while let Some(FieldName(key)) = access.next_key()? {
            let value = access.next_value_seed(StrictVisitor(&count))?;
            match self.0.iter().position(|known| *known == key) {
                Some(place) if values[place].is_some() => return Err(duplicate_key_error(&key)),
                Some(place) => values[place] = Some(value),
                None => unknown = unknown.or(Some(key)),
            }
        }
        Ok((values, unknown.map(Cow::into_owned)))
    }
}

fn duplicate_key_error<E: Error>(key: &str) -> E {
    Error::custom(format!("the key {} appears twice", quote(key)))
}

fn reserved_key_error<E: Error>(key: &str) -> E {
    Error::custom(format!("the key {} is reserved", quote(key)))
}

fn bounded_number(digits: &str) -> Result<Number, String> {
    let exponent = digits.split_once(['e', 'E']).map_or(Ok(0), |(_, exponent)| exponent.parse::<isize>());
    if digits.len() > MAX_DIGITS || !exponent.is_ok_and(|exponent| exponent.unsigned_abs() <= MAX_DIGITS) {
        return Err(format!("a number has more than {MAX_DIGITS} digits"));
    }
    digits.parse().map_err(|_| "a number is malformed".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits() {
        let text = "[123456789012345678901234567890,-0.10000000000000000000001,7]";
        assert_eq!(parse_strict(text.as_bytes()).unwrap().to_string(), text);
    }

    #[test]
    fn ambiguous_or_unbounded_input_is_refused() {
        let deep = "[".repeat(10_000);
        let many = format!("[{}0]", "0,".repeat(MAX_VALUES));
        for text in [r#"{"a":{"b":1,"\u0062":2}}"#, "1e999999999", "{} {}", &deep, &many] {
            assert!(parse_strict(text.as_bytes()).is_err());
            assert!(parse_fields(format!(r#"{{"a":{text}}}"#).as_bytes(), ["a"]).is_err());
        }
    }

    #[test]
    fn an_object_never_passes_for_another_value() {
        for text in [
            r#"{"$ne":0,"$serde_json::private::Number":"7"}"#,
            r#"{"$serde_json::private::Number":"\u0037"}"#,
            r#"{"$serde_json::private::Number":1e400}"#,
            r#"{"$serde_json::private::RawValue":"[1]"}"#,
        ] {
            assert!(parse_strict(text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn fields_are_named_once_however_they_are_spelled() {
        let parse = |text: &str| parse_fields(text.as_bytes(), ["a", "b"]).ok();
        assert_eq!(parse(r#"{"\u0062":1,"c":2,"d":3}"#), Some(([None, Some(1.into())], Some("c".into()))));
        for text in [r#"{"b":null,"\u0062":2}"#, "[1,2]", "{} {}"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
