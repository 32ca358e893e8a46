//! A connector's tools, indexed by name and by path, so that a lookup is as fast among thousands as among ten.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};

use super::matching::SegmentMatcher;
use super::{Dialect, Tool};
use crate::model::host::Origin;

#[derive(Clone, Debug, Default)]
pub struct ToolIndex {
    by_name: IndexMap<String, Arc<Tool>>,
    index: OnceLock<PathIndex>,
}

#[derive(Clone, Debug)]
struct PathIndex {
    /// A trie of path segments. The first node is the root.
    nodes: Vec<TrieNode>,
    origins: IndexSet<Origin>,
}

/// Children are indices into `PathIndex::nodes`, and tools are indices into `ToolIndex::by_name`.
#[derive(Clone, Debug, Default)]
struct TrieNode {
    literal_children: BTreeMap<String, usize>,
    wildcard_child: Option<usize>,
    exact_tools: Vec<usize>,
    /// Tools that may match whatever the remaining segments are.
    prefix_tools: Vec<usize>,
}

impl ToolIndex {
    /// The tools' distinct origins, in declaration order.
    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.index().origins.iter()
    }

    /// Every tool that could match the path, with a few false positives, in declaration order.
    pub(super) fn candidates<S: AsRef<str>>(&self, segments: &[S]) -> impl Iterator<Item = &Arc<Tool>> + use<'_, S> {
        let (nodes, mut found, mut stack) = (&self.index().nodes, Vec::<usize>::new(), Vec::new());
        let mut next = Some((0, segments));
        while let Some((node, segments)) = next.take().or_else(|| stack.pop()) {
            let node = &nodes[node];
            found.extend(&node.prefix_tools);
            let Some((segment, rest)) = segments.split_first() else {
                found.extend(&node.exact_tools);
                continue;
            };
            let children = node.literal_children.get(segment.as_ref()).into_iter().chain(&node.wildcard_child);
            let mut children = children.map(|child| (*child, rest));
            next = children.next();
            stack.extend(children);
        }
        found.sort_unstable();
        found.into_iter().map(|tool| &self.by_name[tool])
    }

    fn index(&self) -> &PathIndex {
        self.index.get_or_init(|| {
            let origins = self.values().filter_map(|tool| tool.origin()).cloned().collect();
            let mut index = PathIndex { nodes: vec![TrieNode::default()], origins };
            for (number, tool) in self.values().enumerate() {
                match tool.pattern.as_ref().filter(|_| !matches!(tool.dialect, Dialect::Git(_))) {
                    Some(pattern) => index.add(number, pattern.matchers()),
                    None => index.add(number, [SegmentMatcher::AnyMany]),
                }
            }
            index
        })
    }
}

impl PathIndex {
    fn add<'a>(&mut self, tool: usize, steps: impl IntoIterator<Item = SegmentMatcher<'a>>) {
        let mut at = 0;
        for step in steps {
            let (unused, node) = (self.nodes.len(), &mut self.nodes[at]);
            at = match step {
                SegmentMatcher::Literal(text) => *node.literal_children.entry(text.into()).or_insert(unused),
                SegmentMatcher::AnyOne => *node.wildcard_child.get_or_insert(unused),
                SegmentMatcher::AnyMany => return node.prefix_tools.push(tool),
            };
            self.nodes.extend((at == unused).then(TrieNode::default));
        }
        self.nodes[at].exact_tools.push(tool);
    }
}

impl From<IndexMap<String, Arc<Tool>>> for ToolIndex {
    fn from(by_name: IndexMap<String, Arc<Tool>>) -> Self {
        Self { by_name, index: OnceLock::new() }
    }
}

impl std::ops::Deref for ToolIndex {
    type Target = IndexMap<String, Arc<Tool>>;

    fn deref(&self) -> &Self::Target {
        &self.by_name
    }
}
