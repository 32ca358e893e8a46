//! jq expressions as pure functions: the same JSON in always gives the same JSON out, and nothing else happens.

use std::fmt;

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, RunPtr, Vars, native};
use jaq_json::{Num, Val};
use serde_json::Value;

use super::json::parse_strict;
use super::text::{quote, shorten};

/// They read the environment or the clock, write to the log, or end the process.
const IMPURE: [&str; 10] = [
    "env",
    "now",
    "localtime",
    "strflocaltime",
    "halt",
    "halt_error",
    "debug",
    "debug_empty",
    "stderr",
    "stderr_empty",
];
/// Of a result, roughly in bytes of JSON.
const LARGEST_RESULT: usize = 32 << 20;
const DEEPEST_RESULT: usize = 256;

type Data = JustLut<Val>;

pub struct Expression(jaq_core::Filter<Data>);

impl Expression {
    /// `code` may use the variable `$args`.
    pub fn compile(code: &str) -> Result<Self, String> {
        let defs = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
        let funs = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
        // jaq's own follows any nesting, until the stack overflows.
        let fromjson: native::Filter<RunPtr<Data>> = ("fromjson", native::v(0), |cv| native::bome(from_json(&cv.1)));
        let funs = funs.filter(|(name, ..)| !IMPURE.contains(name) && *name != "fromjson");

        let arena = Arena::default();
        let loader = Loader::new(defs.filter(|def| !IMPURE.contains(&def.name)));
        let modules = loader.load(&arena, File { code, path: () }).map_err(syntax_fault)?;
        load::import(&modules, |_| Err(String::new())).map_err(syntax_fault)?;
        let compiler =
            Compiler::default().with_funs(funs.chain([native::run::<Data>(fromjson)])).with_global_vars(["$args"]);
        compiler.compile(modules).map(Self).map_err(|errors| {
            let names = errors.iter().flat_map(|(_, names)| names).map(|(name, _)| quote(name));
            format!("{} is not defined here", names.take(1).collect::<String>())
        })
    }

    /// The one value that it gives, if any. An error can quote `input` at any length.
    pub fn run(&self, input: &Input, args: &Input) -> Result<Option<Value>, String> {
        let context = Ctx::<Data>::new(&self.0.lut, Vars::new([args.0.clone()]));
        let mut results = self.0.id.run((context, input.0.clone())).map(|result| {
            result.map_err(|exception| match exception.get_err().map(|error| error.into_val()) {
                Ok(Val::TStr(text)) => String::from_utf8_lossy(&text).into_owned(),
                _ => "the expression failed".into(),
            })
        });
        match (results.next().transpose()?, results.next().transpose()?) {
            (_, Some(_)) => Err("the expression gave more than one value".into()),
            (result, None) => result.map(|result| to_json(&result, 0, &mut 0)).transpose(),
        }
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Expression")
    }
}

/// JSON in the form that expressions work on, so that several can share it.
pub struct Input(Val);

impl From<&Value> for Input {
    fn from(value: &Value) -> Self {
        Self(to_val(value))
    }
}

fn syntax_fault(errors: load::Errors<&str, ()>) -> String {
    let expected = |what: &str, rest: &str| match rest {
        "" => format!("expected {what} at the end"),
        _ => format!("expected {what} at {}", quote(&shorten(rest, 30))),
    };
    let fault = errors.first().and_then(|(_, error)| match error {
        load::Error::Io(_) => None,
        load::Error::Lex(faults) => faults.first().map(|(what, rest)| expected(what.as_str(), rest)),
        load::Error::Parse(faults) => faults.first().map(|(what, rest)| expected(what.as_str(), rest)),
    });
    fault.unwrap_or("`import` and `include` are not available".into())
}

fn from_json(text: &Val) -> jaq_json::ValR {
    let Val::TStr(text) = text else { return Err(jaq_json::Error::str("only a string can be parsed")) };
    parse_strict(text).map(|value| to_val(&value)).map_err(jaq_json::Error::str)
}

fn to_val(value: &Value) -> Val {
    match value {
        Value::Null => Val::Null,
        Value::Bool(flag) => Val::Bool(*flag),
        Value::Number(number) => {
            let parsed = jaq_json::read::parse_single_num(number.as_str().as_bytes());
            Val::Num(parsed.unwrap_or_else(|| Num::Dec(number.to_string().into())))
        }
        Value::String(text) => text.clone().into(),
        Value::Array(items) => items.iter().map(to_val).collect(),
        Value::Object(fields) => {
            Val::obj(fields.iter().map(|(key, field)| (key.clone().into(), to_val(field))).collect())
        }
    }
}

/// jq shares a value that it repeats and JSON cannot, so `size` is counted on the way.
fn to_json(value: &Val, depth: usize, size: &mut usize) -> Result<Value, String> {
    *size += 16 + if let Val::TStr(text) | Val::BStr(text) = value { text.len() } else { 0 };
    if *size > LARGEST_RESULT || depth > DEEPEST_RESULT {
        return Err("the result is too large".into());
    }
    let mut inner = |value| to_json(value, depth + 1, size);
    Ok(match value {
        Val::Null => Value::Null,
        Val::Bool(flag) => (*flag).into(),
        Val::Num(number) => {
            let digits = number.to_string();
            *size += digits.len();
            Value::Number(digits.parse().map_err(|_| "the result holds a number that JSON cannot")?)
        }
        Val::TStr(text) | Val::BStr(text) => String::from_utf8_lossy(text).into(),
        Val::Arr(items) => items.iter().map(inner).collect::<Result<_, _>>()?,
        Val::Obj(fields) => {
            let entries = fields.iter().map(|(key, field)| match inner(key)? {
                Value::String(key) => Ok((key, inner(field)?)),
                _ => Err("the result has a key that is not a string".to_string()),
            });
            Value::Object(entries.collect::<Result<_, _>>()?)
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(code: &str, input: &Value) -> Result<Option<Value>, String> {
        Expression::compile(code)?.run(&input.into(), &input.into())
    }

    #[test]
    fn nothing_outside_the_input_can_be_reached() {
        let named = ["env", "$ENV", "now", "input", "inputs", "halt", "halt(1)", "halt_error", "debug", "stderr"];
        for code in named.into_iter().chain(["localtime", r#"include "a"; ."#, r#"import "a" as $a; $a"#]) {
            assert!(Expression::compile(code).is_err(), "{code}");
        }
    }

    #[test]
    fn numbers_keep_their_digits() {
        let text = "[123456789012345678901234567890,-0.10000000000000000000001,1.50,7]";
        assert_eq!(run("map(.)", &text.parse().unwrap()).unwrap().unwrap().to_string(), text);
        assert_eq!(run("fromjson", &json!(text)).unwrap().unwrap().to_string(), text);
    }

    #[test]
    fn what_json_cannot_hold_or_is_unbounded_is_an_error() {
        for code in ["nan", "{(1): 2}", "repeat(1)", "[range(4000) as $_ | .]", "fromjson", "tonumber"] {
            assert!(run(code, &json!("[".repeat(100_000))).is_err(), "{code}");
        }
    }
}
