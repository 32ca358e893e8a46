//! The document being imported: its version, `$ref` resolution, and a limit on the work that importing it may take.

use std::cell::Cell;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::model::json::scalar_text;
use crate::model::text::quote;

/// Through references, a small file could otherwise cause any amount of work.
const MAX_WORK_UNITS: usize = 4_000_000;
const BYTES_PER_WORK_UNIT: usize = 12;
const MAX_REF_CHAIN: usize = 32;

pub(super) const TOO_LARGE: &str =
    "the description expands to more than one connector can hold. Choose a part of it with `--tag` or `--operation`.";

pub(super) struct ApiDescription<'a> {
    pub root: &'a Value,
    pub is_swagger: bool,
    work_done: Cell<usize>,
}

impl<'a> ApiDescription<'a> {
    pub fn new(root: &'a Value) -> Result<Self, String> {
        const KNOWN: &str = "Swagger 2.0, OpenAPI 3.0 and OpenAPI 3.1 can be imported.";
        let version = ["openapi", "swagger", "swaggerVersion"].iter().find_map(|key| scalar_text(&root[key]));
        let version = version.ok_or(format!("this file has no `openapi` or `swagger` version. {KNOWN}"))?;
        let is_swagger = match version.trim().split('.').take(2).collect::<Vec<_>>()[..] {
            ["2"] | ["2", "0"] => true,
            ["3"] | ["3", "0" | "1"] => false,
            _ => return Err(format!("version {} is not known. {KNOWN}", quote(&version))),
        };
        Ok(Self { root, is_swagger, work_done: Cell::new(0) })
    }

    /// The first server's URL or host, as it is written.
    pub fn first_server(&self) -> &'a str {
        let server = self.root["host"].as_str().or(self.root["servers"][0]["url"].as_str());
        server.filter(|server| self.spend_on_text(server)).unwrap_or_default()
    }

    /// Returns what one `$ref` points to.
    pub fn ref_target(&self, reference: &str) -> Result<&'a Value, String> {
        self.spend_on_text(reference);
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(format!("{} is outside the file, and nothing is fetched", quote(reference)));
        };
        let target = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| format!("{} points to nothing", quote(reference)))
    }

    /// Follows a chain of references to its end. Schemas use `MergedSchema` instead.
    pub fn resolve(&self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_REF_CHAIN {
            self.spend(1);
            match value["$ref"].as_str() {
                Some(reference) => value = self.ref_target(reference)?,
                None => return Ok(value),
            }
        }
        Err(format!("{} is a circular reference", quote(value["$ref"].as_str().unwrap_or_default())))
    }

    /// Returns the items of a list, or none once the work limit is reached, which ends every traversal.
    pub fn items(&self, list: &'a Value) -> &'a [Value] {
        list.as_array().filter(|items| self.spend(items.len())).map_or(&[], Vec::as_slice)
    }

    /// As [`Self::items`], for keys and values.
    pub fn entries(&self, map: &'a Value) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        let map = map.as_object().filter(|map| self.spend(0) && map.keys().all(|key| self.spend_on_text(key)));
        map.into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    /// Counts `units` of work, and returns whether the total is still within the limit.
    pub fn spend(&self, units: usize) -> bool {
        self.work_done.set(self.work_done.get().saturating_add(units));
        self.work_done.get() <= MAX_WORK_UNITS
    }

    pub fn spend_on_text(&self, text: &str) -> bool {
        self.spend(1 + text.len() / BYTES_PER_WORK_UNIT)
    }

    pub fn check_work_limit(&self) -> Result<(), String> {
        if self.spend(0) { Ok(()) } else { Err(TOO_LARGE.into()) }
    }
}
