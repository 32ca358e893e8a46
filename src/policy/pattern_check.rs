//! Checks a grant's patterns as it is loaded: only `not` may exclude, and each must be able to match.

use super::Grant;
use super::argument_limits::{matches, unescape_pattern};
use crate::connector::Tool;
use crate::model::notation::Scalar;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{is_hidden, is_valid_id, quote};
use crate::model::workspace::{Alternatives, ToolGrant, Tools, Where};

const NO_EXCLUSIONS: &str = "Nothing can be excluded: list what is allowed instead.";
const EXCLUDE_BY_NOT: &str = "Write `{not: VALUE}` or `--where 'KEY!=VALUE'`, or list what is allowed instead.";
const EXCLUDE_IN_FORM: &str = "Put it under “Bounds and exceptions”, or list what is allowed instead. \
    For a value that does start with `!`, write `\\!`.";
/// Prefixes that mean negation in other programs, besides `!`.
const NEGATIONS: [&str; 8] = ["-", "^", "~", "<>", "not ", "not:", "not(", "except "];

impl Grant {
    /// A stored grant is loaded even if it is invalid, so this also fails closed: it removes whatever an invalid
    /// pattern was meant to restrict.
    pub fn check_patterns(&mut self, at: &KeyPath, problems: &mut Problems) {
        let listed = match self.spec.tools.clone() {
            Tools::Listed(listed) => listed,
            Tools::All(_) => Vec::new(),
        };
        self.check_where(&self.spec.limits.clone(), at, problems);
        for (index, entry) in listed.iter().enumerate() {
            self.check_entry(entry, &at.name("tools").index(index), problems);
        }
        self.check_routes(&at.name("routes"), problems);
    }

    /// Warnings for patterns that can match literally, but were probably meant in another syntax.
    pub fn pattern_warnings(&self) -> impl Iterator<Item = String> {
        let limits = self.all_tools.iter().chain(self.tools.values()).flat_map(|terms| &terms.limits);
        let patterns = limits.flat_map(|(argument, allowed)| {
            allowed.patterns().iter().chain(allowed.exceptions()).map(move |one| (argument, one))
        });
        let warnings = patterns.filter_map(|(argument, pattern)| {
            let hint = foreign_syntax_hint(&pattern.0)?;
            Some(format!("the pattern {} of {} is taken literally. {hint}", quote(&pattern.0), quote(argument)))
        });
        let limits = self.all_tools.iter().chain(self.tools.values()).flat_map(|terms| &terms.limits);
        let rules = limits.filter_map(|(_, allowed)| allowed.rule());
        let bounds = rules.flat_map(|rule| [&rule.min, &rule.max]).flatten();
        let grouped = bounds.filter_map(|bound| {
            let (_, fraction) = bound.as_str().split_once('.')?;
            (fraction.len() == 3 && fraction.ends_with("00"))
                .then(|| format!("the bound {bound} has a decimal point. Write thousands without one, as in 5000."))
        });
        indexmap::IndexSet::<_>::from_iter(warnings.chain(grouped)).into_iter()
    }

    fn check_entry(&mut self, entry: &ToolGrant, at: &KeyPath, problems: &mut Problems) {
        let (name, (autonomous, limits)) = (entry.name(), entry.overrides());
        if self.connector.opt_ins.contains_key(name) {
            if autonomous.is_some_and(|autonomy| !autonomy.is_full()) || limits.is_some_and(|limits| !limits.is_empty())
            {
                let message = format!("{} is an opt-in, which has no terms of its own", quote(name));
                let hint = "Write its name alone, and put the terms on the tools.";
                problems.add_with_form_hint(at.clone(), message, hint, Some("Saving the grant removes them."));
                self.tools.shift_remove(name);
            }
        } else if self.connector.mcp.is_some() && name != "*" && !is_valid_id(name, ".") {
            // Only an MCP server needs this check: other connectors report any tool name that they do not declare.
            let hint = format!("Name each tool in full. {NO_EXCLUSIONS}");
            problems.add(at.clone(), format!("{} can never be a tool's name", quote(name)), hint);
            self.tools.shift_remove(name);
            self.all_tools = None;
        } else if let Some(limits) = limits {
            self.check_where(limits, at, problems);
        }
    }

    fn check_where(&mut self, limits: &Where, at: &KeyPath, problems: &mut Problems) {
        let connector = self.connector.clone();
        for (argument, allowed) in limits {
            let at = at.name("where").name(argument);
            let mut tools: Vec<&Tool> = connector.tools.values().map(|tool| &**tool).collect();
            tools.retain(|tool| tool.params.contains_key(argument));
            let is_limited =
                |tool: &&Tool| self.terms(&tool.name).is_some_and(|terms| terms.limits.get(argument) == Some(allowed));
            if tools.iter().any(is_limited) {
                tools.retain(is_limited);
            }
            for pattern in allowed.patterns().iter().map(|pattern| pattern.0.as_str()) {
                if is_exclusion(pattern, allowed, argument, &tools) {
                    let message = format!("{} does not exclude anything: each pattern only allows", quote(pattern));
                    let literal = " For a value that does start with `!`, write `\\!`.";
                    let hint = [EXCLUDE_BY_NOT, if pattern.starts_with('!') { literal } else { "" }].concat();
                    problems.add_with_form_hint(at.clone(), message, hint, Some(EXCLUDE_IN_FORM));
                    self.deny_all_values(argument, allowed);
                } else if let Err(reason) = can_match(unescape_pattern(pattern), argument, &tools) {
                    let message = format!("{} can never match {}: {reason}", quote(pattern), quote(argument));
                    problems.add(at.clone(), message, fix_hint(pattern, argument, &tools));
                }
            }
            // An exception that can never match would let through what it was meant to refuse.
            for pattern in allowed.exceptions().iter().map(|pattern| pattern.0.as_str()) {
                if let Err((reason, hint)) = check_exception(pattern, argument, &tools) {
                    problems.add(at.clone(), format!("{} would exclude nothing: {reason}", quote(pattern)), hint);
                    self.deny_all_values(argument, allowed);
                }
            }
            let is_bounded = allowed.rule().is_some_and(|rule| rule.has_bounds());
            let takes_no_number =
                |tool: &&Tool| connector.argument_path(tool, argument).is_some_and(|path| !path.can_be_number());
            if is_bounded && !tools.is_empty() && tools.iter().all(takes_no_number) {
                let message = format!("{} is never a number, so it is within no bounds", quote(argument));
                problems.add(at.clone(), message, "List the allowed values instead.");
            }
        }
    }

    /// Makes this limit allow no value.
    fn deny_all_values(&mut self, argument: &str, invalid: &Alternatives) {
        let all_terms = self.all_tools.iter_mut().chain(self.tools.values_mut());
        let limits = all_terms.filter_map(|terms| terms.limits.get_mut(argument));
        limits.filter(|allowed| *allowed == invalid).for_each(|allowed| *allowed = Alternatives::Any(Vec::new()));
    }

    fn check_routes(&mut self, at: &KeyPath, problems: &mut Problems) {
        let routes: Vec<String> = self.spec.routes.iter().map(ToString::to_string).collect();
        for (index, route) in routes.iter().enumerate() {
            if ["/!", "/[!", "/[^", "/^"].iter().any(|negation| route.contains(negation)) {
                let message = format!("{} does not exclude anything: each route only allows", quote(route));
                problems.add(at.index(index), message, NO_EXCLUSIONS);
                self.spec.routes.clear();
            } else if crate::connector::has_dot_segment(route) {
                let message = format!("{} can never match: no path has a `.` or `..` segment", quote(route));
                problems.add(at.index(index), message, "Write the path that it leads to.");
            }
        }
    }
}

fn is_exclusion(pattern: &str, allowed: &Alternatives, argument: &str, tools: &[&Tool]) -> bool {
    // Some APIs begin each id with `!`.
    let is_required = |rest| can_match(pattern, argument, tools).is_ok() && can_match(rest, argument, tools).is_err();
    // `-1` is an ordinary value, unless another alternative allows it anyway.
    let covers = |other: &Scalar| matches(&other.0, pattern) && !looks_negated(&other.0);
    pattern.trim_start().strip_prefix('!').is_some_and(|rest| !is_required(rest))
        || looks_negated(pattern) && allowed.patterns().iter().any(covers)
}

/// The error is a reason and a hint.
fn check_exception(pattern: &str, argument: &str, tools: &[&Tool]) -> Result<(), (String, String)> {
    if pattern.trim_start().starts_with('!') {
        let hint = "Leave it out. For a value that does start with `!`, write `\\!`.";
        return Err(("`not` needs no `!`".into(), hint.into()));
    }
    if let Some(hint) = foreign_syntax_hint(pattern).filter(|hint| *hint != WILDCARD_HINT) {
        return Err(("it is taken literally".into(), hint.into()));
    }
    can_match(unescape_pattern(pattern), argument, tools).map_err(|reason| (reason, fix_hint(pattern, argument, tools)))
}

fn looks_negated(pattern: &str) -> bool {
    let plain = pattern.trim_start().to_lowercase();
    NEGATIONS.iter().any(|negation| plain.starts_with(negation))
        || plain.contains("[^")
        || plain.match_indices('!').any(|(at, _)| !plain[..at].ends_with(char::is_alphanumeric))
}

/// Passes if any tool accepts a matching value, or if there are no tools, as for an MCP server before discovery.
fn can_match(glob: &str, argument: &str, tools: &[&Tool]) -> Result<(), String> {
    if glob.contains('*') && !matches(glob, &glob.replace('*', "x")) {
        return Err("a pattern with `*` matches no value that has a `.` or `..` segment".into());
    }
    let reasons: Option<Vec<_>> = tools.iter().map(|tool| tool.can_match(argument, glob).err()).collect();
    reasons.into_iter().flatten().next().map_or(Ok(()), Err)
}

fn fix_hint(pattern: &str, argument: &str, tools: &[&Tool]) -> String {
    let works = |other: &str| can_match(other, argument, tools).is_ok();
    let other_case = [pattern.to_lowercase(), pattern.to_uppercase()].into_iter().find(|other| works(other));
    if let Some(hint) = foreign_syntax_hint(pattern) {
        hint.into()
    } else if pattern.contains([';', ' ']) {
        LIST_HINT.into()
    } else if pattern.contains(['?', '+', '%', '\\', '(']) {
        WILDCARD_HINT.into()
    } else if let Some(other) = other_case {
        format!("Case matters. Did you mean {}?", quote(&other))
    } else if let Some((_, name)) = pattern.rsplit_once('/').filter(|(_, name)| works(name)) {
        format!("Write {} alone, and limit what comes before it by its own argument.", quote(name))
    } else {
        "Write a value that the argument takes: `keyhatch connector show ID --json` gives its schema.".into()
    }
}

const LIST_HINT: &str = "Give each alternative by itself: in a list such as `[a, b]`, or with `--where KEY=` again.";
const WILDCARD_HINT: &str = "Only `*` is special. It stands for any text, and a pattern matches the whole value.";

/// The hint for a pattern that looks like a list, a shell's glob or a regular expression, or has stray spaces.
fn foreign_syntax_hint(pattern: &str) -> Option<&'static str> {
    let compared = pattern.strip_prefix(['<', '>']).map(|rest| rest.trim_start_matches(['=', ' ', '-']));
    if compared.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.parse::<f64>().is_ok()) {
        Some("For a bound, write `{\"max\": 5000}` or `{\"min\": 1}`, or `--where 'KEY<=5000'`.")
    } else if pattern.trim() != pattern || pattern.contains(is_hidden) {
        Some("Remove the spaces or hidden characters.")
    } else if pattern.contains([',', '|']) {
        Some(LIST_HINT)
    } else if pattern.contains('[') || pattern.starts_with('^') || pattern.ends_with('$') {
        Some(WILDCARD_HINT)
    } else {
        None
    }
}
