//! Messages to the user as data, and the one renderer that draws them.

use std::fmt::Write;

use crate::{Sources, Span};

/// Whose fault a message reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The program is invalid.
    Error,
    Warning,
    /// The program is valid, but cufc cannot compile it.
    Unsupported,
    /// A bug in cufc.
    Internal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub span: Span,
    /// Related places, such as a declaration, each with what to notice there.
    pub notes: Vec<(Span, String)>,
    pub hint: Option<String>,
}

/// How much of a long line is shown on each side of the place.
const CONTEXT: usize = 150;

impl Diagnostic {
    pub fn new(severity: Severity, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity, message: message.into(), span, notes: Vec::new(), hint: None }
    }

    pub fn error(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Error, span, message)
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Warning, span, message)
    }

    pub fn unsupported(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Unsupported, span, message)
    }

    pub fn internal(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Severity::Internal, span, message)
    }

    #[must_use]
    pub fn note(mut self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.notes.push((span, message.into()));
        self
    }

    #[must_use]
    pub fn hint(mut self, message: impl Into<String>) -> Diagnostic {
        self.hint = Some(message.into());
        self
    }

    /// Whether this message stops the compilation.
    pub fn is_error(&self) -> bool {
        self.severity != Severity::Warning
    }

    /// The message with its source lines, ending in a newline.
    pub fn render(&self, sources: &Sources) -> String {
        let label = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Unsupported => "error: not supported by cufc",
            Severity::Internal => "internal compiler error",
        };
        let mut out = String::new();
        draw(&mut out, sources, self.span, label, &self.message);
        for (span, note) in &self.notes {
            draw(&mut out, sources, *span, "note", note);
        }
        if let Some(hint) = &self.hint {
            let _ = writeln!(out, "hint: {}", quotable(hint));
        }
        if self.severity == Severity::Internal {
            out.push_str("This is a fault in cufc, not in your program. Please report it, with the source file.\n");
        }
        out
    }
}

fn draw(out: &mut String, sources: &Sources, span: Span, label: &str, message: &str) {
    let location = sources.locate(span);
    // The lines of a stored interface are not those of any file that the user has.
    let (place, number) = match sources.is_stored(span) {
        true => (location.file.to_owned(), String::new()),
        false => (location.to_string(), location.line.to_string()),
    };
    let _ = writeln!(out, "{}: {label}: {}", printable(place.as_bytes()), quotable(message));
    let Some((line, marked)) = sources.source_line(span) else { return };
    let marked = marked.start..marked.end.min(marked.start + CONTEXT);
    let before = printable(&line[marked.start.saturating_sub(CONTEXT)..marked.start]);
    let within = printable(&line[marked.clone()]);
    let after = printable(&line[marked.end..line.len().min(marked.end + CONTEXT)]);
    let indent = " ".repeat(before.chars().count());
    let tail = "~".repeat(within.chars().count().saturating_sub(1));
    let _ = writeln!(out, "{number:>5} | {before}{within}{after}\n      | {indent}^{tail}");
}

/// A message may quote a whole expression, which may be very long. Its middle is then left out.
fn quotable(message: &str) -> String {
    let letters: Vec<char> = printable(message.as_bytes()).chars().collect();
    if letters.len() <= 4 * CONTEXT {
        return letters.into_iter().collect();
    }
    [&letters[..CONTEXT], &['.'; 3], &letters[letters.len() - CONTEXT..]].concat().into_iter().collect()
}

/// Control characters become blanks, so that a source file cannot drive the terminal.
fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}
