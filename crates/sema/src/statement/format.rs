//! Constant formats that are not valid. gfortran refuses them, but under nvfortran they fail only if they are used.

use cufc_syntax::{Diagnostic, ast};

use crate::analyser::Analyser;
use crate::{Constant, Expr, Spelling};

impl Analyser<'_> {
    /// Hides such a format from gfortran until run time, by making it an expression that it cannot fold.
    pub(super) fn defer_bad_format(&mut self, written: &ast::Expr, format: &Expr) {
        let Some(Constant::Character(text)) = format.constant().filter(|_| self.options.cuda) else { return };
        if let Some(fault) = fault(text) {
            let message = format!("this format has {fault}, so the statement fails if it is executed");
            self.report(Diagnostic::warning(written.span, message));
            let hidden = format!("repeat({}, min(1, 1 + command_argument_count()))", self.text(written.span));
            self.respell(written.span, Spelling::Text(hidden));
        }
    }
}

/// Finds only the slips of quoting and nesting, and never objects to a valid format.
fn fault(format: &str) -> Option<&'static str> {
    let (mut depth, mut previous) = (0, ' ');
    let mut rest = format.trim_start().chars();
    while let Some(next) = rest.find(|letter| !letter.is_whitespace()) {
        match next {
            _ if previous == '*' && next != '(' => return Some("a `*` outside its quotes"),
            '(' => depth += 1,
            _ if depth == 0 => return Some("no opening parenthesis"),
            ')' if depth == 1 => return None,
            ')' => depth -= 1,
            '\'' | '"' if !rest.any(|letter| letter == next) => return Some("a quote that is not closed"),
            // Hollerith text may hold anything.
            'h' | 'H' if previous.is_ascii_digit() => return None,
            _ => {}
        }
        previous = next;
    }
    (depth != 0).then_some("a parenthesis that is not closed")
}
