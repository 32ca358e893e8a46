//! The record of a call to a connector that its workspace has no grant of. Suggestions are made from these.

use crate::model::record::Record;
use crate::policy::{Ask, Authority, Claims};

/// Names are kept only if the catalogue declares them.
pub(super) fn describe(record: &mut Record, authority: &Authority, claims: &Claims, ask: &Ask) {
    let Ask::Named(intent) = ask else { return };
    let lacks_it = authority.workspaces.get(&claims.ws).is_some_and(|own| !own.grants.contains_key(&intent.grant));
    if lacks_it
        && let Some(connector) = authority.connectors.get(&intent.grant)
        && let Some(tool) = connector.tools.get(&intent.tool)
    {
        (record.connector, record.tool) = (Some(connector.id.clone()), Some(tool.name.clone()));
        record.mutating = tool.kind.is_mutating();
    }
}
