//! The filters of the activity pages, which their links pass on to each other.

use jiff::Timestamp;
use url::form_urlencoded::Serializer;

use super::request_context::FormFields;
use crate::model::activity::{OutcomeClass, Period};
use crate::model::notation::Moment;
use crate::store::{ActivityFilter, CallFilter, CommandTally};

/// Selects the calls that were refused before their connector was known. No connector's id can start with `-`.
pub(super) const NO_CONNECTOR: &str = "-";

#[derive(Clone, Default)]
pub(super) struct ActivityQuery {
    pub filter: ActivityFilter,
    /// `None` is all time.
    pub period: Option<Period>,
    /// One bar of the period's charts, counted in steps since 1970.
    pub bar: Option<i64>,
    pub with_polls: bool,
}

impl ActivityQuery {
    pub fn read(fields: &FormFields) -> Self {
        let [workspace, connector, command] = ["workspace", "connector", "command"].map(|name| fields.non_empty(name));
        let connector = connector.map(|id| if id == NO_CONNECTOR { String::new() } else { id });
        let ending = OutcomeClass::named(fields.text("ending"));
        let period = Period::ALL.into_iter().find(|period| period.name == fields.text("period"));
        Self {
            filter: ActivityFilter { workspace, connector, command, ending },
            period,
            bar: fields.text("bar").parse().ok().filter(|bar| period.and_then(|period| period.span(*bar)).is_some()),
            with_polls: fields.has("polls"),
        }
    }

    pub fn is_filtered(&self) -> bool {
        let ActivityFilter { workspace, connector, ending, command } = &self.filter;
        workspace.is_some() || connector.is_some() || ending.is_some() || command.is_some()
    }

    pub fn is_whole(&self, period: &Period) -> bool {
        self.period == Some(*period) && self.bar.is_none()
    }

    /// When the chosen bar starts and ends.
    pub fn bar_span(&self) -> Option<(Timestamp, Timestamp)> {
        self.period?.span(self.bar?)
    }

    fn since(&self) -> Option<Timestamp> {
        let period = self.period?;
        Some(period.span(self.bar.unwrap_or_else(|| period.first_bar(Timestamp::now())))?.0)
    }

    /// Selects the calls that the charts count under these filters.
    pub fn call_filter(&self) -> CallFilter {
        let ActivityFilter { workspace, connector, ending, command } = self.filter.clone();
        CallFilter {
            workspace,
            connector,
            ending,
            command,
            since: self.since().map(Moment),
            until: self.bar_span().map(|(_, end)| Moment(end)),
            without_polls: !self.with_polls,
            ..CallFilter::default()
        }
    }

    pub fn in_period(&self, period: &Period) -> Self {
        Self { period: Some(*period), bar: None, ..self.clone() }
    }

    pub fn at_any_time(&self) -> Self {
        Self { period: None, bar: None, ..self.clone() }
    }

    pub fn in_bar(&self, bar: i64) -> Self {
        Self { bar: Some(bar), ..self.clone() }
    }

    pub fn in_workspace(&self, id: &str) -> Self {
        let workspace = Some(id.to_string()).filter(|id| !id.is_empty());
        Self { filter: ActivityFilter { workspace, ..self.filter.clone() }, ..self.clone() }
    }

    pub fn of_connector(&self, id: &str) -> Self {
        Self { filter: ActivityFilter { connector: Some(id.into()), ..self.filter.clone() }, ..self.clone() }
    }

    pub fn of_ending(&self, ending: OutcomeClass) -> Self {
        Self { filter: ActivityFilter { ending: Some(ending), ..self.filter.clone() }, ..self.clone() }
    }

    pub fn overview_url(&self) -> String {
        format!("/activity?{}", Self { bar: None, with_polls: false, ..self.clone() }.encode(&[]))
    }

    pub fn calls_url(&self) -> String {
        format!("/activity/calls?{}", self.encode(&[]))
    }

    /// Both are empty for the calls that had no valid token.
    pub fn command_url(&self, workspace: &str, id: &str) -> String {
        let mut rest = self.clone();
        (rest.filter.workspace, rest.filter.command) = (None, None);
        format!("/activity/command?{}", rest.encode(&[("workspace", workspace), ("id", id)]))
    }

    /// The list of commands reaches back further than the period, which would hide every call of an older one.
    pub fn row_url(&self, tally: &CommandTally) -> String {
        let is_older = self.since().is_some_and(|since| tally.last_call < since);
        (if is_older { self.at_any_time() } else { self.clone() }).command_url(&tally.workspace, &tally.command)
    }

    fn encode(&self, first: &[(&str, &str)]) -> String {
        let (ActivityFilter { workspace, connector, ending, command }, bar) =
            (&self.filter, self.bar.map(|bar| bar.to_string()));
        let pairs = [
            ("workspace", workspace.as_deref()),
            ("connector", connector.as_deref().map(|id| if id.is_empty() { NO_CONNECTOR } else { id })),
            ("ending", ending.map(OutcomeClass::as_str)),
            ("command", command.as_deref()),
            ("period", self.period.map(|period| period.name)),
            ("bar", bar.as_deref()),
            ("polls", self.with_polls.then_some("on")),
        ];
        let set = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
        Serializer::new(String::new()).extend_pairs(first).extend_pairs(set).finish()
    }
}
