//! What the proxy and base-URL doors share: a guest's own request on its way down the one path.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use super::port::UPLOAD_WINDOW;
use super::upload::{BodyFeed, START_OF_BODY};
use super::{Next, Session, Shutdown, body, git, left_or_stopping, respond, stopping};
use crate::connector::{BodyNeed, Request};
use crate::egress::{Ending, MAX_REPLAY_BYTES};
use crate::gateway::{Gateway, Refused, Reply, Visitor};
use crate::model::record::Door;
use crate::model::route::only_fetches;
use crate::policy::{self, Arrival, Caller};

/// A body known to be this short is read whether or not a rule needs it, and so goes out with its head.
const SHORT_BODY: u64 = 64 * 1024;
/// A guest that sends nothing for this long may be waiting for the response to what it has sent.
const MAX_PAUSE: Duration = Duration::from_millis(250);
/// What a streamed body can hold at a time: a guest's HTTP/2 window, and what is kept to be sent again.
const UPLOAD_BYTES: usize = UPLOAD_WINDOW as usize + MAX_REPLAY_BYTES;

pub(super) struct Relay<'a> {
    pub gateway: &'a Gateway,
    pub door: Door,
    pub caller: Arc<Caller>,
    pub shutdown: &'a Shutdown,
}

impl Relay<'_> {
    /// `request` has no body yet. `adjust` may change the answer's head.
    pub async fn serve(
        self,
        session: &mut Session,
        request: Request,
        grant: Option<String>,
        adjust: impl FnOnce(&mut Reply),
    ) -> Option<Next> {
        let (mut start, mut upload) = (bytes::Bytes::new(), None);
        let mut reply = match self.call(session, request, grant, &mut start, &mut upload).await {
            Ok(reply) => reply,
            Err(refused) if git::is_client(session) => {
                return Box::pin(git::refusal(session, self.door, refused, &start)).await;
            }
            Err(refused) => return respond::refusal(session, self.door, refused).await,
        };
        adjust(&mut reply);
        respond::reply((self.gateway, &self.caller.claims), session, &mut reply, upload.as_mut()).await?;
        match reply.take_ending() {
            Some(Ending::WebSocket(socket)) => {
                return Some(Next::WebSocket(Box::new((socket, reply, self.caller.clone()))));
            }
            Some(Ending::Trailers(trailers)) => session.write_trailers(trailers)?,
            None => {}
        }
        if let Some((accepted, feed)) = reply.take_upload().zip(upload.as_mut()) {
            session.write(bytes::Bytes::new(), true).await?;
            let feed = async {
                feed.run(session).await;
                std::future::pending().await
            };
            tokio::select! { () = Box::pin(accepted.finish()) => {}, () = Box::pin(feed) => {} }
        }
        Some(Next::Finish)
    }

    /// How much of a body is read before its request is decided, if any is.
    fn read_ahead(&self, arrival: &Arrival, length: Option<u64>) -> Option<(usize, BodyNeed)> {
        let snapshot = &self.gateway.current().snapshot;
        let most = snapshot.config.limits.max_args_bytes.0;
        let need = policy::body_need(&snapshot.authority, &self.caller.claims, arrival);
        let limit = match need {
            BodyNeed::Whole => length.is_none_or(|length| length <= most as u64).then_some(most),
            BodyNeed::Start | BodyNeed::Search => Some(START_OF_BODY),
            // Only its end shows that a body in chunks is empty.
            BodyNeed::Nothing if length.is_none() && only_fetches(&arrival.request.method) => Some(SHORT_BODY as usize),
            BodyNeed::Nothing => length.filter(|length| *length <= SHORT_BODY).map(|length| length as usize),
        };
        Some((limit?, need))
    }

    async fn call<'a>(
        &'a self,
        session: &mut Session,
        request: Request,
        grant: Option<String>,
        start: &mut bytes::Bytes,
        upload: &mut Option<BodyFeed<'a>>,
    ) -> Result<Reply, Refused> {
        let Self { gateway, door, caller, shutdown } = self;
        let (mut arrival, way) = gateway.arrival(&caller.claims, request, grant).await;
        let (length, mut is_whole, mut search_rest) = (session.length, session.length == Some(0), false);
        let read = async {
            session.count_head()?;
            if !is_whole && let Some((limit, need)) = self.read_ahead(&arrival, length) {
                let max_pause = (need == BodyNeed::Search).then_some(MAX_PAUSE);
                (*start, is_whole) = body::read_start(session, limit, max_pause).await?;
                (arrival.request.body, search_rest) = (start.clone(), max_pause.is_some() && start.len() <= limit);
            }
            let most = UPLOAD_BYTES + if search_rest { START_OF_BODY } else { 0 };
            Visitor::buffer(if is_whole { 0 } else { length.map_or(most, |length| length.min(most as u64) as usize) })
        };
        if let Err(refusal) = read.await {
            return Err(gateway.refuse(*door, Some(&caller.claims), refusal).await);
        }
        if is_whole {
            return gateway.relay(*door, caller, (arrival, way), pin!(left_or_stopping(session, shutdown))).await;
        }

        let upload = upload.insert(BodyFeed::new(caller, &mut arrival.request, length, search_rest));
        let feed = async {
            upload.run(session).await;
            std::future::pending().await
        };
        let give_up = pin!(stopping(shutdown));
        let relayed = Box::pin(gateway.relay(*door, caller, (arrival, way), give_up));
        tokio::select! { biased; relayed = relayed => relayed, never = feed => never }
    }
}
