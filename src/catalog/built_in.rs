//! The connectors in `config/connectors`, which are part of the program.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::config::parse_without_lines;
use crate::connector::{BuiltIn, Connector, Declaration};
use crate::model::problem::Problems;

/// Takes the id, the variables of its secret fields, and its `timeout` in seconds. A test holds them to the file.
macro_rules! built_in {
    ($id:literal, $variables:expr, $timeout:literal) => {{
        const TEXT: &str = include_str!(concat!("../../config/connectors/", $id, ".yaml"));
        BuiltIn {
            id: $id,
            text: TEXT,
            secret_variables: &$variables,
            timeout: Duration::from_secs($timeout),
            connector: LazyLock::new(|| compile($id, TEXT)),
        }
    }};
}

pub(super) static BUILT_IN: [BuiltIn; 15] = [
    built_in!("anthropic", ["ANTHROPIC_API_KEY"], 600),
    built_in!("github", ["GITHUB_TOKEN", "GH_TOKEN"], 0),
    built_in!("gitlab", ["GITLAB_TOKEN", "GITLAB_PRIVATE_TOKEN"], 0),
    built_in!("gmail", ["GOOGLE_CLIENT_SECRET", "GOOGLE_REFRESH_TOKEN"], 0),
    built_in!("google_calendar", ["GOOGLE_CLIENT_SECRET", "GOOGLE_REFRESH_TOKEN"], 0),
    built_in!("google_drive", ["GOOGLE_CLIENT_SECRET", "GOOGLE_REFRESH_TOKEN"], 0),
    built_in!("http", [], 0),
    built_in!("jira", ["JIRA_API_TOKEN"], 0),
    built_in!("linear", ["LINEAR_API_KEY"], 0),
    built_in!("notion", ["NOTION_TOKEN", "NOTION_API_KEY"], 0),
    built_in!("openai", ["OPENAI_API_KEY"], 600),
    built_in!("sentry", ["SENTRY_AUTH_TOKEN"], 0),
    built_in!("slack", ["SLACK_BOT_TOKEN"], 0),
    built_in!("spreadsheet", [], 0),
    built_in!("stripe", ["STRIPE_SECRET_KEY", "STRIPE_API_KEY"], 0),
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
        for BuiltIn { id, secret_variables, timeout, connector, .. } in &BUILT_IN {
            let connector = connector.as_ref().unwrap();
            assert_eq!((&*connector.id, connector.timeout), (*id, *timeout));
            assert_eq!(connector.secret_variables(), *secret_variables, "{id}");
            assert!(connector.mcp.is_none(), "{id}");
        }
    }
}
