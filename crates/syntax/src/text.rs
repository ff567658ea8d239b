//! Source bytes that remember where they came from, and small scans over them.

use crate::source::Origin;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Char {
    pub byte: u8,
    pub origin: Origin,
    /// Marks the start of a macro's name met within its own expansion, which is never expanded.
    pub painted: bool,
}

impl Char {
    pub fn new(byte: u8, origin: Origin) -> Char {
        Char { byte, origin, painted: false }
    }
}

/// Bytes that lie one after another from `start`.
pub(crate) fn chars(bytes: &[u8], start: Origin) -> Vec<Char> {
    bytes.iter().zip(start.offset..).map(|(&byte, offset)| Char::new(byte, Origin { offset, ..start })).collect()
}

/// Bytes that all stand for the one place, as a macro's body does.
pub(crate) fn chars_at(bytes: &[u8], origin: Origin) -> impl Iterator<Item = Char> {
    bytes.iter().map(move |&byte| Char::new(byte, origin))
}

pub(crate) fn bytes(text: &[Char]) -> Vec<u8> {
    text.iter().map(|c| c.byte).collect()
}

/// A file name or message: UTF-8 if it can be, else Latin-1.
pub(crate) fn decode(bytes: &[u8]) -> String {
    std::str::from_utf8(bytes).map_or_else(|_| crate::from_latin1(bytes), str::to_owned)
}

/// Form feeds and the end-of-file mark of DOS count as blanks.
pub(crate) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | 0x0c | 0x1a)
}

pub(crate) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The byte at `index`, or 0 past the end.
pub(crate) fn at(text: &[Char], index: usize) -> u8 {
    text.get(index).map_or(0, |c| c.byte)
}

/// The first index from `start` on whose byte fails the test.
pub(crate) fn skip(text: &[Char], start: usize, test: impl Fn(u8) -> bool) -> usize {
    (start..text.len()).find(|&index| !test(text[index].byte)).unwrap_or(text.len())
}

pub(crate) fn trim_start(text: &[Char]) -> &[Char] {
    &text[skip(text, 0, is_blank)..]
}

pub(crate) fn trim_end(text: &[Char]) -> &[Char] {
    &text[..text.iter().rposition(|c| !is_blank(c.byte)).map_or(0, |last| last + 1)]
}

pub(crate) fn trim(text: &[Char]) -> &[Char] {
    trim_end(trim_start(text))
}

/// Compares without regard to case; `prefix` is in lower case.
pub(crate) fn starts_with(text: &[Char], prefix: &[u8]) -> bool {
    text.len() >= prefix.len() && text.iter().zip(prefix).all(|(c, &byte)| c.byte.to_ascii_lowercase() == byte)
}

/// Follows strings byte by byte: the delimiter of the string that is open after `byte`.
pub(crate) fn track_quote(quote: Option<u8>, byte: u8) -> Option<u8> {
    match quote {
        Some(open) if open == byte => None,
        None if byte == b'\'' || byte == b'"' => Some(byte),
        _ => quote,
    }
}

/// The text before its comment, without trailing blanks.
pub(crate) fn without_comment(text: &[Char]) -> &[Char] {
    let mut quote = None;
    let comment = text.iter().position(|c| {
        quote = track_quote(quote, c.byte);
        quote.is_none() && c.byte == b'!'
    });
    trim_end(&text[..comment.unwrap_or(text.len())])
}
