//! Runs the jq expression of `--select`. It can loop or allocate without end, so it runs here and never in the gateway.

use std::io::{self, BufWriter, Write};

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars};
use jaq_json::Val;

use crate::exit::{ExitError, ExitStatus};
use crate::json::excerpt;
use crate::output::ignore_broken_pipe;

pub struct Select(jaq_core::Filter<JustLut<Val>>);

impl Select {
    pub fn compile(code: &str) -> Result<Self, ExitError> {
        let invalid = |error: String| {
            let hint = "It takes jq, such as '.[] | {number, title}'. Nothing was sent.";
            ExitError(ExitStatus::Usage, format!("--select: {error}\nhint: {hint}"))
        };
        let (arena, loader) =
            (Arena::default(), Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs())));
        let modules = loader.load(&arena, File { code, path: () });
        let modules = modules.and_then(|modules| load::import(&modules, |_| Err(String::new())).map(|()| modules));
        let compiler = Compiler::default().with_funs(jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs()));
        compiler.compile(modules.map_err(|errors| invalid(syntax_error(&errors)))?).map(Self).map_err(|errors| {
            let mut names = errors.iter().flat_map(|(_, names)| names).map(|(name, _)| *name);
            invalid(format!("`{}` is not defined", names.next().unwrap_or_default()))
        })
    }

    /// Prints one line of JSON for each value, as `jq -c` does.
    pub fn print(&self, response: &Val) -> Result<(), ExitError> {
        let mut stdout = BufWriter::new(io::stdout().lock());
        for value in self.0.id.run((Ctx::<JustLut<Val>>::new(&self.0.lut, Vars::new([])), response.clone())) {
            let value = value.map_err(|exception| {
                let message = exception.get_err().map_or("the expression halted".into(), |error| error.to_string());
                select_error(&excerpt(&message, 200), &response.to_string())
            })?;
            if let Err(error) = writeln!(stdout, "{value}") {
                return ignore_broken_pipe(&error);
            }
        }
        stdout.flush().or_else(|error| ignore_broken_pipe(&error))
    }
}

/// Quotes the start of the response, so that a model can fix its expression. After a write, it sees no more than this.
pub fn select_error(error: &str, response: &str) -> ExitError {
    let hint = "The call itself succeeded, so do not repeat a write. Its response begins:";
    ExitError(ExitStatus::Usage, format!("--select: {error}\nhint: {hint}\n{}", excerpt(response, 1000)))
}

fn syntax_error(errors: &load::Errors<&str, ()>) -> String {
    let expected = |what: &str, rest: &str| match rest {
        "" => format!("expected {what} at the end"),
        _ => format!("expected {what} at `{}`", excerpt(rest, 30)),
    };
    let message = errors.first().and_then(|(_, error)| match error {
        load::Error::Io(_) => None,
        load::Error::Lex(found) => found.first().map(|(what, rest)| expected(what.as_str(), rest)),
        load::Error::Parse(found) => found.first().map(|(what, rest)| expected(what.as_str(), rest)),
    });
    message.unwrap_or("`import` and `include` are not available".into())
}
