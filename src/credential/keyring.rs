//! The secrets of every account. Files and variables are read when the configuration is, never during a call.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::injection::Injection;
use crate::config::read_secret;
use crate::model::credential::Source;
use crate::model::refusal::Refusal;
use crate::policy::{Account, Authority};
use crate::wire::Code;

pub struct Keyring(HashMap<[u8; 32], Result<Arc<Injection>>>);

impl Keyring {
    /// One credential that cannot be read does not stop the others.
    pub fn load(authority: &Authority) -> Self {
        Self(authority.accounts.values().map(|account| (account.version, read(account).map(Arc::new))).collect())
    }

    /// Why an account cannot be used, for the operator.
    pub fn fault(&self, account: &Account) -> Option<String> {
        self.0.get(&account.version)?.as_ref().err().map(|error| format!("{error:#}"))
    }

    pub fn resolve(&self, account: &Account) -> Result<Arc<Injection>, Refusal> {
        self.0.get(&account.version).and_then(|read| read.as_ref().ok()).cloned().ok_or_else(|| {
            let hint =
                "Nothing was sent. Tell the user that the account needs attention; the gateway's log has the cause.";
            Refusal::new(Code::CredentialFailed, "the connected account's credential cannot be read", hint)
        })
    }
}

fn read(account: &Account) -> Result<Injection> {
    let Source::Fields(fields) = &account.source;
    let values =
        fields.iter().map(|(key, reference)| Ok((key.clone(), read_secret(reference)?))).collect::<Result<_>>()?;
    Injection::new(&account.auth, &values)
}
