//! Keyword matching of a workspace's goal to connectors and tools. It uses no language model.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use crate::connector::{Connector, Kind, Tool};

const MAX_CONNECTORS: usize = 3;
const MAX_READS: usize = 5;
const MAX_WRITES: usize = 3;
const MAX_GOAL_WORDS: usize = 200;

/// Synonyms: words that people use in goals, and the related words that connectors and tools use.
const SYNONYMS: [(&str, &str); 10] = [
    ("lead prospect expense budget inventory ledger roster signup survey tally sheet excel csv", "spreadsheet row"),
    ("lead prospect customer crm sales", "contact deal"),
    ("bug triage backlog defect ticket issue", "issue ticket"),
    ("pr", "pull review"),
    ("code codebase repo source", "repository commit"),
    ("clone checkout", "fetch git_fetch"),
    ("ci build pipeline flaky deploy", "actions workflow job"),
    ("notify announce alert remind chat standup", "message channel"),
    ("meeting appointment schedule", "calendar event"),
    ("inbox mail email", "email mail"),
];

/// Names of products, and the words that are looked for in their place.
const ALIASES: [(&str, &str); 2] = [("chatgpt gpt", "openai completion response"), ("claude", "anthropic")];

/// Words that are too common, in goals or in catalogues, to be useful for matching.
const STOP_WORDS: &str = "a about add after agent all an and any api are as at be by call can check come create data day delete do \
    each every find for from get has have help in into is it its keep let list make manage me my new no not of on one open or \
    our out over page read report request run search send set so some team that the their them then they this to up update \
    use user we what when which who with work write you your";

pub(super) struct KeywordIndex<'a>(Vec<IndexedConnector<'a>>);

struct IndexedConnector<'a> {
    connector: &'a Connector,
    name: HashSet<String>,
    /// The word stems of the connector's name and description.
    about: HashSet<String>,
    tools: Vec<(&'a Tool, HashSet<String>)>,
}

pub(super) struct GoalMatch<'a> {
    pub connector: &'a Connector,
    /// The words of the goal that matched.
    pub words: Vec<String>,
    pub reads: Vec<&'a Tool>,
    pub writes: Vec<&'a Tool>,
}

impl<'a> KeywordIndex<'a> {
    pub fn new(connectors: impl Iterator<Item = &'a Arc<Connector>>) -> Self {
        let stems = |text: &str| words(text).iter().map(|word| stem(word)).collect::<HashSet<_>>();
        let entry = |connector: &'a Arc<Connector>| {
            let words_of = |name: &str| &stems(&split_camel_case(name)) | &HashSet::from([stem(name)]);
            let tools: Vec<_> = connector.tools.values().map(|tool| (&**tool, words_of(&tool.name))).collect();
            let name = stems(&format!("{} {}", connector.id, connector.name));
            let about = &stems(&connector.description) | &name;
            IndexedConnector { connector, name, about, tools }
        };
        // Skip connectors with no hosts of their own, which could serve any goal.
        Self(connectors.filter(|connector| !connector.takes_hosts_from_grant()).map(entry).collect())
    }

    /// Returns the matching connectors, best first.
    pub fn matches(&self, goal: &str) -> Vec<GoalMatch<'a>> {
        let terms = search_terms(goal);
        let mut scored: Vec<_> = self.0.iter().filter_map(|entry| entry.score(&terms)).collect();
        scored.sort_by_key(|(score, _)| Reverse(*score));
        scored.into_iter().take(MAX_CONNECTORS).map(|(_, found)| found).collect()
    }
}

impl<'a> IndexedConnector<'a> {
    fn score(&self, terms: &IndexMap<String, String>) -> Option<(usize, GoalMatch<'a>)> {
        let in_a_tool = |term: &String| self.tools.iter().any(|(_, words)| words.contains(term));
        let shared: Vec<_> = terms.iter().filter(|(term, _)| self.about.contains(*term) || in_a_tool(term)).collect();
        // A match on a synonym alone, and only in a tool's name, is usually a coincidence.
        shared.iter().find(|(term, word)| self.about.contains(*term) || stem(word) == **term)?;
        let hits = |words: &HashSet<String>| shared.iter().filter(|(term, _)| words.contains(*term)).count();
        // Never suggest tools that delete.
        let mut tools: Vec<_> = self.tools.iter().filter(|(tool, _)| tool.kind != Kind::Delete).collect();
        let (is_named, is_small) = (hits(&self.name) > 0, tools.len() <= MAX_READS);
        if !is_named || !is_small && tools.iter().any(|(_, words)| hits(words) > 0) {
            tools.retain(|(_, words)| hits(words) > 0);
        }
        tools.sort_by_key(|(_, words)| (Reverse(hits(words)), words.len()));
        tools.first()?;
        let of_kind = |mutating, max| {
            tools.iter().map(|(tool, _)| *tool).filter(|tool| tool.kind.is_mutating() == mutating).take(max).collect()
        };
        let words = IndexSet::<_>::from_iter(shared.iter().map(|(_, word)| word.to_string())).into_iter().collect();
        let (reads, writes) = (of_kind(false, MAX_READS), of_kind(true, MAX_WRITES));
        Some((shared.len() + 3 * hits(&self.name), GoalMatch { connector: self.connector, words, reads, writes }))
    }
}

/// The stems to look for, each with the goal's word that it came from.
fn search_terms(goal: &str) -> IndexMap<String, String> {
    let is_in = |list: &str, stemmed: &str| list.split_whitespace().any(|word| stem(word) == stemmed);
    let mut terms = IndexMap::new();
    for word in words(goal).into_iter().take(MAX_GOAL_WORDS) {
        let stemmed = stem(&word);
        if !is_in(STOP_WORDS, &stemmed) {
            let related = SYNONYMS.iter().chain(&ALIASES).filter(|(work, _)| is_in(work, &stemmed));
            let own = ALIASES.iter().all(|(names, _)| !is_in(names, &stemmed)).then(|| stemmed.clone());
            for term in related.flat_map(|(_, things)| things.split(' ').map(stem)).chain(own) {
                terms.entry(term).or_insert_with(|| word.clone());
            }
        }
    }
    terms
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1).map(str::to_lowercase).collect()
}

fn split_camel_case(name: &str) -> String {
    name.chars().flat_map(|c| c.is_ascii_uppercase().then_some(' ').into_iter().chain([c])).collect()
}

/// Strips a common English suffix, so that the forms of a word compare equal. The result need not be a word.
fn stem(word: &str) -> String {
    let cut = ["ies", "ing", "es", "ed", "s", "e", "y"].iter().find_map(|ending| {
        word.strip_suffix(ending).filter(|rest| rest.len() >= 3 || *ending == "s" && rest.len() == 2)
    });
    cut.unwrap_or(word).into()
}
