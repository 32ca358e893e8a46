//! The connectors in `config/connectors`, which are part of the program.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::connector::{BuiltIn, Connector};
use crate::model::problem::Problems;

/// Takes the id, the variables of its secret fields, its `timeout` in seconds, and the declaration.
macro_rules! built_in {
    ($id:literal, $variables:expr, $timeout:literal, $json:literal) => {{
        const JSON: &str = $json;
        BuiltIn {
            id: $id,
            json: JSON,
            secret_variables: &$variables,
            timeout: Duration::from_secs($timeout),
            connector: LazyLock::new(|| compile($id, JSON)),
        }
    }};
}

// `BUILT_IN`, which `build.rs` writes.
include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

pub fn is_built_in(id: &str) -> bool {
    BUILT_IN.iter().any(|built_in| built_in.id == id)
}

/// The checks that a file gets are left to the tests.
fn compile(id: &str, json: &str) -> Option<Arc<Connector>> {
    tracing::debug!(id, "compiling a built-in connector");
    let mut problems = Problems::default();
    let connector = Connector::build_built_in(serde_json::from_str(json).ok()?, &mut problems);
    problems.0.is_empty().then(|| connector.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Document;
    use crate::connector::Declaration;

    #[test]
    fn each_built_in_passes_the_checks_of_a_file_and_means_the_same_without_them() {
        for BuiltIn { id, json, .. } in &BUILT_IN {
            let file = format!("{}/config/connectors/{id}.yaml", env!("CARGO_MANIFEST_DIR"));
            let (mut document, mut problems) = (Document::read(file.as_ref()).unwrap(), Problems::default());
            let checked = document.deserialize_valid_parts::<Declaration>();
            let built_in = serde_json::from_str::<Declaration>(json).ok();
            assert!(format!("{built_in:?}") == format!("{checked:?}"), "{id}");
            Connector::build(checked.unwrap(), &mut problems);
            let diagnostics = document.diagnose(problems);
            assert!(diagnostics.is_empty(), "{diagnostics:?}");
        }
    }

    #[test]
    fn what_is_known_without_compiling_is_what_the_file_says() {
        for BuiltIn { id, secret_variables, timeout, connector, .. } in &BUILT_IN {
            let connector = connector.as_ref().unwrap();
            assert_eq!((&*connector.id, connector.timeout), (*id, *timeout));
            assert_eq!(connector.secret_variables(), *secret_variables, "{id}");
            assert!(connector.mcp.is_none(), "{id}");
        }
    }
}
