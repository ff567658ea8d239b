//! The parser, analysis, lowering and the writer of host code.
//!
//! Most changes are to whole words and lines, because changed bytes seldom get past the parser.
#![no_main]

use std::ops::Range;

/// Words that suit many places.
const WORDS: &str = "0 1 16 2147483647 9223372036854775807_8 1e38 'text' .true. (:) (*) (..) [1,2] device managed \
                     constant shared pinned global value pointer allocatable optional parameter real integer complex";
/// A text that holds the name of every intrinsic procedure.
const INTRINSICS: &str = include_str!("../../../crates/sema/src/intrinsic/table.rs");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cufc_fuzz::on_large_stack(|| cufc_fuzz::compile(bytes, cufc_fuzz::Modules(None)));
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, limit: usize, seed: u32| {
    match changed(&data[..size], &mut fastrand::Rng::with_seed(seed.into())).filter(|text| text.len() <= limit) {
        Some(text) => {
            data[..text.len()].copy_from_slice(&text);
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, limit),
    }
});

fn changed(text: &[u8], random: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let in_word: fn(u8) -> bool = |byte| byte.is_ascii_alphanumeric() || byte == b'_';
    let (donor, belongs): (&[u8], fn(u8) -> bool) = match random.u8(..8) {
        0..3 => (text, in_word),
        3 => (INTRINSICS.as_bytes(), in_word),
        4 => (text, |byte| byte != b'\n'),
        5 => {
            let word = random.choice(WORDS.split(' ').collect::<Vec<_>>())?;
            return Some(replaced(text, stretch(text, in_word, random)?, word.as_bytes()));
        }
        _ => return None,
    };
    Some(replaced(text, stretch(text, belongs, random)?, &donor[stretch(donor, belongs, random)?]))
}

/// A random run of the bytes that pass a test.
fn stretch(text: &[u8], belongs: fn(u8) -> bool, random: &mut fastrand::Rng) -> Option<Range<usize>> {
    let starts = (0..text.len()).filter(|&at| belongs(text[at]) && (at == 0 || !belongs(text[at - 1])));
    let start = random.choice(starts.collect::<Vec<_>>())?;
    Some(start..start + text[start..].iter().take_while(|&&byte| belongs(byte)).count())
}

fn replaced(text: &[u8], old: Range<usize>, new: &[u8]) -> Vec<u8> {
    [&text[..old.start], new, &text[old.end..]].concat()
}
