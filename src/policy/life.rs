//! Which life of its workspace a token belongs to.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::token::{CLOCK_SKEW_SECONDS, seconds};
use super::{Authority, Claims, Workspace};
use crate::model::refusal::Refusal;
use crate::wire::Code;

/// How a token that Keyhatch minted names its life, with no clock to rely on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LifeClaim {
    actor: String,
    /// Absent where the minter had the files and not the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    number: Option<u64>,
}

impl Claims {
    /// The same claims, as minted `now` for the present life of `workspace`.
    pub fn issued_for(self, Workspace { life, .. }: &Workspace, now: Timestamp) -> Self {
        let claim = LifeClaim { actor: life.owner.actor.clone(), number: life.number };
        Self { iat: Some(now.as_second() as f64), life: Some(claim), ..self }
    }

    /// Whether the token shows that it was minted in the present life of `workspace`.
    pub fn check_life(&self, Workspace { life, .. }: &Workspace, max_ttl: Duration) -> Result<(), Refusal> {
        match &self.life {
            Some(claim) if claim.actor != life.owner.actor => return Err(of_another_life()),
            Some(LifeClaim { number: Some(number), .. }) => {
                return if *number == life.number() { Ok(()) } else { Err(of_another_life()) };
            }
            _ => {}
        }
        let (Some(began), Some(end)) = (life.began, life.last_end) else { return Ok(()) };
        // An `iat` in milliseconds would be later than any change.
        match self.iat.filter(|iat| *iat <= seconds(Timestamp::now()) + CLOCK_SKEW_SECONDS) {
            Some(iat) if iat > seconds(end.at) && iat >= began.as_second() as f64 => Ok(()),
            Some(_) => Err(of_another_life()),
            None => {
                let last_expiry = seconds(end.last_expiry).max(seconds(end.at) + max_ttl.as_secs_f64());
                if self.exp > last_expiry + CLOCK_SKEW_SECONDS { Ok(()) } else { Err(in_doubt()) }
            }
        }
    }
}

impl Authority {
    /// Stands for the workspace `id` in the key of a count, cache or digest, so that each life has its own.
    pub fn life_key<'a>(&self, id: &'a str) -> Cow<'a, str> {
        self.workspaces.get(id).map_or(id.into(), |workspace| workspace.life.key(id))
    }
}

fn of_another_life() -> Refusal {
    Refusal::new(
        Code::TokenRevoked,
        "this token is not for the workspace's present owner: its id has been used again, or its `actor` has changed",
        "Stop, and do not retry. Only a token that is minted after that change, with a later `iat`, is accepted.",
    )
}

fn in_doubt() -> Refusal {
    Refusal::new(
        Code::TokenInvalid,
        "this workspace has changed hands, and the token has no usable `iat` to show that it was minted since",
        "Do not retry. The host must add `iat`, the time of minting in seconds since 1970, to the token's claims.",
    )
}
