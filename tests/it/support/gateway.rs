//! A running `keyhatch serve`, and a plain HTTP client for it.

use std::io::Read;
use std::time::Duration;

use http::HeaderMap;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{ADMIN_TOKEN, Process, TestDir, eventually};

pub struct Gateway {
    pub process: Process,
    pub guest: String,
    pub admin: String,
    pub metrics: String,
}

#[derive(Debug)]
pub struct TestResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    /// Whether the body ended as its framing promised.
    pub complete: bool,
}

impl Gateway {
    /// Its log is `serve.log`.
    pub fn start(dir: &TestDir) -> Self {
        Self::once_listening(dir, dir.spawn(&mut dir.keyhatch_command(&["serve"]), "serve.log"), "serve.log")
    }

    pub fn once_listening(dir: &TestDir, mut process: Process, log: &str) -> Self {
        let line = eventually("the gateway to listen", || {
            assert!(process.0.try_wait().unwrap().is_none(), "the gateway stopped: {}", dir.read(log));
            let log = dir.read(log);
            log.lines().filter_map(|line| line.parse::<Value>().ok()).find(|line| line["message"] == "listening")
        });
        let address = |name: &str| line[name].as_str().unwrap().to_string();
        Self { process, guest: address("guest"), admin: address("admin"), metrics: address("metrics") }
    }

    pub fn url(&self) -> String {
        format!("http://{}/connector", self.guest)
    }

    pub fn post(&self, token: &str, body: impl ToString) -> TestResponse {
        let request = http().post(self.url()).header("authorization", format!("Bearer {token}"));
        request.send(body.to_string()).unwrap().into()
    }

    pub fn call(&self, token: &str, connector: &str, tool: &str, args: Value) -> TestResponse {
        self.post(token, json!({"verb": "call", "connector": connector, "tool": tool, "args": args}))
    }

    /// `line` is a method and a path, such as `GET /api/calls`. A `null` body is left out.
    pub fn api(&self, line: &str, body: Value) -> TestResponse {
        self.api_with(line, &[("authorization", &format!("Bearer {ADMIN_TOKEN}"))], body)
    }

    pub fn api_with(&self, line: &str, headers: &[(&str, &str)], body: Value) -> TestResponse {
        let (method, path) = line.split_once(' ').unwrap();
        let request = http::Request::builder().method(method).uri(format!("http://{}{path}", self.admin));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        http().run(request.body(body).unwrap()).unwrap().into()
    }

    pub fn probe(&self, path: &str) -> TestResponse {
        http().get(format!("http://{}{path}", self.metrics)).call().unwrap().into()
    }

    pub fn stop(&mut self) {
        self.process.signal(Signal::TERM);
        assert!(self.process.0.wait().unwrap().success());
    }

    pub fn kill(&mut self) {
        self.process.signal(Signal::KILL);
        self.process.0.wait().unwrap();
    }
}

pub fn http() -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    config.timeout_global(Some(Duration::from_secs(90))).build().into()
}

impl From<http::Response<ureq::Body>> for TestResponse {
    fn from(response: http::Response<ureq::Body>) -> Self {
        let (head, body) = response.into_parts();
        let mut bytes = Vec::new();
        let complete = body.into_reader().read_to_end(&mut bytes).is_ok();
        Self {
            status: head.status.as_u16(),
            headers: head.headers,
            body: String::from_utf8_lossy(&bytes).into(),
            complete,
        }
    }
}

impl TestResponse {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        self.body.parse().unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!((200..300).contains(&self.status) && self.complete, "{self:?}");
        self
    }

    /// Asserts that the gateway itself answered with `code`, and gives its message and hint.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> String {
        assert_eq!((self.status, self.header("keyhatch-error")), (status, Some(code)), "{}", self.body);
        let error = &self.json()["error"];
        assert_eq!(error["code"], code);
        assert_ne!(error["hint"], "");
        format!("{} {}", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap())
    }
}
