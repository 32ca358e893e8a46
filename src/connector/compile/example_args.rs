//! Arguments that show how a tool is called.

use serde_json::{Map, Value, json};

use crate::connector::Tool;

impl Tool {
    /// The schema's own first example, or else a value for each required argument.
    pub fn example_args(&self) -> Map<String, Value> {
        if let Some(Value::Object(example)) = self.input.schema["examples"].get(0) {
            return example.clone();
        }
        let required = self.input.properties().filter(|(name, _)| self.is_required(name));
        required.map(|(name, schema)| (name.clone(), sample(name, schema))).collect()
    }
}

fn sample(name: &str, schema: &Value) -> Value {
    let given = [
        schema["examples"].get(0),
        schema.get("example"),
        schema.get("default"),
        schema.get("const"),
        schema["enum"].get(0),
    ];
    if let Some(value) = given.into_iter().flatten().next() {
        return value.clone();
    }
    let branch = schema["oneOf"].get(0).or(schema["anyOf"].get(0));
    match (schema["type"].as_str().or(schema["type"][0].as_str()), branch) {
        (None, Some(branch)) => sample(name, branch),
        (Some("integer" | "number"), _) => schema.get("minimum").cloned().unwrap_or(json!(1)),
        (Some("boolean"), _) => json!(true),
        (Some("array"), _) => json!([sample(name, &schema["items"])]),
        (Some("object"), _) => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            required.map(|name| (name, sample(name, &schema["properties"][name]))).collect()
        }
        _ => name.to_uppercase().into(),
    }
}
