//! A guest's own traffic: requests that it spelled itself, and tunnels.

use http::Method;
use tokio::net::TcpStream;

use super::call::{describe_request, outcome_of};
use super::{Gateway, GiveUp, Refused, Reply, Seat};
use crate::audit::OpenCall;
use crate::connector::Request;
use crate::model::host::Origin;
use crate::model::record::{Door, Outcome};
use crate::model::refusal::Refusal;
use crate::policy::{self, Arrival, Ask, Basis, Caller, Claims, Permit, Reach, Way};

impl Gateway {
    pub async fn arrival(&self, claims: &Claims, request: Request, grant: Option<String>) -> (Arrival, Way) {
        let was_redirected = self.was_redirected(claims, &request).await;
        let authority = &self.current().snapshot.authority;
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
        self.note_download_redirect(&caller.claims, &reply.headers).await;
        Ok(reply)
    }

    /// With no credential, and so with no ceiling.
    async fn pass(&self, door: Door, caller: &Caller, arrival: &Arrival) -> Result<Reply, Refused> {
        let (mut call, generation) = (self.begin_request(door, caller, &arrival.request).await, self.current());
        let sent = async {
            self.check_not_revoked(&caller.claims)?;
            let permit = policy::decide_anonymous(&generation.snapshot.authority, caller, arrival)?;
            self.open_anonymous(caller, &mut call, &permit).await?;
            let answer = generation.access.egress.send(&permit, None).await.map_err(|failure| failure.refusal)?;
            Ok((outcome_of(answer.status, &permit), answer))
        };
        match sent.await {
            Ok((outcome, answer)) => Ok(Reply::new(
                call,
                answer,
                outcome,
                Some(Basis { origin: arrival.request.origin.clone(), granted: None }),
            )),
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
                self.allowance
                    .check(&self.life_key(&caller.claims.ws), generation.snapshot.config.limits.free_calls)?;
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
        match self.seats.take(
            &self.life_key(&caller.claims.ws),
            &caller.claims,
            self.current().snapshot.config.limits.max_tunnels,
        ) {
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
