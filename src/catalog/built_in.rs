//! The connectors in `config/connectors`, which are part of the program.

use std::sync::{Arc, LazyLock};

use crate::config::parse_without_lines;
use crate::connector::{BuiltIn, Connector, Declaration};
use crate::model::problem::Problems;

macro_rules! built_in {
    ($($id:literal),* $(,)?) => {
        [$({
            const TEXT: &str = include_str!(concat!("../../config/connectors/", $id, ".yaml"));
            BuiltIn { id: $id, text: TEXT, connector: LazyLock::new(|| compile($id, TEXT)) }
        }),*]
    };
}

pub(super) static BUILT_IN: [BuiltIn; 15] = built_in![
    "anthropic",
    "github",
    "gitlab",
    "gmail",
    "google_calendar",
    "google_drive",
    "http",
    "jira",
    "linear",
    "notion",
    "openai",
    "sentry",
    "slack",
    "spreadsheet",
    "stripe",
];

pub fn is_built_in(id: &str) -> bool {
    BUILT_IN.iter().any(|built_in| built_in.id == id)
}

/// The checks that a file gets are left to the tests.
fn compile(id: &str, text: &str) -> Option<Arc<Connector>> {
    tracing::debug!(id, "compiling a built-in connector");
    let mut problems = Problems::default();
    let connector = Connector::build_built_in(parse(text)?, &mut problems);
    problems.0.is_empty().then(|| connector.into())
}

fn parse(text: &str) -> Option<Declaration> {
    serde_json::from_value(parse_without_lines(text)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Document;

    #[test]
    fn each_built_in_passes_the_checks_of_a_file_and_means_the_same_without_them() {
        for BuiltIn { id, text, .. } in &BUILT_IN {
            let (mut document, mut problems) = (Document::parse(id, text).unwrap(), Problems::default());
            let checked = document.deserialize_valid_parts::<Declaration>();
            assert!(format!("{:?}", parse(text)) == format!("{checked:?}"), "{id}");
            Connector::build(checked.unwrap(), &mut problems);
            let diagnostics = document.diagnose(problems);
            assert!(diagnostics.is_empty(), "{diagnostics:?}");
        }
    }

    #[test]
    fn what_is_known_without_compiling_is_what_the_file_says() {
        for built_in @ BuiltIn { id, connector, .. } in &BUILT_IN {
            let connector = connector.as_ref().unwrap();
            assert_eq!((&*connector.id, connector.timeout), (*id, built_in.timeout()));
            assert_eq!(connector.secret_variables(), built_in.secret_variables(), "{id}");
            assert!(connector.mcp.is_none(), "{id}");
        }
    }
}
