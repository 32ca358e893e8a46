//! Evaluates jq expressions as pure functions from JSON to JSON.
//!
//! An expression may loop for ever or abort its process, so the gateway only builds a [`JqJob`] and a worker process
//! runs the [`Evaluator`].

use std::collections::HashMap;

use bytes::Bytes;
use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, RunPtr, Vars, native};
use jaq_json::{Num, Val};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json::parse_strict;
use super::refusal::Refusal;
use super::text::{quote, shorten, visible};

/// These functions read the environment or the clock, write to the log, or end the process.
const IMPURE_FUNCTIONS: [&str; 10] = [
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
/// Measured roughly, in bytes of JSON.
const MAX_RESULT_BYTES: usize = 32 << 20;
const MAX_RESULT_DEPTH: usize = 256;
const MAX_CODE_BYTES: usize = 16 << 10;
/// The compiler recurses, at worst once for each byte of code.
const STACK_PER_CODE_BYTE: usize = 16 << 10;
/// Far more than is ever shown, so that truncation cannot split a secret in the shown part before it is scrubbed.
const MAX_ERROR_BYTES: usize = 1 << 20;

type JaqData = JustLut<Val>;

type CompiledFilter = jaq_core::Filter<JaqData>;

/// Code that is known to compile. It may use the variable `$args`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Expression(String);

impl Expression {
    pub fn new(code: &str) -> Result<Self, String> {
        if code.len() > MAX_CODE_BYTES {
            return Err(format!("it is longer than {} KiB", MAX_CODE_BYTES >> 10));
        }
        let thread = std::thread::Builder::new().stack_size((1 << 20) + code.len() * STACK_PER_CODE_BYTE);
        std::thread::scope(|scope| {
            let compiling =
                thread.spawn_scoped(scope, || compile(code).map(drop)).map_err(|error| error.to_string())?;
            compiling.join().unwrap_or_else(|_| Err("it cannot be compiled".into()))
        })?;
        Ok(Self(code.into()))
    }
}

pub struct JqJob {
    pub task: JqTask,
    /// JSON text.
    pub args: String,
    /// The response body, for a `select`.
    pub input: Bytes,
}

#[derive(Serialize, Deserialize)]
pub enum JqTask {
    /// Produces an object of the results that are not null.
    Shape(Vec<(String, Expression)>),
    Select(Expression),
}

#[derive(Debug)]
pub enum JqError {
    /// The expression failed or exceeded a limit. The message can quote its input.
    Evaluation(String),
    /// The gateway did not run the job to completion.
    Refused(Refusal),
}

impl From<Refusal> for JqError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// Runs expressions, and caches their compiled form.
#[derive(Default)]
pub struct Evaluator(HashMap<Expression, CompiledFilter>);

impl Evaluator {
    /// Runs the parts of a [`JqJob`], and returns JSON text.
    pub fn run(&mut self, task: &JqTask, args: Vec<u8>, input: Vec<u8>) -> Result<String, String> {
        let args = into_val(args, |text| serde_json::from_slice(text)).map_err(|error| error.to_string())?;
        match task {
            JqTask::Shape(expressions) => {
                let (mut values, mut size) = (Map::new(), 0);
                for (name, expression) in expressions {
                    let value = self.evaluate(expression, args.clone(), &args, &mut size);
                    let value = value.map_err(|message| {
                        format!("cannot make {}: {}", quote(name), visible(&shorten(&message, 300)))
                    })?;
                    values.extend((!value.is_null()).then(|| (name.clone(), value)));
                }
                Ok(Value::from(values).to_string())
            }
            JqTask::Select(expression) => {
                let input = into_val(input, |text| parse_strict(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)));
                let input = input.map_err(|error| format!("it cannot be read as JSON: {error}"))?;
                let value = self.evaluate(expression, input, &args, &mut 0);
                value.map(|value| value.to_string()).map_err(|message| shorten(&message, MAX_ERROR_BYTES).into())
            }
        }
    }

    /// Returns the expression's only result, or null if it has none.
    fn evaluate(&mut self, expression: &Expression, input: Val, args: &Val, size: &mut usize) -> Result<Value, String> {
        if !self.0.contains_key(expression) {
            self.0.insert(expression.clone(), compile(&expression.0)?);
        }
        let filter = &self.0[expression];
        let context = Ctx::<JaqData>::new(&filter.lut, Vars::new([args.clone()]));
        let mut results = filter.id.run((context, input)).map(|result| {
            result.map_err(|exception| match exception.get_err().map(|error| error.into_val()) {
                Ok(Val::TStr(text)) => String::from_utf8_lossy(&text).into_owned(),
                _ => "the expression failed".into(),
            })
        });
        match (results.next().transpose()?, results.next().transpose()?) {
            (_, Some(_)) => Err("the expression gave more than one value".into()),
            (result, None) => to_json(&result.unwrap_or(Val::Null), 0, size),
        }
    }
}

fn compile(code: &str) -> Result<CompiledFilter, String> {
    let defs = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    let funs = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    // Replace jaq's `fromjson`, which has no depth limit and can overflow the stack.
    let fromjson: native::Filter<RunPtr<JaqData>> = ("fromjson", native::v(0), |cv| native::bome(from_json(&cv.1)));
    let funs = funs.filter(|(name, ..)| !IMPURE_FUNCTIONS.contains(name) && *name != "fromjson");

    let arena = Arena::default();
    let loader = Loader::new(defs.filter(|def| !IMPURE_FUNCTIONS.contains(&def.name)));
    let modules = loader.load(&arena, File { code, path: () }).map_err(syntax_error)?;
    load::import(&modules, |_| Err(String::new())).map_err(syntax_error)?;
    let compiler =
        Compiler::default().with_funs(funs.chain([native::run::<JaqData>(fromjson)])).with_global_vars(["$args"]);
    compiler.compile(modules).map_err(|errors| {
        let names = errors.iter().flat_map(|(_, names)| names).map(|(name, _)| quote(name));
        format!("{} is not defined here", names.take(1).collect::<String>())
    })
}

/// Takes `text` by value, so that it and the parsed value are freed before the expression runs.
fn into_val(text: Vec<u8>, parse: fn(&[u8]) -> serde_json::Result<Value>) -> serde_json::Result<Val> {
    parse(&text).map(|value| to_val(&value))
}

fn syntax_error(errors: load::Errors<&str, ()>) -> String {
    let expected = |what: &str, rest: &str| match rest {
        "" => format!("expected {what} at the end"),
        _ => format!("expected {what} at {}", quote(&shorten(rest, 30))),
    };
    let message = errors.first().and_then(|(_, error)| match error {
        load::Error::Io(_) => None,
        load::Error::Lex(problems) => problems.first().map(|(what, rest)| expected(what.as_str(), rest)),
        load::Error::Parse(problems) => problems.first().map(|(what, rest)| expected(what.as_str(), rest)),
    });
    message.unwrap_or("`import` and `include` are not available".into())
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

/// jq shares repeated values but JSON copies them, so `size` is checked during the conversion.
fn to_json(value: &Val, depth: usize, size: &mut usize) -> Result<Value, String> {
    *size += 16 + if let Val::TStr(text) | Val::BStr(text) = value { text.len() } else { 0 };
    if *size > MAX_RESULT_BYTES || depth > MAX_RESULT_DEPTH {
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

    fn run(code: &str, input: &Value) -> Result<String, String> {
        Evaluator::default().run(&JqTask::Select(Expression::new(code)?), "{}".into(), input.to_string().into())
    }

    #[test]
    fn nothing_outside_the_input_can_be_reached() {
        let named = ["env", "$ENV", "now", "input", "inputs", "halt", "halt(1)", "halt_error", "debug", "stderr"];
        for code in named.into_iter().chain(["localtime", r#"include "a"; ."#, r#"import "a" as $a; $a"#]) {
            assert!(Expression::new(code).is_err(), "{code}");
        }
    }

    #[test]
    fn numbers_keep_their_digits() {
        let text = "[123456789012345678901234567890,-0.10000000000000000000001,1.50,7]";
        assert_eq!(run("map(.)", &text.parse().unwrap()).unwrap(), text);
        assert_eq!(run("fromjson", &json!(text)).unwrap(), text);
    }

    #[test]
    fn what_json_cannot_hold_or_is_unbounded_is_an_error() {
        for code in ["nan", "{(1): 2}", "repeat(1)", "[range(4000) as $_ | .]", "fromjson", "tonumber"] {
            assert!(run(code, &json!("[".repeat(100_000))).is_err(), "{code}");
        }
    }
}
