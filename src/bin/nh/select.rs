//! Runs the jq expression of `--select`. It can loop or allocate without end, so it runs here and never in the gateway.

use std::io::{self, BufWriter, Write};

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars};
use jaq_json::Val;

use crate::exit::{Exit, Stop};
use crate::json::excerpt;
use crate::output::unwritten;

pub struct Select(jaq_core::Filter<JustLut<Val>>);

impl Select {
    pub fn compile(code: &str) -> Result<Self, Stop> {
        let invalid = |fault: String| {
            let hint = "It takes jq, such as '.[] | {number, title}'. Nothing was sent.";
            Stop(Exit::Usage, format!("--select: {fault}\nhint: {hint}"))
        };
        let (arena, loader) =
            (Arena::default(), Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs())));
        let modules = loader.load(&arena, File { code, path: () });
        let modules = modules.and_then(|modules| load::import(&modules, |_| Err(String::new())).map(|()| modules));
        let compiler = Compiler::default().with_funs(jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()));
        compiler.compile(modules.map_err(|errors| invalid(syntax_fault(&errors)))?).map(Self).map_err(|errors| {
            let mut names = errors.iter().flat_map(|(_, names)| names).map(|(name, _)| *name);
            invalid(format!("`{}` is not defined", names.next().unwrap_or_default()))
        })
    }

    /// Prints one line of JSON for each value, as `jq -c` does.
    pub fn print(&self, answer: &Val) -> Result<(), Stop> {
        let mut stdout = BufWriter::new(io::stdout().lock());
        for value in self.0.id.run((Ctx::<JustLut<Val>>::new(&self.0.lut, Vars::new([])), answer.clone())) {
            let value = value.map_err(|exception| {
                let fault = exception.get_err().map_or("the expression halted".into(), |error| error.to_string());
                unselected(&excerpt(&fault, 200), &answer.to_string())
            })?;
            if let Err(error) = writeln!(stdout, "{value}") {
                return unwritten(&error);
            }
        }
        stdout.flush().or_else(|error| unwritten(&error))
    }
}

/// Quotes the start of the response, so that a model can fix its expression. After a write, it sees no more than this.
pub fn unselected(fault: &str, answer: &str) -> Stop {
    let hint = "The call itself succeeded, so do not repeat a write. Its response begins:";
    Stop(Exit::Usage, format!("--select: {fault}\nhint: {hint}\n{}", excerpt(answer, 1000)))
}

fn syntax_fault(errors: &load::Errors<&str, ()>) -> String {
    let expected = |what: &str, rest: &str| match rest {
        "" => format!("expected {what} at the end"),
        _ => format!("expected {what} at `{}`", excerpt(rest, 30)),
    };
    let fault = errors.first().and_then(|(_, error)| match error {
        load::Error::Io(_) => None,
        load::Error::Lex(found) => found.first().map(|(what, rest)| expected(what.as_str(), rest)),
        load::Error::Parse(found) => found.first().map(|(what, rest)| expected(what.as_str(), rest)),
    });
    fault.unwrap_or("`import` and `include` are not available".into())
}
