//! Targets: what a token names, and whether a call waits for a person because of them.

use std::fmt;

use super::{Authority, CallableTool, Claims, Grant, Workspace};
use crate::connector::{Target, ToolArgs};
use crate::model::autonomy::Autonomy;
use crate::model::refusal::Refusal;
use crate::model::text::{is_valid_id, quote, shorten, suggest};
use crate::model::workspace::Mode;
use crate::wire::Code;

/// What a call acts on.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// `None` if they cannot be told.
    pub targets: Option<Vec<Target>>,
    /// Whether it is a write that its connector calls routine.
    pub is_routine: bool,
}

/// Why a call waits for a person.
#[derive(Clone, Debug, PartialEq)]
pub enum HoldReason {
    /// The first of its targets that the token does not name.
    OutsideTargets(String),
    UnknownTarget,
    NotAutonomous,
    NoTargets,
    /// With its connector's rule, if that is known.
    NotRoutine(Option<String>),
}

const NEVER_ROUTINE: &str = "every call of this tool needs approval, even within the targets";

impl Claims {
    /// The values of the targets for this grant, or for its connector.
    pub fn targets_for<'a>(&'a self, grant: &'a Grant) -> impl Iterator<Item = &'a str> + Clone {
        self.named_targets().filter(|(name, _)| grant.spec.is_called(name)).map(|(_, value)| value)
    }

    /// Also true if it names only another grant of the connector, since this one could read what that one may not.
    pub fn has_targets_for(&self, grant: &Grant) -> bool {
        self.named_targets().any(|(name, _)| grant.spec.is_called(name) || grant.siblings.iter().any(|id| id == name))
    }

    fn named_targets(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.targets.iter().flatten().filter_map(|entry| entry.split_once(':'))
    }

    /// A target with a mistyped connector would leave the reads of the right one unlimited.
    pub fn check_targets(&self, authority: &Authority) -> Result<(), Refusal> {
        let is_known = |name: &str| {
            authority.connectors.contains_key(name)
                || authority.workspaces.get(&self.ws).is_some_and(|workspace| workspace.grants.contains_key(name))
        };
        let Some(entry) =
            self.targets.iter().flatten().find(|entry| !split(entry).is_some_and(|(name, _)| is_known(name)))
        else {
            return Ok(());
        };
        let message = format!("the call token is not valid: its target {} names no connector", quote(entry));
        Err(Refusal::new(Code::TokenInvalid, message, "Tell the user. Each target must be `CONNECTOR:VALUE`."))
    }
}

impl Workspace {
    /// Rejects an entry of `targets` that no call could have, since the agent would then wait at every step.
    pub fn check_target(&self, entry: &str) -> Result<(), String> {
        let Err(problem) = self.check_target_form(entry) else { return Ok(()) };
        let mut meant = Vec::from_iter(self.grants.values().filter_map(|grant| meant_target(grant, entry)));
        meant.dedup();
        match meant.is_empty() {
            true => Err(problem),
            // The entry is not repeated, since a URL may hold a password.
            false => Err(format!("a target is not written that way. Did you mean {}?", meant.join(" or "))),
        }
    }

    fn check_target_form(&self, entry: &str) -> Result<(), String> {
        let (name, value) =
            split(entry).ok_or_else(|| format!("the target {} is not CONNECTOR:VALUE", quote(entry)))?;
        let Some(grant) = self.grants.values().find(|grant| grant.spec.is_called(name)) else {
            let hint = suggest(name, self.grants.keys().map(String::as_str));
            return Err(format!("the target {} names no granted connector. {hint}", quote(entry)));
        };
        let kinds = &grant.connector.targets;
        if kinds.is_empty() {
            return Err(format!("`{}` declares no targets, so {} can name nothing", grant.connector.id, quote(entry)));
        }
        let is_git_name = value.ends_with(".git") && grant.connector.target_of_git_path(value).is_some();
        if is_git_name || value.trim() != value || !kinds.iter().any(|kind| kind.admits(value)) {
            let forms = Vec::from_iter(kinds.iter().map(|kind| format!("a {} as `{}`", kind.name, kind.written)));
            return Err(format!("{} is not a target of `{name}`, which takes {}", quote(value), forms.join(" or ")));
        }
        Ok(())
    }
}

/// The target of `grant` that `entry` names as a URL, as git's name for a repository, or with no connector.
fn meant_target(grant: &Grant, entry: &str) -> Option<String> {
    let connector = &grant.connector;
    let text = split(entry).filter(|(name, _)| grant.spec.is_called(name)).map_or(entry, |(_, value)| value);
    let is_value = !entry.contains(':') && connector.targets.iter().any(|kind| kind.admits(text));
    let value = connector.target_of_remote(text).or_else(|| connector.target_of_git_path(text));
    let value = value.or_else(|| is_value.then(|| text.into()))?;
    let is_valid = !value.contains(':') && connector.targets.iter().any(|kind| kind.admits(&value));
    is_valid.then(|| quote(&format!("{}:{value}", connector.id)))
}

fn split(entry: &str) -> Option<(&str, &str)> {
    entry.split_once(':').filter(|(name, value)| is_valid_id(name, "") && !value.is_empty())
}

impl CallableTool<'_> {
    /// Whether every call waits for a person, whatever its arguments.
    pub fn needs_approval(&self, claims: &Claims) -> bool {
        let best = Reach {
            targets: self.grant.connector.can_tell_targets(self.tool).then(Vec::new),
            is_routine: self.tool.routine.is_some(),
        };
        claims.mode() != Mode::Mock && self.hold_reason(claims, self.tool.kind.is_mutating(), &best).is_some()
    }

    /// Whether some call waits for a person.
    pub fn may_need_approval(&self, claims: &Claims) -> bool {
        let worst = Reach { targets: self.tool.needs_no_target().then(Vec::new), is_routine: false };
        claims.mode() != Mode::Mock && self.hold_reason(claims, self.tool.kind.is_mutating(), &worst).is_some()
    }

    /// Whether a `where` or targets bind it, so that nothing undeclared may change what a request acts on.
    pub(super) fn is_limited(&self, claims: &Claims) -> bool {
        !self.terms.limits.is_empty() || claims.has_targets_for(self.grant)
    }

    /// `is_routine` goes by the arguments alone here: the tool's checks have yet to hold, and a push to be read.
    pub(super) fn reach(&self, args: &ToolArgs) -> Reach {
        let Self { grant, tool, .. } = self;
        Reach {
            targets: grant.connector.targets_of(tool, args),
            is_routine: !tool.dialect.is_push() && tool.routine.as_ref().is_some_and(|routine| routine.admits(args)),
        }
    }

    /// Whether a call with this [`Self::reach`] waits, or will if one of its tool's checks fails.
    pub(super) fn may_hold(&self, claims: &Claims, mutating: bool, reach: &Reach) -> bool {
        let has_checks = self.tool.routine.as_ref().is_some_and(|routine| !routine.checks.is_empty());
        let worst = Reach { targets: reach.targets.clone(), is_routine: reach.is_routine && !has_checks };
        self.hold_reason(claims, mutating, &worst).is_some()
    }

    pub(super) fn hold_reason(&self, claims: &Claims, mutating: bool, reach: &Reach) -> Option<HoldReason> {
        let named = claims.targets_for(self.grant);
        let has_targets = claims.has_targets_for(self.grant);
        if has_targets {
            let Some(targets) = &reach.targets else { return Some(HoldReason::UnknownTarget) };
            if let Some(outside) = targets.iter().find(|target| !named.clone().any(|name| target.is(name))) {
                return Some(HoldReason::OutsideTargets(outside.value.clone()));
            }
        }
        match self.terms.autonomous {
            _ if !mutating => None,
            Autonomy::Yes => None,
            Autonomy::No => Some(HoldReason::NotAutonomous),
            Autonomy::Targets if !has_targets => Some(HoldReason::NoTargets),
            Autonomy::Targets if reach.is_routine => None,
            Autonomy::Targets => Some(HoldReason::NotRoutine(match &self.tool.routine {
                Some(routine) => routine.rule.clone(),
                None => Some(NEVER_ROUTINE.into()),
            })),
        }
    }
}

impl HoldReason {
    pub fn is_outside_targets(&self) -> bool {
        matches!(self, Self::OutsideTargets(_) | Self::UnknownTarget)
    }
}

impl fmt::Display for HoldReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutsideTargets(value) => {
                write!(f, "{} is not one of the command's targets", quote(&shorten(value, 200)))
            }
            Self::UnknownTarget => f.write_str("nothing shows that it stays within the command's targets"),
            Self::NotAutonomous => f.write_str("the agent may not make this change without asking"),
            Self::NoTargets => f.write_str("it writes, and the command names no target for this connector"),
            Self::NotRoutine(None) => f.write_str("it is not a routine write"),
            Self::NotRoutine(Some(rule)) => write!(f, "it is not a routine write: {}", rule.trim_end_matches('.')),
        }
    }
}
