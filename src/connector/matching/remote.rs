//! Finds the target that a git remote's URL names.

use http::Method;
use url::Url;

use super::identify_call;
use crate::connector::declaration::GitService;
use crate::connector::{Connector, Dialect};
use crate::model::host::Origin;
use crate::model::request::{QueryString, Request};

/// The host and the path of a remote over HTTP, SSH or git's own protocol, or in git's short form `user@host:path`.
pub fn split_remote(remote: &str) -> Option<(String, String)> {
    let url = match remote.contains("://") {
        true => Url::parse(remote),
        false => Url::parse(&format!("ssh://{}", remote.replacen(':', "/", 1))),
    };
    let url = url.ok()?;
    Some((url.host_str()?.into(), url.path().into()))
}

impl Connector {
    pub fn target_of_remote(&self, remote: &str) -> Option<String> {
        let (host, path) = split_remote(remote)?;
        self.target_at(self.git_origins().find(|origin| origin.host.eq_ignore_ascii_case(&host))?, &path)
    }

    /// The target of the repository at `path` on this connector's git host.
    pub fn target_of_git_path(&self, path: &str) -> Option<String> {
        self.git_origins().find_map(|origin| self.target_at(origin, path))
    }

    fn git_origins(&self) -> impl Iterator<Item = &Origin> {
        let fetches = self.tools.values().filter(|tool| tool.dialect == Dialect::Git(GitService::Fetch));
        fetches.filter_map(|tool| tool.origin())
    }

    fn target_at(&self, origin: &Origin, path: &str) -> Option<String> {
        let request = Request {
            path: format!("/{}/info/refs", path.trim_matches('/')),
            query: QueryString::encoded("service=git-upload-pack"),
            ..Request::to_origin(Method::GET, origin.clone())
        };
        let (tool, mut args) = identify_call(self.match_url(&request), &request).ok()?;
        tool.validate_args(&mut args).ok()?;
        Some(self.targets_of(tool, &args)?.into_iter().next()?.value)
    }
}
