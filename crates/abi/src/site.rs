//! The text by which a runtime call names its file, line and variables.
//!
//! A site reads `file|line|name|name;`. It is printable ASCII without blanks or quotes, so it can be written as a
//! Fortran constant in either source form, and it ends at [`END`], so it needs no length. The runtime decodes it only
//! for errors, traces and registration.

use std::fmt::{self, Write};

/// The last byte of a site, which occurs nowhere else in it.
pub const END: u8 = b';';
const SEPARATOR: char = '|';
const ESCAPE: u8 = b'?';

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    pub file: String,
    pub line: u32,
    pub names: Vec<String>,
}

impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

pub fn encode(file: &str, line: u32, names: &[&str]) -> String {
    let mut fields = vec![escape(file), line.to_string()];
    fields.extend(names.iter().map(|name| escape(name)));
    fields.join(&SEPARATOR.to_string()) + &char::from(END).to_string()
}

/// Reads the site at the start of `text`. What cannot be read is left empty.
pub fn decode(text: &[u8]) -> Site {
    let text = text.split(|&byte| byte == END).next().unwrap_or_default();
    let mut fields = text.split(|&byte| char::from(byte) == SEPARATOR).map(unescape);
    Site {
        file: fields.next().unwrap_or_default(),
        line: fields.next().and_then(|line| line.parse().ok()).unwrap_or_default(),
        names: fields.collect(),
    }
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"_./-+*%():,$=".contains(&byte) {
            escaped.push(char::from(byte));
        } else {
            let _ = write!(escaped, "{}{byte:02x}", char::from(ESCAPE));
        }
    }
    escaped
}

fn unescape(mut text: &[u8]) -> String {
    let hexadecimal = |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    let mut bytes = Vec::new();
    while let Some((&first, rest)) = text.split_first() {
        let escaped = rest.get(..2).filter(|_| first == ESCAPE).and_then(hexadecimal);
        bytes.push(escaped.unwrap_or(first));
        text = if escaped.is_some() { &rest[2..] } else { rest };
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_text_survives() {
        let (file, names) = ("my dir/it's é|?;&!\\.cuf", ["x%a(1:n,\"2\")", ""]);
        let text = encode(file, 42, &names);
        assert!(text.bytes().all(|byte| byte.is_ascii_graphic() && !b"'\"&!\\".contains(&byte)));
        let site = decode(format!("{text}trailing|text").as_bytes());
        assert_eq!((site.file.as_str(), site.line), (file, 42));
        assert_eq!(site.names, names);
    }
}
