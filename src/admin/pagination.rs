//! Cursor-based pagination of lists.

use std::ops::Bound;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy::SharedMap;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Paging {
    #[schemars(range(min = 1, max = 1000))]
    pub limit: usize,
    /// The `next` of the previous page.
    pub after: String,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `after` for the next page. `null` on the last.
    pub next: Option<String>,
}

impl Default for Paging {
    fn default() -> Self {
        Self { limit: 100, after: String::new() }
    }
}

impl Paging {
    pub fn all() -> Self {
        Self { limit: i32::MAX as usize, ..Self::default() }
    }

    /// One more than the page size: the extra item shows whether there is another page.
    pub(super) fn fetch_limit(&self) -> usize {
        self.limit + 1
    }

    /// The values whose ids come after the previous page, in order.
    pub(super) fn rest_of<'a, T>(&'a self, all: &'a SharedMap<T>) -> impl Iterator<Item = &'a T> {
        all.range::<str, _>((Bound::Excluded(self.after.as_str()), Bound::Unbounded)).map(|(_, value)| value)
    }

    /// Builds a page from `(cursor, item)` pairs that are already sorted and start after `self.after`.
    pub(super) fn page_from_sorted<T>(&self, items: impl IntoIterator<Item = (String, T)>) -> Page<T> {
        let mut items: Vec<_> = items.into_iter().take(self.fetch_limit()).collect();
        let more = items.len() > self.limit;
        items.truncate(self.limit);
        let next = items.last().filter(|_| more).map(|(cursor, _)| cursor.clone());
        Page { items: items.into_iter().map(|(_, item)| item).collect(), next }
    }

    /// Builds a page from the complete, unsorted list of `(name, item)` pairs, with the name as the cursor.
    pub(super) fn page_by_name<T>(&self, items: impl IntoIterator<Item = (String, T)>) -> Page<T> {
        let mut items: Vec<_> = items.into_iter().filter(|(name, _)| *name > self.after).collect();
        items.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.page_from_sorted(items)
    }
}

impl<T> Page<T> {
    pub(super) fn try_map<U, E>(self, convert: impl FnMut(T) -> Result<U, E>) -> Result<Page<U>, E> {
        Ok(Page { items: self.items.into_iter().map(convert).collect::<Result<_, _>>()?, next: self.next })
    }
}

/// Whether `value` matches an optional filter. An unset filter matches everything.
pub(super) fn matches_filter(filter: &Option<String>, value: Option<&str>) -> bool {
    filter.is_none() || filter.as_deref() == value
}
