//! A connector as JSON, for the admin API and the CLI's JSON output.

use serde_json::{Value, json};

use crate::connector::{Connector, Tool};

impl Connector {
    pub fn to_json(&self) -> Value {
        json!({
            "id": self.id,
            "name": self.name,
            "description": self.description,
            "category": self.category,
            "kind": if self.mcp.is_some() { "mcp" } else { "http" },
            "hosts": self.hosts,
            "host_field": self.host_field.as_ref().map(|field| field.key()),
            "download_hosts": self.download_hosts,
            "targets": self.targets.iter().map(|kind| (kind.name.clone(), kind.written.clone())).collect::<Value>(),
            "auth": {"type": self.auth.declared.kind, "fields": self.auth.fields()},
            "tools": self.tools.values().map(|tool| tool.to_json()).collect::<Vec<_>>(),
        })
    }
}

impl Tool {
    fn to_json(&self) -> Value {
        json!({
            "name": self.name,
            "description": self.description,
            "method": self.method.as_str(),
            "url": self.url,
            "kind": self.kind,
            "mutating": self.kind.is_mutating(),
            "routine": self.routine.is_some(),
            "scopes": self.scopes,
            "input": self.input.schema,
            "params": self.params,
            "shaped": self.is_shaped(),
            "example_args": self.example_args(),
        })
    }
}
