//! One answer covers a whole read: the later requests of a git fetch, further pages, and redirects that the guest follows.

use std::time::Duration;

use http::HeaderMap;
use http::header::{LINK, LOCATION};
use ring::hmac;
use serde_json::{Value, json};
use url::Url;

use super::Approvals;
use crate::connector::Target;
use crate::gateway::checked_call::CheckedCall;
use crate::gateway::context::CallContext;
use crate::model::approval::Approval;
use crate::model::refusal::Refusal;
use crate::model::request::Request;
use crate::model::route::is_get_or_head;
use crate::model::text::hex;
use crate::policy::{HeldPermit, account_version};

/// How long after a read's first request, or after a response that links to it, a request still belongs to the read.
const CONTINUATION_TTL: Duration = Duration::from_secs(300);

/// What identifies a held read among the requests of its command.
pub(in crate::gateway) struct HeldRead {
    /// The command, the account and the targets. Where those are unknown, the tool stands in for them.
    scope: Value,
    /// Set if the guest's own client made the request, and so follows links itself.
    url: Option<Url>,
    series_key: Option<String>,
    is_continuation: bool,
    /// The key under which an earlier response would have linked to this request.
    link_key: Option<String>,
}

/// A read that an approval lets through. Pass it to [`Approvals::remember_read`].
pub(in crate::gateway) struct ApprovedRead {
    pub read: HeldRead,
    pub approval: String,
    /// Whether it used the approval up. Later requests do not lengthen the time.
    pub is_first: bool,
}

impl Approvals {
    pub(in crate::gateway) fn identify_read(
        &self,
        context: &CallContext,
        CheckedCall { grant, tool, args, .. }: &CheckedCall,
        held: &HeldPermit,
    ) -> HeldRead {
        let (claims, request) = (context.claims(), held.request());
        let targets = held.targets().map(|targets| Vec::from_iter(targets.iter().map(Target::folded)));
        let reach = targets.map_or_else(|| json!(tool.name), |targets| json!(targets));
        let scope =
            json!([context.workspace_key(), claims.cmd, claims.session, grant.id(), account_version(grant), reach]);
        let series = tool.read_series(args, &request.method);
        let is_link = held.is_relayed() && is_get_or_head(&request.method);
        HeldRead {
            url: request.url().parse().ok().filter(|_| held.is_relayed()),
            is_continuation: series.as_ref().is_some_and(|series| series.is_continuation),
            series_key: series.map(|series| self.key(json!([scope, tool.name, series.shared_args]))),
            link_key: is_link.then(|| self.key(json!([scope, request.url()]))),
            scope,
        }
    }

    /// The approval of the read that this request continues, if any. A link serves once.
    pub(in crate::gateway) async fn continued_by(&self, read: &HeldRead) -> Result<Option<Approval>, Refusal> {
        let series_key = read.series_key.clone().filter(|_| read.is_continuation);
        self.transactions.continued_by(read.link_key.clone(), series_key).await
    }

    /// Call it before a response with these `headers` reaches the guest, whose next request may go to any replica.
    pub(in crate::gateway) async fn remember_read(&self, approved: ApprovedRead, headers: &HeaderMap) {
        let ApprovedRead { read: HeldRead { scope, url, series_key, .. }, approval, is_first } = approved;
        let link_key = |link: &str| {
            let next = Request::to_url(http::Method::GET, &url.as_ref()?.join(link).ok()?).ok()?;
            Some(self.key(json!([scope, next.url()])))
        };
        let location = headers.get(LOCATION).and_then(|value| value.to_str().ok());
        let links = location.into_iter().chain(next_page(headers)).filter_map(link_key);
        let keys = Vec::from_iter(links.chain(series_key.filter(|_| is_first)));
        if !keys.is_empty() {
            self.transactions.add_continuations(approval, keys, CONTINUATION_TTL).await;
        }
    }

    fn key(&self, parts: Value) -> String {
        hex(hmac::sign(&self.digest_key, parts.to_string().as_bytes()).as_ref())
    }
}

/// A link that this misses only costs another question.
fn next_page(headers: &HeaderMap) -> Option<&str> {
    let values = headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
    let mut links = values.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next")).map(|(url, _)| url)
}
