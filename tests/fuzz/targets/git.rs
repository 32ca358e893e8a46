//! Input: a request to a git host, as `guest_request` takes it. It is read again as git's own server would read it.
#![no_main]

use std::sync::LazyLock;

use keyhatch_fuzz::connector::{Connector, Dialect, identify_call};
use keyhatch_fuzz::oracle::{check, decoded_segments, guest_request};
use serde_json::json;

static GITHUB: LazyLock<Connector> =
    LazyLock::new(|| check(include_str!("../../../config/connectors/github.yaml")).unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(request) = guest_request("github.com", data) else { return };
    let Ok((tool, args)) = identify_call(GITHUB.match_url(&request), &request) else { return };

    let segments = decoded_segments(&request.path);
    let [owner, repo, rest @ ..] = &segments[..] else { panic!("{}", request.path) };
    let named = ["owner", "repo"].map(|name| args[name].as_str().unwrap().as_bytes());
    assert_eq!(named, [owner, repo.strip_suffix(b".git").unwrap_or(repo)]);

    // The host also serves archives and Git LFS.
    if !matches!(tool.dialect, Dialect::Git(_)) {
        return assert!(request.method != "POST" || !request.path.ends_with("-pack"), "{}", request.path);
    }
    let service = if tool.name == "git_push" { "git-receive-pack" } else { "git-upload-pack" };
    if request.method == "GET" {
        assert_eq!(rest, [b"info", b"refs"]);
        let query: Vec<_> = url::form_urlencoded::parse(request.query.as_str().as_bytes()).collect();
        return assert_eq!(query, [("service".into(), service.into())]);
    }
    assert_eq!((request.method.as_str(), rest), ("POST", &[service.as_bytes().to_vec()][..]));
    if tool.name == "git_push" {
        let refs = refs_updated(&request.body).expect("git would not read this push");
        assert_eq!(args.get("ref").unwrap_or(&json!([])), &json!(refs));
        assert_eq!(tool.is_push_preflight(&args), refs.is_empty());
        // What a person approves must be all that says which refs change.
        assert_eq!(refs_updated(tool.dialect.approved_bytes(&request).unwrap()), Some(refs));
    }
});

/// After the grammar of gitprotocol-pack(5), and lenient about all but the framing.
fn refs_updated(mut body: &[u8]) -> Option<Vec<String>> {
    let mut refs = Vec::new();
    loop {
        let length =
            body.get(..4)?.iter().try_fold(0, |sum, digit| Some(sum * 16 + char::from(*digit).to_digit(16)?))?;
        if length == 0 {
            return Some(refs);
        }
        let (packet, rest) = body.split_at_checked(length as usize)?;
        let line = packet.get(4..)?;
        let command = line.strip_suffix(b"\n").unwrap_or(line).split(|byte| *byte == 0).next()?;
        if !command.starts_with(b"shallow ") {
            refs.push(String::from_utf8_lossy(command.splitn(3, |byte| *byte == b' ').nth(2)?).into());
        }
        body = rest;
    }
}
