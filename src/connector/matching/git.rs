//! Git's smart HTTP protocol: which service a request is for, and the ref updates of a push.

use std::borrow::Cow;

use http::Method;
use serde_json::{Map, Value, json};

use crate::connector::declaration::GitService;
use crate::model::git_packet::{MAX_PACKET_BYTES, next_packet};
use crate::model::request::Request;

impl GitService {
    fn program(self) -> &'static str {
        match self {
            Self::Fetch => "git-upload-pack",
            Self::Push => "git-receive-pack",
        }
    }

    /// The repository's path, if `request` is this service's ref discovery (GET) or its RPC (POST).
    pub(super) fn repository<'a>(self, request: &Request, segments: &'a [Cow<'_, str>]) -> Option<Vec<&'a str>> {
        let query = request.query.as_str();
        let repository = match (&request.method, segments) {
            (&Method::GET, [start @ .., info, refs]) if info == "info" && refs == "refs" => {
                (query.strip_prefix("service=") == Some(self.program())).then_some(start)
            }
            (&Method::POST, [start @ .., last]) if last == self.program() && query.is_empty() => Some(start),
            _ => None,
        };
        let mut repository: Vec<&str> = repository?.iter().map(Cow::as_ref).collect();
        let name = repository.last_mut()?;
        *name = name.strip_suffix(".git").unwrap_or(name);
        Some(repository)
    }

    /// Whether a lenient server could route these path segments to a git endpoint.
    pub(super) fn is_git_path(segments: &[String]) -> bool {
        segments.ends_with(&["info".into(), "refs".into()])
            || segments.last().is_some_and(|last| [Self::Fetch, Self::Push].iter().any(|own| own.program() == last))
    }
}

/// The commands at the start of a push's body, before the packfile.
#[derive(Debug, Default)]
pub struct PushCommands<'a> {
    /// Each ref, with its commit before and after.
    pub updates: Vec<[&'a str; 3]>,
    pub capabilities: &'a str,
    options: Vec<&'a str>,
    /// The bytes that the other fields were parsed from.
    pub raw: &'a [u8],
}

impl<'a> PushCommands<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, &'static str> {
        let (mut rest, mut push) = (body, Self::default());
        while let Some(line) = next_line(&mut rest)? {
            if line.strip_prefix("shallow ").is_some_and(is_object_id) {
                continue;
            }
            let (command, capabilities) = line.split_once('\0').unwrap_or((line, ""));
            if push.updates.is_empty() {
                push.capabilities = capabilities;
            } else if command != line {
                return Err(MALFORMED);
            }
            match command.split(' ').collect::<Vec<_>>()[..] {
                [old, new, name] if is_object_id(old) && is_object_id(new) && is_ref(name) => {
                    push.updates.push([name, old, new])
                }
                ["push-cert"] => return Err("a signed push cannot be checked"),
                _ => return Err(MALFORMED),
            }
        }
        if push.capabilities.contains("push-options") {
            while let Some(option) = next_line(&mut rest)? {
                push.options.push(option);
            }
        }
        // A body with no update is git's probe request, which holds only a flush packet.
        if !(rest.is_empty() || rest.starts_with(b"PACK") && !push.updates.is_empty()) {
            return Err(MALFORMED);
        }
        Ok(Self { raw: &body[..body.len() - rest.len()], ..push })
    }

    pub(super) fn add_to_args(&self, args: &mut Map<String, Value>) {
        let updates = self.updates.iter().map(|[name, old, new]| json!({"ref": name, "old": old, "new": new}));
        args.insert("ref".into(), self.updates.iter().map(|[name, ..]| *name).collect());
        args.insert("updates".into(), updates.collect());
        if !self.options.is_empty() {
            args.insert("push_options".into(), self.options.clone().into());
        }
    }
}

/// Adds `no-thin` to the capabilities in the `start` of a ref advertisement. Returns `None` until they have arrived.
pub fn forbid_thin_packs(start: &[u8]) -> Option<Vec<u8>> {
    let mut rest = start;
    loop {
        let before = &start[..start.len() - rest.len()];
        if let Some(line) = next_packet(&mut rest)?.filter(|line| line.contains(&0)) {
            let line = [line.strip_suffix(b"\n").unwrap_or(line), b" no-thin\n"].concat();
            let length = Some(line.len() + 4).filter(|length| *length <= MAX_PACKET_BYTES)?;
            return Some([before, format!("{length:04x}").as_bytes(), &line, rest].concat());
        }
    }
}

const MALFORMED: &str = "the push's list of refs is malformed, or too long";

/// One pkt-line of text, or `None` for a flush.
fn next_line<'a>(rest: &mut &'a [u8]) -> Result<Option<&'a str>, &'static str> {
    let line = next_packet(rest).ok_or(MALFORMED)?.map(str::from_utf8).transpose().map_err(|_| MALFORMED)?;
    Ok(line.map(|line| line.strip_suffix('\n').unwrap_or(line)))
}

fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn is_ref(name: &str) -> bool {
    name.starts_with("refs/")
        && !["..", "//", "@{"].iter().any(|part| name.contains(part))
        && !name.contains(|c: char| c.is_control() || c.is_whitespace() || "~^:?*[\\".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(lines: &[&str], tail: &str) -> String {
        let ids = format!("{} {}", "0".repeat(40), "a".repeat(40));
        let lines = lines.iter().map(|line| line.replace("IDS", &ids));
        lines.map(|line| format!("{:04x}{line}", line.len() + 4)).collect::<String>() + tail
    }

    #[test]
    fn every_ref_of_a_push_is_found() {
        let text = body(&["IDS refs/heads/a\0 report-status push-options", "IDS refs/tags/b\n"], "00000005x0000PACK…");
        let push = PushCommands::parse(text.as_bytes()).unwrap();
        assert_eq!(push.updates.iter().map(|[name, ..]| *name).collect::<Vec<_>>(), ["refs/heads/a", "refs/tags/b"]);
        assert_eq!((push.options, push.raw), (vec!["x"], text.strip_suffix("PACK…").unwrap().as_bytes()));
    }

    #[test]
    fn a_push_that_could_hide_a_ref_is_refused() {
        let hidden = format!("0000{}", body(&["IDS refs/heads/main"], "0000"));
        for text in [
            body(&["IDS refs/heads/a"], ""),
            body(&["IDS refs/heads/a"], &hidden),
            body(&["IDS refs/heads/a", "IDS refs/heads/b\0 push-options"], "0000"),
            body(&["IDS refs/heads/agent/../main"], "0000"),
            body(&["IDS main"], "0000"),
            body(&["push-cert\0 report-status"], "0000"),
            hidden.clone(),
            "0001".into(),
            "+005a".into(),
        ] {
            assert!(PushCommands::parse(text.as_bytes()).is_err(), "{text:?}");
        }
    }
}
