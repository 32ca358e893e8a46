//! The files in `deploy/`.

mod compose;
mod dist;
mod kubernetes;
mod monitoring;

use serde_json::{Value, json};

use crate::support::*;

fn deployed(path: &str) -> String {
    repository().join("deploy").join(path).to_str().unwrap().into()
}

fn read(path: &str) -> String {
    std::fs::read_to_string(deployed(path)).unwrap()
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}
