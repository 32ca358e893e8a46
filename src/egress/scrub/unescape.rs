//! Encoders differ in which characters they escape, so the text is unescaped and searched again.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) enum Escaping {
    Percent,
    Json,
}

/// Unescaped bytes, and the way back to where they stood.
pub(super) struct View {
    pub bytes: Vec<u8>,
    /// Each escape's place in the view and in the source, in order.
    escapes: Vec<(Range<usize>, Range<usize>)>,
}

impl Escaping {
    pub const ALL: [Self; 2] = [Self::Percent, Self::Json];

    /// `None` if there is nothing to undo. Escaped line breaks are left out, which joins wrapped base64.
    pub fn undo(self, source: &[u8]) -> Option<View> {
        let mut view = View { bytes: Vec::new(), escapes: Vec::new() };
        let mut copied = 0;
        let mut buffer = [0; 4];
        for start in memchr::memchr_iter(if matches!(self, Self::Percent) { b'%' } else { b'\\' }, source) {
            let Some((decoded, length)) = self.read(&source[start..], &mut buffer).filter(|_| start >= copied) else {
                continue;
            };
            view.bytes.reserve(source.len() - copied);
            view.bytes.extend_from_slice(&source[copied..start]);
            let at = view.bytes.len();
            view.bytes.extend(decoded.iter().filter(|byte| !matches!(byte, b'\r' | b'\n')));
            copied = start + length;
            view.escapes.push((at..view.bytes.len(), start..copied));
        }
        view.escapes.first()?;
        view.bytes.extend_from_slice(&source[copied..]);
        Some(view)
    }

    /// What the escape at the start of `text` stands for, and its length.
    fn read<'a>(self, text: &[u8], buffer: &'a mut [u8; 4]) -> Option<(&'a [u8], usize)> {
        let (byte, length) = match (self, *text.get(1)?) {
            (Self::Percent, _) => (hex(text.get(1..3)?)? as u8, 3),
            (Self::Json, b'u') => {
                let unit = |at: usize| hex(text.get(at..at + 6)?.strip_prefix(br"\u")?);
                let character = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
                return Some((character.encode_utf8(buffer).as_bytes(), 6 * character.len_utf16()));
            }
            (Self::Json, byte @ (b'"' | b'\\' | b'/')) => (byte, 2),
            (Self::Json, letter) => (b"\x08\x0c\n\r\t"[b"bfnrt".iter().position(|known| *known == letter)?], 2),
        };
        buffer[0] = byte;
        Some((&buffer[..1], length))
    }
}

impl View {
    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        self.source_of_byte(range.start).start..self.source_of_byte(range.end - 1).end
    }

    /// Where the source's byte `at` went, or the escape that it is part of.
    fn place_of(&self, at: usize) -> usize {
        match self.escapes.iter().rfind(|(_, source)| source.start <= at) {
            Some((view, source)) if at < source.end => view.start,
            Some((view, source)) => view.end + (at - source.end),
            None => at,
        }
    }

    fn source_of_byte(&self, at: usize) -> Range<usize> {
        let before = self.escapes.partition_point(|(view, _)| view.start <= at);
        let start = match before.checked_sub(1).map(|index| &self.escapes[index]) {
            Some((view, source)) if at < view.end => return source.clone(),
            Some((view, source)) => source.end + (at - view.end),
            None => at,
        };
        start..start + 1
    }
}

/// The start of the escape, up to `depth` layers deep, that holds the byte `at`; or else `at`.
pub(super) fn escape_start(bytes: &[u8], at: usize, depth: u8) -> usize {
    let Some(deeper) = depth.checked_sub(1) else { return at };
    let views = Escaping::ALL.into_iter().filter_map(|escaping| escaping.undo(bytes));
    views
        .map(|view| view.source_of_byte(escape_start(&view.bytes, view.place_of(at), deeper)).start)
        .fold(at, usize::min)
}

pub(super) fn can_be_in_escape(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || br#"%\"/"#.contains(&byte)
}

fn hex(digits: &[u8]) -> Option<u16> {
    digits.iter().try_fold(0, |value, digit| Some(value << 4 | char::from(*digit).to_digit(16)? as u16))
}
