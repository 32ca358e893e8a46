//! Tokens that were lately verified. A command shows the same one with every call, and the keys never change in a run.

use std::sync::Arc;

use subtle::ConstantTimeEq;

use crate::model::refusal::Refusal;
use crate::policy::{Caller, TokenKeys};

const MOST_KEPT: usize = 1024;
const LONGEST_KEPT: usize = 2048;

pub(super) struct Callers {
    pub keys: TokenKeys,
    /// By the part of the token that is signed, which is no secret.
    verified: quick_cache::sync::Cache<Box<str>, Arc<Caller>>,
}

impl Callers {
    pub fn new(keys: TokenKeys) -> Self {
        Self { keys, verified: quick_cache::sync::Cache::new(MOST_KEPT) }
    }

    /// Says nothing of time or revocation.
    pub fn verify(&self, token: &str) -> Result<Arc<Caller>, Refusal> {
        let (signed, signature) = token.rsplit_once('.').unwrap_or_default();
        if let Some(caller) = self.verified.get(signed)
            && caller.signature.as_ref().is_some_and(|own| own.expose().as_bytes().ct_eq(signature.as_bytes()).into())
        {
            return Ok(caller);
        }
        let caller = Arc::new(self.keys.verify(token)?);
        if token.len() <= LONGEST_KEPT {
            self.verified.insert(signed.into(), caller.clone());
        }
        Ok(caller)
    }
}
