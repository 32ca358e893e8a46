//! What a host or an operator can do. The HTTP API, the console and the command line all call these functions.

mod activity;
mod api;
mod approvals;
mod authority;
mod body;
mod commands;
mod connect;
mod connect_link;
mod console;
mod credentials;
mod discovery;
mod error;
mod guest;
mod keys;
mod page;
mod precondition;
mod readiness;
mod retention;
mod suggestions;
mod workspaces;

use std::sync::Arc;

pub use self::approvals::{ApprovalView, Decision};
pub use self::authority::AuthorityQuery;
pub use self::commands::CommandQuery;
pub use self::credentials::CredentialBody;
pub use self::discovery::{Accept, Discover, Listing};
pub use self::error::AdminError;
pub use self::guest::{guest_env, guest_prompt};
use self::keys::Keys;
pub use self::page::Paging;
pub use self::precondition::Precondition;
use crate::audit::Recorder;
use crate::catalog::Registry;
use crate::config::StateDir;
use crate::gateway::Gateway;

type Result<T, E = AdminError> = std::result::Result<T, E>;

/// All that the admin port serves.
pub fn router(gateway: &Arc<Gateway>) -> anyhow::Result<axum::Router> {
    let keys = Arc::new(Keys::load(&gateway.registry.state)?);
    Ok(api::router(Admin::of_gateway(gateway), keys.clone())?.merge(console::router(gateway, keys)?))
}

/// Whether the admin port could start with its tokens.
pub fn check_keys(state: &StateDir) -> anyhow::Result<()> {
    Keys::load(state).map(drop)
}

#[derive(Clone)]
pub struct Admin {
    pub registry: Arc<Registry>,
    /// That of the gateway in this process, if there is one.
    recorder: Option<Arc<Recorder>>,
}

impl Admin {
    pub fn new(registry: Arc<Registry>) -> Self {
        Self { registry, recorder: None }
    }

    pub fn of_gateway(gateway: &Gateway) -> Self {
        Self { registry: gateway.registry.clone(), recorder: Some(gateway.recorder.clone()) }
    }

    /// So that a host which asks right after a command has ended sees all of its calls.
    async fn flush_records(&self) -> Result<()> {
        match &self.recorder {
            Some(recorder) => recorder.flush().await.map_err(|refusal| anyhow::Error::from(refusal).into()),
            None => Ok(()),
        }
    }
}
