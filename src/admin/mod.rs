//! Administrative operations for hosts and operators. The HTTP API, the console and the CLI all call these functions.

mod activity;
mod actors;
mod api;
mod approvals;
mod authority;
mod body;
mod broker_check;
mod command_list;
mod command_rules;
mod commands;
mod connect_link;
mod connect_session;
mod connecting;
mod connectors;
mod console;
mod credentials;
mod description;
mod discovery;
mod error;
mod guest;
mod host_questions;
mod keys;
mod links;
mod obstacles;
mod pagination;
mod precondition;
mod readiness;
mod retention;
mod service;
mod sign_in;
mod suggestions;
mod workspaces;

use std::sync::Arc;

pub use self::approvals::{ApprovalView, Decision};
pub use self::authority::AuthorityQuery;
pub use self::commands::CommandQuery;
pub use self::connectors::ConnectorBody;
pub use self::console::COOKIE_NAME as CONSOLE_COOKIE;
pub use self::credentials::CredentialBody;
pub use self::description::{Field, FieldKind};
pub use self::discovery::{Accept, Discover, Listing};
pub use self::error::AdminError;
use self::error::Result;
pub use self::guest::{guest_env, guest_prompt, isolated_guest_env};
use self::keys::AdminKeys;
pub use self::pagination::Paging;
pub use self::precondition::Precondition;
pub use self::service::Admin;
pub use self::sign_in::callback_path;
use crate::config::StateDir;
use crate::gateway::Gateway;

/// Builds the admin port's router: the API and the console.
pub fn router(gateway: &Arc<Gateway>) -> anyhow::Result<axum::Router> {
    let keys = Arc::new(AdminKeys::load(&gateway.registry.state)?);
    Ok(api::router(Admin::from_gateway(gateway), keys.clone())?.merge(console::router(gateway, keys)?))
}

/// Checks that the admin port's tokens can be loaded, as they are at start-up.
pub fn check_keys(state: &StateDir) -> anyhow::Result<()> {
    AdminKeys::load(state).map(drop)
}
