//! A connector's `extends`: a built-in connector's tools, at another server.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// These say where a key comes from and where it goes, so each connector states its own.
const NOT_INHERITED: [&str; 5] = ["hosts", "login_hosts", "download_hosts", "auth", "name"];

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Extends {
    /// The id of a built-in connector.
    pub connector: String,
    /// For the start of a tool's URL, its replacement. The longest match counts, and a tool with none is left out.
    pub urls: IndexMap<String, String>,
}

impl Extends {
    /// Returns the declaration `own`, with the other keys and the tools of `base`. Its own tools come first.
    pub fn merge(&self, mut own: Map<String, Value>, mut base: Map<String, Value>) -> Value {
        let take_tools = |declaration: &mut Map<String, Value>| match declaration.remove("tools") {
            Some(Value::Array(tools)) => tools,
            _ => Vec::new(),
        };
        let mut tools = take_tools(&mut own);
        for mut tool in take_tools(&mut base) {
            let is_replaced = tools.iter().any(|other| other["name"] == tool["name"]);
            if let Some(url) = tool["url"].as_str().and_then(|url| self.moved(url)).filter(|_| !is_replaced) {
                tool["url"] = url.into();
                tools.push(tool);
            }
        }
        base.retain(|key, _| !NOT_INHERITED.contains(&key.as_str()));
        base.extend(own);
        base.insert("tools".into(), tools.into());
        base.into()
    }

    fn moved(&self, url: &str) -> Option<String> {
        let matches = self.urls.iter().filter_map(|(from, to)| {
            let rest = url.strip_prefix(from.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with(['/', '?'])).then_some((to.trim_end_matches('/'), rest))
        });
        matches.min_by_key(|(_, rest)| rest.len()).map(|(to, rest)| format!("{to}{rest}"))
    }
}
