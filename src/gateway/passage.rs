//! A guest's own traffic: requests that it spelled itself, and tunnels.

use std::time::Duration;

use http::Method;
use http::header::LOCATION;
use tokio::net::TcpStream;

use super::call::{describe_request, outcome_of};
use super::{Gateway, GiveUp, Refused, Reply, Seat};
use crate::audit::OpenCall;
use crate::connector::Request;
use crate::model::host::Origin;
use crate::model::record::{Door, Outcome};
use crate::model::refusal::Refusal;
use crate::policy::{self, Arrival, Ask, Authority, Basis, Caller, Claims, Permit, Reach, Way};

/// The URLs on `download_hosts` that commands were lately sent to, by workspace, command and URL.
pub(super) type Redirects = moka::sync::Cache<[String; 3], ()>;

pub(super) fn redirects() -> Redirects {
    let weigh = |key: &[String; 3], _: &()| key.iter().map(String::len).sum::<usize>() as u32;
    Redirects::builder().weigher(weigh).max_capacity(16 << 20).time_to_live(Duration::from_secs(600)).build()
}

impl Gateway {
    pub fn arrival(&self, claims: &Claims, request: Request, grant: Option<String>) -> (Arrival, Way) {
        let authority = &self.current().snapshot.authority;
        let was_redirected = is_for_downloads(authority, claims, &request.origin)
            && self.redirects.contains_key(&[claims.ws.clone(), claims.cmd.clone(), request.url()]);
        let arrival = Arrival { request, grant, was_redirected };
        let way = policy::way(authority, claims, &arrival);
        (arrival, way)
    }

    pub async fn relay(
        &self,
        door: Door,
        caller: &Caller,
        (arrival, way): (Arrival, Way),
        give_up: GiveUp<'_>,
    ) -> Result<Reply, Refused> {
        let reply = match way {
            Way::Granted => self.call(door, caller, Ask::Own(arrival.into()), give_up).await?,
            Way::Anonymous => return self.pass(door, caller, &arrival).await,
        };
        let location = reply.headers.get(LOCATION).and_then(|value| value.to_str().ok()?.parse().ok());
        if let Some(next) = location.and_then(|url| Request::to_url(Method::GET, &url).ok())
            && is_for_downloads(&self.current().snapshot.authority, &caller.claims, &next.origin)
        {
            self.redirects.insert([caller.claims.ws.clone(), caller.claims.cmd.clone(), next.url()], ());
        }
        Ok(reply)
    }

    /// With no credential, and so with no ceiling.
    async fn pass(&self, door: Door, caller: &Caller, arrival: &Arrival) -> Result<Reply, Refused> {
        let (mut call, generation) = (self.begin_request(door, caller, &arrival.request).await, self.current());
        let sent = async {
            let permit = policy::decide_anonymous(&generation.snapshot.authority, caller, arrival)?;
            self.open_anonymous(caller, &mut call, &permit).await?;
            let answer = generation.access.egress.send(&permit, None).await.map_err(|failure| failure.refusal)?;
            Ok((outcome_of(answer.status, &permit), answer))
        };
        match sent.await {
            Ok((outcome, answer)) => {
                Ok(Reply::new(call, answer, outcome, Some(Basis::Allowed(arrival.request.origin.clone()))))
            }
            Err(refusal) => Err(Refused::close(call, refusal)),
        }
    }

    /// Only a refusal is recorded here: a tunnel has its record once it is dialled, and an intercepted one has one
    /// for each request.
    pub async fn reach(&self, caller: &Caller, origin: &Origin) -> Result<Reach, Refused> {
        let generation = self.current();
        let vetted = async {
            let reach = policy::reach(&generation.snapshot.authority, &caller.claims, origin)?;
            if let Reach::Tunnel(permit) = &reach {
                self.allowance.check(&caller.claims.ws, generation.snapshot.config.limits.free_calls)?;
                generation.access.egress.vet(permit).await?;
            }
            Ok(reach)
        };
        match vetted.await {
            Ok(reach) => Ok(reach),
            Err(refusal) => Err(self.refuse_origin(caller, origin, refusal).await),
        }
    }

    /// A place for one more tunnel of this command.
    pub async fn seat(&self, caller: &Caller) -> Result<Seat, Refused> {
        match self.seats.take(&caller.claims, self.current().snapshot.config.limits.max_tunnels) {
            Ok(seat) => Ok(seat),
            Err(refusal) => Err(self.refuse(Door::Proxy, Some(&caller.claims), refusal).await),
        }
    }

    pub async fn refuse_origin(&self, caller: &Caller, origin: &Origin, refusal: Refusal) -> Refused {
        let request = Request::to_origin(Method::CONNECT, origin.clone());
        Refused::close(self.begin_request(Door::Proxy, caller, &request).await, refusal)
    }

    /// The tunnel's call ends when it is dropped.
    pub async fn tunnel(&self, caller: &Caller, permit: &Permit) -> Result<(TcpStream, OpenCall), Refused> {
        let mut call = self.begin_request(Door::Proxy, caller, permit.request()).await;
        let opened = async {
            self.open_anonymous(caller, &mut call, permit).await?;
            self.current().access.egress.tunnel(permit).await
        };
        match opened.await {
            Ok(upstream) => {
                call.record.outcome = Outcome::Ok;
                Ok((upstream, call))
            }
            Err(refusal) => Err(Refused::close(call, refusal)),
        }
    }

    async fn begin_request(&self, door: Door, caller: &Caller, request: &Request) -> OpenCall {
        let mut call = self.begin(door, Some(&caller.claims)).await;
        describe_request(&mut call.record, caller, request);
        call
    }

    async fn open_anonymous(&self, caller: &Caller, call: &mut OpenCall, permit: &Permit) -> Result<(), Refusal> {
        if !self.recorder.is_up() {
            return Err(Refusal::store_down());
        }
        call.record.mutating = permit.is_mutating();
        self.spend_free_call(&caller.claims)?;
        call.admit(None);
        call.spool()?;
        call.open();
        if permit.is_mutating() { call.open_durably().await } else { Ok(()) }
    }
}

fn is_for_downloads(authority: &Authority, claims: &Claims, origin: &Origin) -> bool {
    authority.workspaces.get(&claims.ws).is_some_and(|workspace| workspace.is_download_host(origin))
}
