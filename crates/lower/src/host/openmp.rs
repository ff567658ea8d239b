//! OpenMP clauses that name CUDA data. gfortran makes each thread's copy on its own heap.

use cufc_ir::host::{Operation, Part};
use cufc_sema::{Construct, Expr, Stmt, StmtKind};
use cufc_syntax::{Diagnostic, Span};

use super::{Lowerer, Result};

/// The clauses that make gfortran read or write the variables that they name.
const COPYING: [&str; 5] = ["firstprivate", "lastprivate", "reduction", "copyin", "copyprivate"];

impl Lowerer<'_> {
    /// `following` holds the statements after the directive.
    pub(super) fn openmp_directive(&mut self, words: &[String], span: Span, following: &[Stmt]) -> Result<()> {
        let mut operations = Vec::new();
        for (clause, name) in clause_items(&self.sources.text(span).to_ascii_lowercase()) {
            let Some(variable) = self.privatised(&name) else { continue };
            if COPYING.contains(&clause.as_str()) && self.program.is_device_data(&variable) {
                let problem = Diagnostic::unsupported(
                    span,
                    format!("device data such as `{name}` cannot be in a `{clause}` clause"),
                );
                return self.refuse(problem.hint("make it `private`, and assign to it inside the region"));
            }
            if clause == "private" || clause == "firstprivate" {
                let rehome =
                    Operation::Rehome { object: self.object(&variable)?, status: None, site: self.site(span, &[]) };
                operations.push(Operation::If {
                    condition: format!("allocated({name})"),
                    then: vec![rehome],
                    otherwise: Vec::new(),
                });
            }
        }
        let is_loop = words.iter().any(|word| word.ends_with("do") || word.ends_with("loop") || word == "simd");
        let position = match following.first() {
            _ if operations.is_empty() => return Ok(()),
            Some(nest) if is_loop => {
                innermost_start(nest, self.sources.text(span).to_ascii_lowercase().contains("collapse"))
            }
            _ if words.iter().any(|word| word.ends_with("sections") || word.ends_with("workshare")) => None,
            _ => Some(span.end),
        };
        let Some(position) = position else {
            return self.refuse(
                Diagnostic::unsupported(span, "this directive cannot make CUDA data private")
                    .hint("declare the data in a BLOCK inside the region"),
            );
        };
        self.insert(position, Part::Prologue, operations);
        Ok(())
    }

    /// The variable of this name, if its private copy is allocated memory of the wrong kind.
    fn privatised(&mut self, name: &str) -> Option<Expr> {
        let symbol = *self.program.meanings(self.scope, name).first()?;
        let variable = self.program.variable(symbol).filter(|own| own.memory.is_some())?;
        (variable.allocatable || self.is_converted(symbol)).then(|| {
            let span = self.invent(name.to_owned());
            self.program.reference(symbol, span)
        })
    }
}

/// Where the body of a loop starts, or of the innermost in a `collapsed` nest.
fn innermost_start(nest: &Stmt, collapsed: bool) -> Option<u32> {
    let StmtKind::Construct(_, construct) = &nest.kind else { return None };
    let Construct::Do { body, .. } = &**construct else { return None };
    let first = body.first()?;
    (collapsed && body.len() == 1).then(|| innermost_start(first, true)).flatten().or(Some(first.span.start))
}

/// Each name in parentheses, with the clause that it stands in.
fn clause_items(directive: &str) -> Vec<(String, String)> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut items = Vec::new();
    for piece in directive.split(')') {
        let Some((before, list)) = piece.split_once('(') else { continue };
        let clause = before.trim_end().rsplit(|letter| !is_word(letter)).next().unwrap_or_default();
        let names = list.rsplit(':').next().unwrap_or_default().split(',');
        items.extend(names.map(|name| (clause.to_owned(), name.trim().to_owned())));
    }
    items
}
