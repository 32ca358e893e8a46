//! Checks what the schema of an agent's profile cannot.

use std::path::{Component, Path};

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{AgentLogin, AgentProfile, PLACEHOLDERS, Placeholders};
use crate::connector::{Auth, Catalogue};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{is_valid_id, quote, suggest};

pub(super) fn check(profile: &AgentProfile, connectors: &Catalogue, problems: &mut Problems) {
    let top = KeyPath::default();
    if profile.schema != 1 {
        problems.add(top.name("schema"), "this program does not know that version", "Write `schema: 1`.");
    }
    if profile.program.is_empty() || profile.program.contains('/') {
        problems.add(top.name("program"), "this is not a program's name", "Put its folder in `search`.");
    }
    if profile.models.is_empty() {
        problems.add(top.name("models"), "an agent needs a model", "Add one such as `{ connector: openai }`.");
    }
    check_host_paths(&profile.search, &top.name("search"), problems);
    check_host_paths(&profile.expose, &top.name("expose"), problems);
    let files = profile.project_files.keys().map(|name| (top.name("project_files").name(name), name));
    let folders = profile.project_folders.iter().enumerate();
    let folders = folders.map(|(index, name)| (top.name("project_folders").index(index), name));
    for (at, _) in files.chain(folders).filter(|(_, name)| depth(name) != Some(2)) {
        problems.add(at, "this is not `FOLDER/NAME`", "Write a path of two names.");
    }
    let common = blank(PLACEHOLDERS.into_iter());
    for (index, value) in profile.args.iter().enumerate() {
        check_placeholders(value, &common, top.name("args").index(index), problems);
    }
    check_settings(&profile.env, &profile.files, &common, &top, problems);
    for (index, model) in profile.models.iter().enumerate() {
        let at = top.name("models").index(index);
        // A profile could otherwise grant any of the user's accounts.
        if !connectors.get(&model.connector).is_some_and(|connector| connector.serves_models()) {
            let known = connectors.values().filter(|it| it.serves_models()).map(|it| it.id.as_str());
            let message = "a profile grants only a connector with `category: models`";
            problems.add(at.name("connector"), message, suggest(&model.connector, known));
        }
        let shown = model.login.iter().flat_map(|login| login.shown.keys().map(String::as_str));
        check_settings(&model.env, &model.files, &blank(PLACEHOLDERS.into_iter().chain(shown)), &at, problems);
        if let Some(login) = &model.login {
            check_login(login, &at.name("login"), problems);
        }
    }
}

/// These keys have Keyhatch read the user's files and variables, or leave a folder unguarded.
pub(super) fn refuse_widening(profile: &AgentProfile, problems: &mut Problems) {
    let top = KeyPath::default();
    let paths =
        [("search", &profile.search), ("expose", &profile.expose), ("project_folders", &profile.project_folders)];
    let paths = paths.into_iter().filter(|(_, paths)| !paths.is_empty()).map(|(key, _)| top.name(key));
    let logins = profile.models.iter().enumerate().filter(|(_, model)| model.login.is_some());
    for at in paths.chain(logins.map(|(index, _)| top.name("models").index(index).name("login"))) {
        problems.add(
            at,
            "this key widens the sandbox, and the file is where a clone or a guest could have written it",
            "Read the file, copy it to ~/.config/keyhatch/agents/NAME.yaml, and use `--agent NAME`.",
        );
    }
}

fn check_login(login: &AgentLogin, at: &KeyPath, problems: &mut Problems) {
    if login.file.is_empty() != login.token.is_none() || login.file.is_empty() && login.env.is_none() {
        problems.add(at.clone(), "this does not say where the token is", "Write `env`, or both `file` and `token`.");
    }
    check_host_paths(&login.file, &at.name("file"), problems);
    let pointers = [("token", &login.token), ("expires_at", &login.expires_at)];
    let pointers = pointers.into_iter().filter_map(|(key, pointer)| Some((at.name(key), pointer.as_ref()?)));
    let shown = login.shown.iter().map(|(name, pointer)| (at.name("shown").name(name), pointer));
    for (at, _) in pointers.chain(shown).filter(|(_, pointer)| !pointer.starts_with('/')) {
        problems.add(at, "this is not a JSON Pointer", "Write one such as `/tokens/access_token`.");
    }
    for (name, _) in login.shown.iter().filter(|(_, pointer)| login.token.as_ref() == Some(*pointer)) {
        problems.add(at.name("shown").name(name), "this is the token", "Give the agent `keyhatch-stand-in`.");
    }
    if let Some(auth) = &login.auth {
        Auth::build(auth, &login.hosts, &at.name("auth"), problems);
    }
}

fn check_settings(
    env: &IndexMap<String, Value>,
    files: &IndexMap<String, Map<String, Value>>,
    known: &Placeholders,
    at: &KeyPath,
    problems: &mut Problems,
) {
    for (name, value) in env {
        let at = at.name("env").name(name);
        if !is_valid_id(name, "") {
            problems.add(at.clone(), "this is not a variable's name", "Use letters, digits and `_`.");
        }
        check_placeholders(value, known, at, problems);
    }
    for (name, content) in files {
        let at = at.name("files").name(name);
        if depth(name).is_none() {
            problems.add(at.clone(), "this is not a path within the home", "Write one such as `.acme/settings.json`.");
        }
        check_placeholders(&Value::Object(content.clone()), known, at, problems);
    }
}

fn check_placeholders(value: &Value, known: &Placeholders, at: KeyPath, problems: &mut Problems) {
    if let Err(name) = known.fill(value) {
        let hint = suggest(&name, known.0.keys().map(String::as_str));
        problems.add(at, format!("there is no placeholder {}", quote(&name)), hint);
    }
}

fn check_host_paths(paths: &[String], at: &KeyPath, problems: &mut Problems) {
    let is_absolute = |path: &str| ["/", "~/", "$"].iter().any(|start| path.starts_with(start));
    for (index, _) in paths.iter().enumerate().filter(|(_, path)| !is_absolute(path)) {
        problems.add(at.index(index), "this path is relative", "Start it with `/`, `~/` or `$VARIABLE/`.");
    }
}

/// The number of names in a relative path that stays within its folder.
fn depth(path: &str) -> Option<usize> {
    let is_plain = Path::new(path).components().all(|part| matches!(part, Component::Normal(name) if name != "~"));
    Some(Path::new(path).components().count()).filter(|depth| is_plain && *depth > 0)
}

fn blank<'a>(names: impl Iterator<Item = &'a str>) -> Placeholders {
    Placeholders(names.map(|name| (name.to_string(), String::new())).collect())
}
