//! `run --agent`, as an ordinary user, with stand-ins for the models' hosts and for GitHub.

mod logins;
mod model;
mod picture;
mod profiles;
mod project_folders;
mod real;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;

use super::user::{REPOSITORY, User};
use super::*;

const KEY: &str = "made-up-model-key-4f7a1c9e2b8d6035";
const HOSTS: [&str; 6] =
    ["api.anthropic.com", "api.openai.com", "chatgpt.com", "github.com", "api.github.com", "other.test"];
const CLAUDE_LOGIN: &str = "~/.claude/.credentials.json";
const CODEX_LOGIN: &str = "~/.codex/auth.json";

struct Laptop {
    user: User,
    /// Its upstream stands in for `HOSTS`. No other name can be looked up.
    servers: Setup,
}

impl Laptop {
    fn new() -> Self {
        let (user, mut servers) = (User::new(REPOSITORY), Setup::new());
        servers.stand_in_for(&HOSTS);
        user.dir.write("ca.pem", servers.ca.pem());
        user.dir.write("config.yaml", json!({"egress": servers.config["egress"]}).to_string());
        Self { user, servers }
    }

    /// Installs a program of that name which runs its last argument as a script.
    fn with_fake(name: &str) -> Self {
        let laptop = Self::new();
        laptop.user.dir.write_program(&format!("bin/{name}"), r#"for last; do :; done; eval "$last""#);
        laptop
    }

    fn set(&mut self, name: &str, value: &str) {
        self.user.dir.env.insert(name.into(), value.into());
    }

    /// Writes a file in the home, as the user.
    fn save(&self, path: &str, content: impl ToString) {
        let script = format!("mkdir -p $(dirname {path}) && cat >{path}");
        Output::of(&mut self.user.command(&script, ""), &content.to_string()).ok();
    }

    /// `script` is the agent's last argument.
    fn run(&self, flags: &str, script: &str) -> Output {
        Output::of(&mut self.user.command(&format!("exec keyhatch run {flags} -- \"$GUEST\""), script), "")
    }

    fn requests_to(&self, host: &str) -> Vec<ReceivedRequest> {
        self.servers.upstream.requests().into_iter().filter(|seen| seen.host == host).collect()
    }
}

fn jwt(claims: Value, signature: &str) -> String {
    format!("{}.{}.{signature}", BASE64URL.encode(r#"{"alg":"RS256"}"#), BASE64URL.encode(claims.to_string()))
}

fn claude_login(token: &str, expires_at: i64) -> Value {
    json!({"claudeAiOauth": {
        "accessToken": token, "refreshToken": format!("refresh-{KEY}"), "expiresAt": expires_at * 1000,
        "scopes": ["user:inference"], "subscriptionType": "enterprise",
    }})
}

/// Each of its secrets holds `KEY`.
fn codex_login(expires_at: i64) -> Value {
    let account = json!({"chatgpt_account_id": "account-7", "chatgpt_user_id": "user-1", "chatgpt_plan_type": "plus"});
    json!({"auth_mode": "chatgpt", "OPENAI_API_KEY": null, "tokens": {
        "id_token": jwt(json!({"email": "ada@api.test", "https://api.openai.com/auth": account}), KEY),
        "access_token": jwt(json!({"exp": expires_at}), KEY),
        "refresh_token": format!("refresh-{KEY}"),
        "account_id": "account-7",
    }})
}
