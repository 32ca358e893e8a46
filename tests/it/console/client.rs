//! A browser with no script: a cookie, and forms.

use super::*;

pub struct Client {
    pub address: String,
    pub cookie: String,
    pub csrf: String,
}

impl Client {
    pub fn stranger(world: &World) -> Self {
        Self { address: world.gateway.admin.clone(), cookie: String::new(), csrf: String::new() }
    }

    pub fn admin(world: &World) -> Self {
        Self::signed_in(world, ADMIN_TOKEN, "Ada")
    }

    pub fn signed_in(world: &World, token: &str, name: &str) -> Self {
        let mut client = Self::stranger(world);
        let response = client.post("/login", &[("token", token), ("name", name)]);
        client.cookie = response.header("set-cookie").unwrap().split(';').next().unwrap().into();
        client.csrf = between(&client.page("/approvals"), r#"name="csrf" value=""#, "\"");
        client
    }

    pub fn get(&self, path: &str) -> TestResponse {
        self.send("GET", path, &[], &[])
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        self.get(path).ok().body
    }

    pub fn post(&self, path: &str, form: &[(&str, &str)]) -> TestResponse {
        self.send("POST", path, &[], &[form, &[("csrf", &self.csrf)]].concat())
    }

    /// Posts a form that is about the workspace `team` as it now stands.
    pub fn change(&self, world: &World, path: &str, form: &[(&str, &str)]) -> TestResponse {
        let etag = api(world, "GET /api/workspaces/team", Value::Null)["etag"].take();
        self.post(path, &[form, &[("etag", etag.as_str().unwrap())]].concat())
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], form: &[(&str, &str)]) -> TestResponse {
        let request = http::Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        http().run(request.header("cookie", &self.cookie).body(body).unwrap()).unwrap().into()
    }
}

impl TestResponse {
    /// Asserts that a form was accepted, and returns the redirect's target.
    #[track_caller]
    pub fn taken(&self) -> String {
        assert_eq!(self.status, 303, "{}", self.words());
        self.header("location").unwrap().into()
    }

    #[track_caller]
    pub fn problem(&self, status: u16, message: &str) {
        assert_eq!(self.status, status, "{}", self.words());
        assert_contains(&self.words(), message);
    }

    /// A page's own text, with one space wherever there was markup.
    pub fn words(&self) -> String {
        let main = self.body.split_once("<main").map_or(&*self.body, |(_, main)| main);
        let texts = main.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
        texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }
}

#[track_caller]
pub fn between(text: &str, start: &str, end: &str) -> String {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("{start:?} is not in:\n{text}"));
    rest.split_once(end).unwrap().0.into()
}
