//! Text with `{name}` placeholders.

use crate::model::text::quote;

#[derive(Clone, Debug)]
pub struct Template(pub(super) Vec<TemplatePart>);

#[derive(Clone, Debug)]
pub(super) enum TemplatePart {
    Text(String),
    Placeholder(String),
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, String> {
        let unbalanced = || format!("the braces in {} do not form `{{name}}`", quote(text));
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some(start) = rest.find(['{', '}']) {
            let (name, after) =
                rest[start..].strip_prefix('{').and_then(|open| open.split_once('}')).ok_or_else(unbalanced)?;
            if name.is_empty() || name.contains('{') {
                return Err(unbalanced());
            }
            pieces.extend([TemplatePart::Text(rest[..start].into()), TemplatePart::Placeholder(name.into())]);
            rest = after;
        }
        pieces.push(TemplatePart::Text(rest.into()));
        Ok(Self(pieces))
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            TemplatePart::Placeholder(name) => Some(name.as_str()),
            TemplatePart::Text(_) => None,
        })
    }

    /// The value with which a template of one placeholder gives `text`.
    pub fn captured<'a>(&self, text: &'a str) -> Option<&'a str> {
        let [TemplatePart::Text(start), _, TemplatePart::Text(end)] = &self.0[..] else { return None };
        text.strip_prefix(start.as_str())?.strip_suffix(end.as_str())
    }

    /// `None` if any placeholder has no value.
    pub fn fill<V: AsRef<str>>(&self, value_of: impl Fn(&str) -> Option<V>) -> Option<String> {
        let mut filled = String::new();
        for piece in &self.0 {
            match piece {
                TemplatePart::Text(text) => filled.push_str(text),
                TemplatePart::Placeholder(name) => filled.push_str(value_of(name)?.as_ref()),
            }
        }
        Some(filled)
    }
}
