//! Statements, their nesting, and what is said about bad input.
#![cfg(test)]

mod common;

use common::parse;
use cufc_syntax::Form::{self, Fixed, Free};

const LANGUAGE: &str = include_str!("language.f90");

fn outline(form: Form, text: &str) -> Vec<String> {
    let parsed = parse(form, text);
    assert_eq!(parsed.report(), "");
    cufc_syntax::dump(&parsed.file, &parsed.sources).lines().map(|line| line[5..].to_owned()).collect()
}

/// The same statements in fixed form, broken over lines anywhere.
fn as_fixed_form(text: &str) -> String {
    let parsed = parse(Free, text);
    let mut out = String::new();
    for line in &parsed.file.statements {
        let statement = parsed.sources.text(line.span);
        let mut margin = format!("{:6}", line.label.map_or(String::new(), |label| label.to_string()));
        if statement.starts_with('!') {
            out += &format!("{statement}\n");
            continue;
        }
        for piece in statement.as_bytes().chunks(66) {
            out += &format!("{margin}{}\n", String::from_utf8_lossy(piece));
            margin = "     &".into();
        }
    }
    out
}

#[test]
fn both_forms_give_the_same_tree() {
    let without_blanks = |lines: Vec<String>| lines.iter().map(|line| line.replace(' ', "")).collect::<Vec<_>>();
    assert_eq!(without_blanks(outline(Fixed, &as_fixed_form(LANGUAGE))), without_blanks(outline(Free, LANGUAGE)));
}

#[test]
fn precedence() {
    for (text, expected) in [
        ("-a ** b ** c * d + e", "{{- {{a ** {b ** c}} * d}} + e}"),
        ("a * -b / c", "{{a * {- b}} / c}"),
        ("a ** -2 * b", "{{a ** {- 2}} * b}"),
        (".not. a // b == c .or. d .and. e .eqv. f", "{{{.not. {{a // b} == c}} .or. {d .and. e}} .eqv. f}"),
        (".f. a + 1.e0 .g. 2.eq.3", "{{{.f. a} + 1.e0} .g. {2 == 3}}"),
    ] {
        assert_eq!(outline(Free, &format!("x = {text}\nend"))[1], format!("  Assignment: x = {expected}"));
    }
}

#[test]
fn only_a_comma_makes_a_loop_in_fixed_form() {
    let text = "      DO 10 E1 = 1, 2\n      DO 10 J = 1, 2\n      DO 10 K = 1. 2\n   10 CONTINUE\n      END";
    let expected =
        ["  Do: DO10E1=1,2", "    Do: DO10J=1,2", "      Assignment: DO10K = 1.2", "      Continue: CONTINUE"];
    assert_eq!(outline(Fixed, text)[1..5], expected);
}

#[test]
fn an_error_shows_the_source_line() {
    let expected =
        "t:2:11: error: expected an expression, found `)`\n    2 |   & + f(a,) ! note\n      |           ^\n";
    assert_eq!(parse(Free, "x = 1 &\n  & + f(a,) ! note\nend").report(), expected);
}

#[test]
fn independent_errors_are_reported_without_cascades() {
    let text =
        "module m\ncontains\nsubroutine s(a,)\nif (a +) then\nend if\nend subroutine\nend module\nprogram p\ndo\nend";
    let parsed = parse(Free, text);
    let lines: Vec<_> =
        parsed.diagnostics.iter().map(|diagnostic| parsed.sources.locate(diagnostic.span).line).collect();
    assert_eq!(lines, [3, 4, 10], "{}", parsed.report());
}

#[test]
fn damaged_source_never_panics() {
    let pieces: Vec<&[u8]> =
        b"( ) ' \" & \n ; # ! \\ / * , = :: \xe9 \0 1h _ . <<< \t #define\tF(x)\tx##x\n F( /* !$cuf"
            .split(|&byte| byte == b' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(2018);
    for (form, original) in [(Free, LANGUAGE.to_owned()), (Fixed, as_fixed_form(LANGUAGE))] {
        for _ in 0..1000 {
            let mut text = original.as_bytes().to_vec();
            for _ in 0..random.usize(1..30) {
                let start = random.usize(..text.len());
                let end = text.len().min(start + random.usize(..4));
                text.splice(start..end, pieces[random.usize(..pieces.len())].iter().copied());
            }
            let parsed = parse(form, text);
            let _ = (parsed.report(), parsed.statements());
        }
    }
}
