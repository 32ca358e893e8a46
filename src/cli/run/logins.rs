//! The programs, such as `gh`, whose login `--with` falls back on.

use serde::Deserialize;

use crate::connector::{AuthScheme, Connector};
use crate::model::host::HostPattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    connector: String,
    hosts: Vec<HostPattern>,
    pub field: String,
    pub command: Vec<String>,
    /// The command with which the user logs in.
    pub log_in: String,
}

impl Login {
    /// A file may replace a built-in connector with one for another server, which must not get this key.
    pub fn of(connector: &Connector) -> Option<Self> {
        let all: Vec<Self> = serde_saphyr::from_str(include_str!("../../../config/logins.yaml")).ok()?;
        all.into_iter().find(|login| {
            login.connector == connector.id
                && connector.hosts.iter().all(|host| login.hosts.contains(host))
                && matches!(connector.auth.scheme, AuthScheme::Templates)
        })
    }
}
