//! A connector's tools, indexed by name and by path, so that a lookup is as fast among thousands as among ten.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};

use super::matching::Step;
use super::{Dialect, Tool};
use crate::model::host::Origin;

#[derive(Clone, Debug, Default)]
pub struct Tools {
    by_name: IndexMap<String, Arc<Tool>>,
    index: OnceLock<Index>,
}

#[derive(Clone, Debug)]
struct Index {
    /// A trie of path segments. The first node is the root.
    forks: Vec<Fork>,
    origins: IndexSet<Origin>,
}

/// Children are indices into `PathIndex::nodes`, and tools are indices into `ToolIndex::by_name`.
#[derive(Clone, Debug, Default)]
struct Fork {
    by_text: BTreeMap<String, usize>,
    by_any_text: Option<usize>,
    ending_here: Vec<usize>,
    /// Tools that may match whatever the remaining segments are.
    going_on: Vec<usize>,
}

impl Tools {
    /// The tools' distinct origins, in declaration order.
    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.index().origins.iter()
    }

    /// Every tool that could match the path, with a few false positives, in declaration order.
    pub(super) fn near<S: AsRef<str>>(&self, segments: &[S]) -> impl Iterator<Item = &Arc<Tool>> + use<'_, S> {
        let (nodes, mut found, mut stack) = (&self.index().forks, Vec::<usize>::new(), Vec::new());
        let mut next = Some((0, segments));
        while let Some((node, segments)) = next.take().or_else(|| stack.pop()) {
            let node = &nodes[node];
            found.extend(&node.going_on);
            let Some((segment, rest)) = segments.split_first() else {
                found.extend(&node.ending_here);
                continue;
            };
            let children = node.by_text.get(segment.as_ref()).into_iter().chain(&node.by_any_text);
            let mut children = children.map(|child| (*child, rest));
            next = children.next();
            stack.extend(children);
        }
        found.sort_unstable();
        found.into_iter().map(|tool| &self.by_name[tool])
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let origins = self.values().filter_map(|tool| tool.origin()).cloned().collect();
            let mut index = Index { forks: vec![Fork::default()], origins };
            for (number, tool) in self.values().enumerate() {
                match tool.pattern.as_ref().filter(|_| !matches!(tool.dialect, Dialect::Git(_))) {
                    Some(pattern) => index.add(number, pattern.steps()),
                    None => index.add(number, [Step::Several]),
                }
            }
            index
        })
    }
}

impl Index {
    fn add<'a>(&mut self, tool: usize, steps: impl IntoIterator<Item = Step<'a>>) {
        let mut at = 0;
        for step in steps {
            let (unused, node) = (self.forks.len(), &mut self.forks[at]);
            at = match step {
                Step::Text(text) => *node.by_text.entry(text.into()).or_insert(unused),
                Step::One => *node.by_any_text.get_or_insert(unused),
                Step::Several => return node.going_on.push(tool),
            };
            self.forks.extend((at == unused).then(Fork::default));
        }
        self.forks[at].ending_here.push(tool);
    }
}

impl From<IndexMap<String, Arc<Tool>>> for Tools {
    fn from(by_name: IndexMap<String, Arc<Tool>>) -> Self {
        Self { by_name, index: OnceLock::new() }
    }
}

impl std::ops::Deref for Tools {
    type Target = IndexMap<String, Arc<Tool>>;

    fn deref(&self) -> &Self::Target {
        &self.by_name
    }
}
