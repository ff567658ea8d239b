//! The words of the command line, taken one flag at a time.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::support::failure::{Context, Failure, Result};

/// How many `@file` words are followed, so that a file that names itself ends.
const RESPONSE_FILES: usize = 1000;

pub struct Words(VecDeque<OsString>);

impl Words {
    pub fn new(arguments: impl Iterator<Item = OsString>) -> Result<Words> {
        let (mut pending, mut words, mut files) = (arguments.collect::<VecDeque<_>>(), VecDeque::new(), 0);
        while let Some(word) = pending.pop_front() {
            match word.as_bytes() {
                b"--" => words.extend(std::iter::once(word).chain(pending.drain(..))),
                [b'@', name @ ..] if Path::new(OsStr::from_bytes(name)).is_file() => {
                    let path = Path::new(OsStr::from_bytes(name));
                    crate::support::publish::protect(path);
                    files += 1;
                    if files > RESPONSE_FILES {
                        return Err("files of flags name one another without end").cannot("read", path);
                    }
                    split(&crate::support::scratch::read(path)?)
                        .into_iter()
                        .rev()
                        .for_each(|word| pending.push_front(word));
                }
                _ => words.push_back(word),
            }
        }
        Ok(Words(words))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The next word, for matching against flags, which are ASCII.
    pub fn peek(&self) -> String {
        self.0.front().map(|word| word.to_string_lossy().into_owned()).unwrap_or_default()
    }

    pub fn pop(&mut self) -> OsString {
        self.0.pop_front().unwrap_or_default()
    }

    pub fn rest(&mut self) -> Vec<OsString> {
        self.0.drain(..).collect()
    }

    pub fn take(&mut self, flag: &str) -> bool {
        self.0.front().is_some_and(|word| word == flag) && self.0.pop_front().is_some()
    }

    /// The next word, if it is not a flag.
    pub fn file(&mut self) -> Option<PathBuf> {
        let word = self.0.front()?.as_bytes();
        (word == b"-" || !word.starts_with(b"-")).then(|| self.pop().into())
    }

    /// The value of a flag, written `-Ivalue` or `-I value`.
    pub fn value(&mut self, flag: &str) -> Result<Option<OsString>> {
        if self.take(flag) {
            return self.0.pop_front().map(Some).ok_or_else(|| Failure::User(format!("{flag} needs a value")));
        }
        let matches = self.0.front().is_some_and(|word| word.as_bytes().starts_with(flag.as_bytes()));
        Ok(matches.then(|| OsString::from_vec(self.pop().into_vec().split_off(flag.len()))))
    }

    pub fn text_value(&mut self, flag: &str) -> Result<Option<String>> {
        Ok(self.value(flag)?.map(|value| value.to_string_lossy().into_owned()))
    }
}

/// Splits a file of flags as GCC does: at white space, with quotes and backslashes.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'\'' | b'"' if quote.is_none() => (quote, _) = (Some(byte), word.get_or_insert_default()),
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}
