//! Picks the OAuth scopes of each operation, where its `security` offers alternatives.

use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::description::ApiDescription;
use super::names::{is_in, words};
use super::note::ImportNote;
use super::operation::Operation;
use super::security::Security;
use crate::model::text::quote;

/// The words by which a scope's name says what it allows, rather than on which data.
const READ_WORDS: &str = "read readonly only view";
const WRITE_WORDS: &str =
    "write readwrite modify edit manage compose send insert create update delete upload execute full admin";

pub(super) struct Scopes<'a> {
    /// Counted over the whole description, so that a tool's scopes do not depend on what else is imported.
    usage: IndexMap<&'a str, Usage<'a>>,
}

struct Usage<'a> {
    operations: usize,
    /// The scopes that are enough, each by itself, for all of those operations.
    substitutes: IndexSet<&'a str>,
}

impl<'a> Scopes<'a> {
    pub fn new(description: &ApiDescription<'a>, all: &[Operation<'a>], security: &Security<'a>) -> Self {
        let mut usage = IndexMap::<_, Usage<'a>>::new();
        for operation in all {
            let alternatives = security.scope_alternatives(description, operation);
            let enough: IndexSet<&str> = alternatives.iter().filter(|one| one.len() == 1).map(|one| one[0]).collect();
            let named: IndexSet<&str> = alternatives.into_iter().flatten().collect();
            for scope in named.into_iter().take_while(|_| description.spend(1 + enough.len() / 8)) {
                let usage = usage.entry(scope).or_insert_with(|| Usage { operations: 0, substitutes: enough.clone() });
                usage.operations += 1;
                usage.substitutes.retain(|other| enough.contains(other));
            }
        }
        Self { usage }
    }

    /// The alternative that opens the fewest operations. A scope that is named after something which the operation
    /// does not mention, such as `drive.photos` for listing files, may hide most of the data, so it comes last.
    pub fn narrowest(
        &self,
        alternatives: Vec<IndexSet<&'a str>>,
        operation: &Operation<'a>,
        is_read: bool,
        notes: &mut Vec<ImportNote>,
    ) -> IndexSet<&'a str> {
        let literals = operation.path.split('/').filter(|segment| !segment.starts_with('{'));
        let own: HashSet<String> = operation.id().into_iter().chain(literals).flat_map(words).collect();
        let breadth = |scopes: &IndexSet<&str>| scopes.iter().map(|scope| self.breadth(scope)).sum::<usize>();
        let count = |scopes: &IndexSet<&str>, test: &dyn Fn(&str) -> bool| {
            scopes.iter().flat_map(|scope| scope_words(scope)).filter(|word| test(word)).count()
        };
        let is_foreign = |word: &str| !own.contains(word) && !is_in(READ_WORDS, word) && !is_in(WRITE_WORDS, word);
        let best = alternatives.iter().min_by_key(|scopes| {
            (
                count(scopes, &is_foreign) > 0,
                is_read && count(scopes, &|word| is_in(WRITE_WORDS, word)) > 0,
                breadth(scopes),
                Reverse(count(scopes, &|word| own.contains(word))),
                count(scopes, &|word| is_in(READ_WORDS, word)) == 0,
            )
        });
        let best = best.cloned().unwrap_or_default();
        let passed_over =
            alternatives.iter().filter(|one| breadth(one) < breadth(&best) && count(one, &is_foreign) > 0);
        notes.extend(passed_over.flatten().map(|scope| {
            let why = "its name suggests that it covers only a part of the data";
            ImportNote::Remark(format!("a broader scope is taken in place of {}: {why}", quote(scope)))
        }));
        best
    }

    /// The connector's `scope_includes`, as far as it bears on the scopes that its tools have.
    pub fn includes(&self, used: &IndexSet<&str>) -> Map<String, Value> {
        let mut includes = IndexMap::<&str, Vec<&str>>::new();
        for (narrow, usage) in self.usage.iter().filter(|(scope, _)| used.contains(*scope)) {
            let is_broader = |other: &&&str| !used.contains(**other) || self.breadth(other) > usage.operations;
            usage
                .substitutes
                .iter()
                .filter(is_broader)
                .for_each(|broad| includes.entry(broad).or_default().push(narrow));
        }
        includes.into_iter().map(|(broad, narrow)| (broad.into(), narrow.into())).collect()
    }

    fn breadth(&self, scope: &str) -> usize {
        self.usage.get(scope).map_or(0, |usage| usage.operations)
    }
}

/// Whether a scope's name says that it is for changing things, and not for reading too.
pub(super) fn is_for_writes(scope: &str) -> bool {
    let words = scope_words(scope);
    words.iter().any(|word| word == "write" || word == "execute") && !words.iter().any(|word| is_in(READ_WORDS, word))
}

/// Of a scope that is a URL, only the last segment is its name.
fn scope_words(scope: &str) -> Vec<String> {
    words(scope.trim_end_matches('/').rsplit('/').next().unwrap_or(scope))
}
