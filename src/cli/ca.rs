//! `keyhatch ca`: prints the CA certificate that guests must trust.

use anyhow::Result;
use serde_json::json;

use super::context::Context;
use super::output;

pub fn run(context: &Context) -> Result<()> {
    let ca = context.with_admin(async |admin| admin.registry.db.blocking(|store| admin.registry.ca(store)))?;
    Ok(if context.json { output::json(&json!({"ca_pem": ca.pem})) } else { output::line(ca.pem.trim_end()) }?)
}
