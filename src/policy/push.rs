//! The decision on a git push, which needs its pack read and compared with the upstream's history.

use std::sync::Arc;

use super::lookups::send_or_hold;
use super::{CallableTool, Claims, Grant, HeldPermit, Permit, Reach, Terms, Verdict};
use crate::connector::{ProtectedPaths, PushFacts, Tool, ToolArgs, UpdateFacts};
use crate::model::push::RefChange;
use crate::model::request::{BodyStream, Request};
use crate::model::text::quote;

/// A push that has passed every check which needs no I/O. The gateway checks its pack before it calls [`Self::decide`].
#[derive(Debug)]
pub struct UnreadPush {
    grant: Arc<Grant>,
    tool: Arc<Tool>,
    terms: Terms,
    permit: Permit,
    reach: Reach,
    /// Why its declaration or its arguments keep it from being routine.
    not_routine: Vec<String>,
}

impl UnreadPush {
    pub(super) fn new(callable: CallableTool<'_>, args: &ToolArgs, permit: Permit, reach: Reach) -> Self {
        let CallableTool { grant, tool, terms } = callable;
        let mut not_routine = Vec::new();
        if !tool.routine.as_ref().is_some_and(|routine| routine.admits(args)) {
            not_routine.push("its connector does not call such a push routine".into());
        }
        // A host may act on them, for example by making the repository public.
        if args.get("push_options").is_some() {
            not_routine.push("it has push options".into());
        }
        Self { grant: grant.clone(), tool: tool.clone(), terms: terms.clone(), permit, reach, not_routine }
    }

    pub fn request(&self) -> &Request {
        self.permit.request()
    }

    /// Has the rest of the body come from `stream`, once the gateway has taken the guest's.
    pub fn replace_body_stream(&mut self, stream: BodyStream) {
        self.permit.replace_body_stream(stream);
    }

    /// False if it is sent whether or not it is routine.
    pub fn needs_facts(&self, claims: &Claims) -> bool {
        let worst = Reach { is_routine: false, ..self.reach.clone() };
        CallableTool { grant: &self.grant, tool: &self.tool, terms: &self.terms }
            .hold_reason(claims, true, &worst)
            .is_some()
    }

    pub fn protected_paths(&self) -> ProtectedPaths {
        self.tool.routine.as_ref().map(|routine| routine.protected_paths.clone()).unwrap_or_default()
    }

    /// The lookups go to the push's own repository, and can only read.
    pub fn lookups(&self) -> PushLookups {
        let Request { method, origin, path, .. } = self.request().clone();
        let request = Request { path, ..Request::to_origin(method, origin) };
        PushLookups { tool: self.tool.clone(), permit: self.permit.for_lookup(request) }
    }

    /// Also returns each reason why the push is not routine. Without `facts`, it is not.
    pub fn decide(self, claims: &Claims, facts: Option<&PushFacts>) -> (Verdict, Vec<String>) {
        let Self { grant, tool, terms, permit, mut reach, mut not_routine } = self;
        not_routine.extend(facts.map(reasons).unwrap_or_default());
        reach.is_routine = facts.is_some() && not_routine.is_empty();
        (send_or_hold(CallableTool { grant: &grant, tool: &tool, terms: &terms }, claims, permit, reach), not_routine)
    }

    /// For a push that has an approval to use up, so that it no longer matters whether it is routine.
    pub fn into_approved(self) -> HeldPermit {
        self.permit.into()
    }
}

/// Makes the permits for reading one push's repository.
pub struct PushLookups {
    tool: Arc<Tool>,
    permit: Option<Permit>,
}

impl PushLookups {
    pub fn permit(&self, command: Option<Vec<u8>>) -> Option<Permit> {
        let push = self.permit.as_ref()?;
        push.for_lookup(self.tool.git_lookup(push.request(), command)?)
    }
}

fn reasons(facts: &PushFacts) -> Vec<String> {
    let tree = facts.irregular_tree.map(|id| format!("its tree {id} has entries that git would not write"));
    let unread = facts.unread.iter().map(|why| format!("it could not be read in full: {why}"));
    facts.updates.iter().flat_map(update_reasons).chain(tree).chain(unread).collect()
}

fn update_reasons(update: &UpdateFacts) -> Vec<String> {
    let name = quote(&update.name);
    let change = match update.change {
        RefChange::Create | RefChange::FastForward => None,
        RefChange::Force => Some(format!("it forces {name}")),
        RefChange::Delete => Some(format!("it deletes {name}")),
        RefChange::Unknown => Some(format!("it may force {name}")),
    };
    let place = match update.branch() {
        None => Some(format!("{name} is not a branch")),
        Some(_) if update.is_default_branch => Some(format!("{name} is the default branch")),
        Some(branch) if update.is_alias || is_ambiguous(branch) => {
            Some(format!("{name} could be taken for another ref"))
        }
        Some(_) => None,
    };
    let foreign =
        update.foreign_commit.map(|id| format!("it adds the commit {id} from a fork, or from no branch or tag"));
    let changed = update.protected_change.as_ref();
    let changed = changed.map(|(id, path)| format!("the commit {id} changes the protected path {}", quote(path)));
    let link = update.protected_symlink.as_ref().map(|path| format!("the protected path {} is a symlink", quote(path)));
    [change, place, foreign, changed, link].into_iter().flatten().collect()
}

/// Whether whoever later asks for another ref, or for a commit, could get this branch.
fn is_ambiguous(branch: &str) -> bool {
    let branch = branch.to_ascii_lowercase();
    branch == "head"
        || ["refs/", "heads/", "tags/"].iter().any(|prefix| branch.starts_with(prefix))
        || matches!(branch.len(), 40 | 64) && branch.bytes().all(|digit| digit.is_ascii_hexdigit())
}
