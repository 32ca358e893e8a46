//! Checking that a token belongs to the current incarnation of its workspace.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;

use super::token::{CLOCK_SKEW_SECONDS, IncarnationClaim, seconds};
use super::{Authority, Claims, Workspace};
use crate::model::refusal::Refusal;
use crate::wire::Code;

impl Claims {
    /// Stamps the claims with `now` and the current incarnation of the workspace.
    pub fn issued_for(self, Workspace { incarnation, .. }: &Workspace, now: Timestamp) -> Self {
        let claim = IncarnationClaim { actor: incarnation.owner.actor.clone(), number: incarnation.number };
        Self { iat: Some(now.as_second() as f64), incarnation: Some(claim), ..self }
    }

    /// Refuses a token unless it shows that it was minted in the current incarnation of the workspace.
    pub fn check_incarnation(
        &self,
        Workspace { incarnation, .. }: &Workspace,
        max_ttl: Duration,
    ) -> Result<(), Refusal> {
        match &self.incarnation {
            Some(claim) if claim.actor != incarnation.owner.actor => return Err(wrong_incarnation()),
            Some(IncarnationClaim { number: Some(number), .. }) => {
                return if *number == incarnation.number() { Ok(()) } else { Err(wrong_incarnation()) };
            }
            _ => {}
        }
        let (Some(began), Some(end)) = (incarnation.began, incarnation.last_end) else { return Ok(()) };
        // Ignore an `iat` in the future: one given in milliseconds would be later than any change of owner.
        match self.iat.filter(|iat| *iat <= seconds(Timestamp::now()) + CLOCK_SKEW_SECONDS) {
            Some(iat) if iat > seconds(end.at) && iat >= began.as_second() as f64 => Ok(()),
            Some(_) => Err(wrong_incarnation()),
            None => {
                let last_expiry = seconds(end.last_expiry).max(seconds(end.at) + max_ttl.as_secs_f64());
                if self.exp > last_expiry + CLOCK_SKEW_SECONDS { Ok(()) } else { Err(unknown_incarnation()) }
            }
        }
    }
}

impl Authority {
    /// Identifies workspace `id` in the key of a counter, cache or digest, so that its incarnations share no entries.
    pub fn incarnation_key<'a>(&self, id: &'a str) -> Cow<'a, str> {
        self.workspaces.get(id).map_or(id.into(), |workspace| workspace.incarnation.key(id))
    }
}

fn wrong_incarnation() -> Refusal {
    Refusal::new(
        Code::TokenRevoked,
        "this token is not for the workspace's present owner: its id has been used again, or its `actor` has changed",
        "Stop, and do not retry. Only a token that is minted after that change, with a later `iat`, is accepted.",
    )
    .recorded_whole()
}

fn unknown_incarnation() -> Refusal {
    Refusal::new(
        Code::TokenInvalid,
        "this workspace has changed hands, and the token has no usable `iat` to show that it was minted since",
        "Do not retry. The host must add `iat`, the time of minting in seconds since 1970, to the token's claims.",
    )
    .recorded_whole()
}
