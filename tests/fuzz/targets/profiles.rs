//! Input: an agent's profile. One that passes must be safe to start, and may widen the sandbox only if it is the user's.
#![no_main]

use std::io::Write;
use std::sync::{Arc, LazyLock};

use keyhatch_fuzz::config::{AgentProfile, Document, ModelAccess, PLACEHOLDERS, Placeholders, host_paths};
use keyhatch_fuzz::connector::Catalogue;
use keyhatch_fuzz::mutate;
use keyhatch_fuzz::oracle::{assert_safe_to_print, assert_well_reported, check};
use serde_json::Value;

static CONNECTORS: LazyLock<Catalogue> = LazyLock::new(|| {
    let declare = |(id, category): (&str, &str)| {
        let tools = "[{ name: get, method: GET, url: 'https://api.example/' }]";
        let text = format!("{{ schema: 1, id: {id}, category: {category}, hosts: [api.example], tools: {tools} }}");
        (id.to_string(), Arc::new(check(&text).unwrap()))
    };
    Catalogue::new(&[], [("anthropic", "models"), ("openai", "models"), ("github", "code")].map(declare).into())
});

/// A project's path can be any text, even one that looks like a placeholder or ends a JSON string.
const AWKWARD: &str = "\"}, {{prompt}} \\";

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::document(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let document = match Document::parse("input", text) {
        Ok(document) => document,
        Err(fault) => return assert_well_reported(&[fault], text),
    };
    let profile = match AgentProfile::check(document, &CONNECTORS) {
        Ok(profile) => profile,
        Err(faults) => return assert_well_reported(&faults.0, text),
    };
    assert!(!profile.program.is_empty() && !profile.program.contains('/') && !profile.models.is_empty());
    for name in profile.project_files.keys().chain(&profile.project_folders) {
        assert_eq!(depth(name), Some(2), "{name:?}");
    }
    // A relative one would be looked for in the project.
    let outside = [host_paths(&profile.search), host_paths(&profile.expose), profile.login_files()].concat();
    assert!(outside.iter().all(|path| path.is_absolute()), "{outside:?}");
    profile.models.iter().for_each(|model| check_start(&profile, model));

    let widens = !(profile.search.is_empty() && profile.expose.is_empty() && profile.project_folders.is_empty())
        || profile.models.iter().any(|model| model.login.is_some());
    let mut cloned = tempfile::NamedTempFile::with_suffix(".yaml").unwrap();
    cloned.write_all(text.as_bytes()).unwrap();
    let refusal = AgentProfile::load(cloned.path().to_str().unwrap(), &CONNECTORS).err().map(|error| error.to_string());
    assert_eq!(refusal.is_some(), widens, "{refusal:?}");
    assert_safe_to_print(&refusal.unwrap_or_default());
});

/// What `run` does with the profile, if it is `model` whose key or login is found.
fn check_start(profile: &AgentProfile, model: &ModelAccess) {
    assert!(["anthropic", "openai"].contains(&model.connector.as_str()));
    let mut names = Vec::from(PLACEHOLDERS.map(String::from));
    if let Some(login) = &model.login {
        assert!(login.env.is_some() || login.token.is_some() && !login.file.is_empty());
        assert!(login.shown.values().all(|pointer| pointer.starts_with('/') && Some(pointer) != login.token.as_ref()));
        names.extend(login.shown.keys().cloned());
    }
    let mut values = profile.args.clone();
    for (name, value) in profile.env.iter().chain(&model.env) {
        assert!(!name.is_empty() && !name.contains(['=', '\0']), "{name:?}");
        values.push(value.clone());
    }
    for (name, content) in profile.files.iter().chain(&model.files) {
        assert!(depth(name).is_some_and(|depth| depth > 0), "{name:?}");
        values.push(content.clone().into());
    }
    let placeholders = Placeholders(names.iter().map(|name| (name.clone(), AWKWARD.into())).collect());
    for value in values {
        assert_eq!(placeholders.fill(&value), Ok(filled(&value, &names)));
    }
}

/// The number of names in a path that stays within its folder.
fn depth(path: &str) -> Option<usize> {
    let names = Vec::from_iter(path.split('/').filter(|name| !["", "."].contains(name)));
    (!path.starts_with('/') && !names.contains(&"..") && !names.contains(&"~")).then_some(names.len())
}

fn filled(value: &Value, names: &[String]) -> Value {
    match value {
        Value::String(text) => filled_text(text, names).into(),
        Value::Array(items) => items.iter().map(|item| filled(item, names)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, it)| (filled_text(key, names), filled(it, names))).collect(),
        other => other.clone(),
    }
}

/// Tries each placeholder at each character.
fn filled_text(mut rest: &str, names: &[String]) -> String {
    let is_name = |name: &&String| name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == ':');
    let (mut text, quoted) = (String::new(), Value::from(AWKWARD).to_string());
    while let Some(first) = rest.chars().next() {
        let mut after_names = names
            .iter()
            .filter(is_name)
            .filter_map(|name| Some((name.is_empty(), rest.strip_prefix("{{")?.strip_prefix(name.as_str())?)));
        let as_json =
            after_names.clone().find_map(|(_, after)| Some((quoted.as_str(), after.strip_prefix(":json}}")?)));
        let plain = after_names.find_map(|(is_empty, after)| after.strip_prefix("}}").filter(|_| !is_empty));
        let (piece, after) = as_json.or(plain.map(|after| (AWKWARD, after))).unwrap_or(rest.split_at(first.len_utf8()));
        text += piece;
        rest = after;
    }
    text
}
