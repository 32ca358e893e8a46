//! Finds the target that a git remote's URL names.

use http::Method;
use url::Url;

use super::identify_call;
use crate::connector::declaration::GitService;
use crate::connector::{Connector, Dialect};
use crate::model::request::{QueryString, Request};

impl Connector {
    /// Takes a remote over HTTP, SSH or git's own protocol, and git's short form `user@host:path`.
    pub fn target_of_remote(&self, remote: &str) -> Option<String> {
        let url = match remote.contains("://") {
            true => Url::parse(remote),
            false => Url::parse(&format!("ssh://{}", remote.replacen(':', "/", 1))),
        };
        let url = url.ok()?;
        let mut fetches = self.tools.values().filter(|tool| tool.dialect == Dialect::Git(GitService::Fetch));
        let is_host = |host: &str| url.host_str().is_some_and(|own| own.eq_ignore_ascii_case(host));
        let origin = fetches.find_map(|tool| tool.origin().filter(|origin| is_host(&origin.host)))?;
        let request = Request {
            path: format!("/{}/info/refs", url.path().trim_matches('/')),
            query: QueryString::encoded("service=git-upload-pack"),
            ..Request::to_origin(Method::GET, origin.clone())
        };
        let (tool, mut args) = identify_call(self.match_url(&request), &request).ok()?;
        tool.validate_args(&mut args).ok()?;
        Some(self.targets_of(tool, &args)?.into_iter().next()?.value)
    }
}
