//! Fills the `{{NAME}}` placeholders of an agent's profile.

use indexmap::IndexMap;
use serde_json::Value;

/// The names that every profile may use.
pub const PLACEHOLDERS: [&str; 4] = ["prompt", "prompt_file", "mcp_url", "project"];

pub struct Placeholders(pub IndexMap<String, String>);

impl Placeholders {
    /// Fills the strings and keys of `value`. The error is a name that has no value.
    pub fn fill(&self, value: &Value) -> Result<Value, String> {
        Ok(match value {
            Value::String(text) => self.fill_text(text)?.into(),
            Value::Array(items) => Value::Array(items.iter().map(|item| self.fill(item)).collect::<Result<_, _>>()?),
            Value::Object(fields) => {
                let fields = fields.iter().map(|(key, value)| Ok((self.fill_text(key)?, self.fill(value)?)));
                Value::Object(fields.collect::<Result<_, String>>()?)
            }
            other => other.clone(),
        })
    }

    /// As an argument or a variable's value.
    pub fn fill_word(&self, value: &Value) -> Result<String, String> {
        Ok(match self.fill(value)? {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        })
    }

    /// Other braces stay as they are, and nothing that is filled in is searched again.
    fn fill_text(&self, mut rest: &str) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, after)) = rest.split_once("}}") {
            rest = after;
            let is_name =
                |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_:".contains(c));
            let Some((start, written)) = before.rsplit_once("{{").filter(|(_, name)| is_name(name)) else {
                filled.extend([before, "}}"]);
                continue;
            };
            let quoted = written.strip_suffix(":json");
            let value = self.0.get(quoted.unwrap_or(written)).ok_or(written)?;
            filled += start;
            filled += &if quoted.is_some() { Value::from(value.as_str()).to_string() } else { value.clone() };
        }
        Ok(filled + rest)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_stays_text_and_other_braces_are_kept() {
        let values = Placeholders([("a".to_string(), "\"{{a}}".to_string())].into());
        assert_eq!(values.fill_word(&json!("x={{{a:json}}={b={}}}")).unwrap(), r#"x={"\"{{a}}"={b={}}}"#);
        assert_eq!(values.fill_word(&json!({"{{a}}": ["{{a}}", 1]})).unwrap(), r#"{"\"{{a}}":["\"{{a}}",1]}"#);
        assert_eq!(values.fill_word(&json!("{{b}}")), Err("b".into()));
    }
}
