//! Finds the arguments by which a call reaches beyond the target that it names.

use super::{Connector, Template, Tool, ToolArgs};
use crate::model::json::scalar_text;

#[derive(Debug)]
pub(super) struct OtherTarget {
    pub argument: String,
    pub separator: Option<String>,
    /// The value that means the call's own target.
    pub own: Option<Template>,
}

impl Connector {
    pub fn arguments_with_other_targets<'a>(
        &'a self,
        tool: &'a Tool,
        args: &'a ToolArgs,
    ) -> impl Iterator<Item = &'a str> {
        let given = tool.other_targets.iter().filter(|other| !args[&other.argument].is_null());
        given.filter(|other| !self.is_own_target(other, args)).map(|other| other.argument.as_str())
    }

    fn is_own_target(&self, OtherTarget { argument, separator, own }: &OtherTarget, args: &ToolArgs) -> bool {
        let Some(whole) = scalar_text(&args[argument]) else { return false };
        let named = match separator.as_deref().map(|separator| whole.rsplit_once(separator)) {
            Some(None) => return true,
            Some(Some((start, _))) => start,
            None => &*whole,
        };
        own.as_ref().is_some_and(|own| {
            let ignores_case = own.placeholders().all(|name| self.ignores_case_of(name));
            let filled = own.fill(|name| scalar_text(&args[name]));
            filled.is_some_and(|own| own == named || ignores_case && own.eq_ignore_ascii_case(named))
        })
    }
}
