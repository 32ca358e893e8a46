//! Matches a path against a tool's URL template, in time that is linear in the path's length.

use crate::connector::template::{Template, TemplatePart};
use crate::model::path::{lenient_segments, normalize_escapes};

#[derive(Debug)]
pub(in crate::connector) struct PathPattern {
    segments: Vec<Segment>,
    /// The index of the one segment whose placeholder may span several path segments.
    multi_segment: Option<usize>,
}

/// A literal prefix, and then each placeholder's name with the literal text after it.
#[derive(Debug, Default)]
struct Segment {
    prefix: String,
    placeholders: Vec<(String, String)>,
}

/// What one segment of a pattern matches: literal text, any one segment, or several segments.
pub(in crate::connector) enum SegmentMatcher<'a> {
    Literal(&'a str),
    AnyOne,
    AnyMany,
}

/// Each placeholder's name, and its text as it was sent.
pub(super) type PathCaptures<'a> = Vec<(&'a str, String)>;

impl PathPattern {
    /// Returns `None` if the placeholders' values could not be extracted unambiguously.
    pub fn new(path: &Template, is_wide: impl Fn(&str) -> bool) -> Option<Self> {
        let (mut segments, mut multi_segment) = (Vec::<Segment>::new(), None);
        for piece in &path.0 {
            match piece {
                TemplatePart::Text(text) => {
                    for (index, part) in text.split('/').enumerate() {
                        segments.extend((index > 0).then(Segment::default));
                        if let Some(Segment { prefix, placeholders }) = segments.last_mut() {
                            placeholders
                                .last_mut()
                                .map_or(prefix, |(_, after)| after)
                                .push_str(&normalize_escapes(part));
                        }
                    }
                }
                TemplatePart::Placeholder(name) => {
                    segments.last_mut()?.placeholders.push((name.clone(), String::new()));
                    if is_wide(name) && multi_segment.replace(segments.len() - 1).is_some() {
                        return None;
                    }
                }
            }
        }
        Some(Self { segments, multi_segment })
    }

    pub fn captures<S: AsRef<str>>(&self, given: &[S]) -> Option<PathCaptures<'_>> {
        let extra =
            given.len().checked_sub(self.segments.len()).filter(|extra| *extra == 0 || self.multi_segment.is_some())?;
        let place = |index: usize| index + if self.multi_segment.is_some_and(|wide| index > wide) { extra } else { 0 };
        let numbered = || self.segments.iter().enumerate();
        // Most patterns fail here, before anything is copied.
        if numbered().any(|(index, own)| own.placeholders.is_empty() && own.prefix != given[place(index)].as_ref()) {
            return None;
        }
        let mut filled = Vec::new();
        for (index, segment) in numbered().filter(|(_, segment)| !segment.placeholders.is_empty()) {
            match &given[place(index)..place(index + 1)] {
                [one] => segment.capture(one.as_ref(), &mut filled)?,
                several => {
                    segment.capture(&several.iter().map(S::as_ref).collect::<Vec<_>>().join("/"), &mut filled)?
                }
            }
        }
        Some(filled)
    }

    pub fn matchers(&self) -> impl Iterator<Item = SegmentMatcher<'_>> {
        self.segments.iter().enumerate().map(|(index, segment)| match segment.placeholders[..] {
            [] => SegmentMatcher::Literal(&segment.prefix),
            _ if self.multi_segment == Some(index) => SegmentMatcher::AnyMany,
            _ => SegmentMatcher::AnyOne,
        })
    }

    /// Of two patterns that match, the greater is the one that a router would choose: text before placeholder.
    pub fn rank(&self) -> Vec<u8> {
        let rank = |(index, segment): (usize, &Segment)| match &segment.placeholders[..] {
            [] => 3,
            [(_, after)] if segment.prefix.is_empty() && after.is_empty() => {
                u8::from(self.multi_segment != Some(index))
            }
            _ => 2,
        };
        self.segments.iter().enumerate().map(rank).collect()
    }

    /// How many segments would have to change for `given` to match.
    pub fn distance<S: AsRef<str>>(&self, given: &[S]) -> isize {
        let differs = |(own, given): &(&Segment, &S)| own.placeholders.is_empty() && own.prefix != given.as_ref();
        (self.segments.iter().zip(given).filter(differs).count() * 2 + self.segments.len().abs_diff(given.len()))
            as isize
    }

    /// The pattern for [`lenient_segments`].
    pub fn lenient(path: &Template, is_wide: impl Fn(&str) -> bool) -> Option<Self> {
        let marked = path.fill(|slot| Some(if is_wide(slot) { "{wide}" } else { "{one}" }))?;
        let path = Template::parse(&format!("/{}", lenient_segments(&marked).join("/"))).ok()?;
        Self::new(&path, |slot| slot == "wide")
    }
}

impl Segment {
    fn capture<'a>(&'a self, text: &str, filled: &mut PathCaptures<'a>) -> Option<()> {
        let ((last, end), others) = self.placeholders.split_last()?;
        // glibc's `memcmp` is slow on an empty string, whose address is not mapped.
        let rest = if self.prefix.is_empty() { text } else { text.strip_prefix(&self.prefix)? };
        let mut rest = if end.is_empty() { rest } else { rest.strip_suffix(end)? };
        for (name, separator) in others {
            let (value, after) =
                rest.split_once(separator).filter(|(value, _)| rest.rfind(separator) == Some(value.len()))?;
            filled.push((name, value.into()));
            rest = after;
        }
        filled.push((last, rest.into()));
        filled.iter().all(|(_, value)| !value.is_empty()).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::path::segments;

    fn pattern(template: &str) -> PathPattern {
        PathPattern::new(&Template::parse(template).unwrap(), |slot| slot == "path").unwrap()
    }

    fn values(template: &str, path: &str) -> Option<String> {
        let pattern = pattern(template);
        Some(pattern.captures(&segments(path))?.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn placeholders_are_read_back_in_one_way_or_not_at_all() {
        assert_eq!(values("/a/{x}/b", "/%61/p%2fq/b").unwrap(), "p%2Fq");
        assert_eq!(values("/v/{range}:append", "/v/A1%3AB2:append").unwrap(), "A1%3AB2");
        assert_eq!(values("/{r}/{path}/raw", "/web/a/b/raw").unwrap(), "web a/b");
        assert_eq!(values("/c/{a}...{b}", "/c/x...y").unwrap(), "x y");
        for (template, path) in [
            ("/a/{x}", "/a/"),
            ("/a/{x}", "/a/b/c"),
            ("/a", "/a/"),
            ("/{a}-{b}", "/x-y-z"),
            ("/{a}...{b}", "/x....y"),
            ("/{r}:go", "/x%3Ago"),
        ] {
            assert_eq!(values(template, path), None, "{template} {path}");
        }
    }

    #[test]
    fn text_outranks_a_placeholder() {
        let ranks = ["/c/{path}", "/c/{path}/runs", "/c/{id}", "/c/{id}.json", "/c/new"].map(|t| pattern(t).rank());
        assert!(ranks.is_sorted_by(|a, b| a < b), "{ranks:?}");
    }
}
