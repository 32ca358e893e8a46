//! Generates the OpenAPI description from the routes' request and response types.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::request::Nothing;
use super::route_spec::RouteSpec;
use crate::admin::keys::BY_HEADER;
use crate::admin::{AdminError, Paging};

pub(super) struct OpenApiBuilder {
    schemas: SchemaGenerator,
    paths: Map<String, Value>,
}

impl OpenApiBuilder {
    pub fn new() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { schemas: settings.into_generator(), paths: Map::new() }
    }

    pub fn add<Query: JsonSchema, Body: JsonSchema, Output: JsonSchema>(
        &mut self,
        method: &str,
        path: &str,
        route: RouteSpec,
    ) {
        let query = Query::json_schema(&mut self.schemas).to_value();
        let output = self.schemas.subschema_for::<Output>().to_value();
        let body = (Body::schema_id() != Nothing::schema_id()).then(|| {
            let is_required = Body::json_schema(&mut self.schemas).get("required").is_some();
            (is_required, self.schemas.subschema_for::<Body>().to_value())
        });
        self.add_operation(method, path, route, &query, body, output);
    }

    /// Not generic, so that it is compiled once. `body` is whether one is required, and its schema.
    fn add_operation(
        &mut self,
        method: &str,
        path: &str,
        route: RouteSpec,
        query: &Value,
        body: Option<(bool, Value)>,
        mut output: Value,
    ) {
        let content = |schema: Value| json!({"application/json": {"schema": schema}});
        let header = |name: &str, about: &str| json!({"name": name, "in": "header", "description": about, "schema": {"type": "string"}});
        let placeholders = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<Value> =
            placeholders.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}})).collect();
        parameters.extend(query_parameters(query));
        if route.paged {
            parameters.extend(query_parameters(Paging::json_schema(&mut self.schemas).as_value()));
        }
        if method != "GET" {
            parameters.push(header(BY_HEADER, "The person on whose behalf this is done, for the record."));
        }
        if route.conditional {
            parameters.push(header(
                "If-Match",
                "The connector's, credential's or workspace's `etag`. If it has changed, the response is 412.",
            ));
            parameters.push(header("If-None-Match", "`*`: only create, never replace."));
        }

        let error = json!({"type": "object", "required": ["error"], "properties": {"error": self.schemas.subschema_for::<AdminError>()}});
        let mut responses = json!({"default": {"description": "The request failed.", "content": content(error)}});
        if output["type"] == "null" || output.get("anyOf").is_some() {
            responses["204"] = json!({"description": "No content."});
            output = output["anyOf"][0].clone();
        }
        if !output.is_null() {
            responses[route.status.as_str()] = json!({"description": "Done.", "content": content(output)});
        }
        let other_key = route.extra_role.map(|key| format!(", or the {} key", key.name())).unwrap_or_default();
        let mut operation = json!({
            "operationId": route.operation_id,
            "summary": route.summary,
            "description": format!("Needs the admin token{other_key}."),
            "parameters": parameters,
            "responses": responses,
        });
        if let Some((is_required, schema)) = body {
            operation["requestBody"] = json!({"required": is_required, "content": content(schema)});
        }
        self.paths.entry(path).or_insert(json!({}))[method.to_lowercase()] = operation;
    }

    pub fn finish(mut self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Keyhatch admin API", "version": env!("CARGO_PKG_VERSION"), "license": {"name": "Apache-2.0"}},
            "security": [{"key": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
                "schemas": self.schemas.take_definitions(true),
            },
        })
    }
}

fn query_parameters(schema: &Value) -> Vec<Value> {
    let parameter = |(name, schema): (&String, &Value)| {
        // A query string cannot express `null`, so drop it from the schema: the parameter is omitted instead.
        let mut plain = schema["anyOf"].get(0).unwrap_or(schema).clone();
        if let Some(kind) = plain["type"].get(0).cloned() {
            plain["type"] = kind;
        }
        json!({"name": name, "in": "query", "description": schema["description"].as_str().unwrap_or_default(), "schema": plain})
    };
    schema["properties"].as_object().into_iter().flatten().map(parameter).collect()
}
