//! Lists come a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Paging {
    #[schemars(range(min = 1, max = 1000))]
    pub limit: usize,
    /// The `next` of the page before.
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

    /// How many to ask for, so as to know whether there is another page.
    pub(super) fn enough(&self) -> usize {
        self.limit + 1
    }

    /// `items` are in order, each with its cursor, and start after `self.after`.
    pub(super) fn cut<T>(&self, items: impl IntoIterator<Item = (String, T)>) -> Page<T> {
        let mut items: Vec<_> = items.into_iter().take(self.enough()).collect();
        let more = items.len() > self.limit;
        items.truncate(self.limit);
        let next = items.last().filter(|_| more).map(|(cursor, _)| cursor.clone());
        Page { items: items.into_iter().map(|(_, item)| item).collect(), next }
    }

    /// `items` are all that there are, in any order, each with its name.
    pub(super) fn by_name<T>(&self, items: impl IntoIterator<Item = (String, T)>) -> Page<T> {
        let mut items: Vec<_> = items.into_iter().filter(|(name, _)| *name > self.after).collect();
        items.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.cut(items)
    }
}

impl<T> Page<T> {
    pub(super) fn try_map<U, E>(self, convert: impl FnMut(T) -> Result<U, E>) -> Result<Page<U>, E> {
        Ok(Page { items: self.items.into_iter().map(convert).collect::<Result<_, _>>()?, next: self.next })
    }
}

/// Whether `value` passes a filter that may not be set.
pub(super) fn passes(filter: &Option<String>, value: Option<&str>) -> bool {
    filter.is_none() || filter.as_deref() == value
}
