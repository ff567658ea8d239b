//! What the fuzz targets share.

use std::path::Path;

use cufc_sema::{ModuleLoader, ModuleText};
use cufc_syntax::{Diagnostic, Form, NoIncludes, Options, Sources, ast};

/// Runs on as large a stack as the driver gives the front end.
pub fn on_large_stack(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(1 << 30).spawn_scoped(scope, work).expect("a thread starts");
    });
}

/// Parses and renders the messages. A file that starts with a fixed-form comment is in that form.
pub fn parse(sources: &mut Sources, bytes: &[u8]) -> Option<ast::File> {
    let form = if bytes.starts_with(b"C") { Form::Fixed } else { Form::Free };
    let options =
        Options { form, fixed_line_length: Some(72), preprocess: true, cuda: true, openmp: true, ..Options::default() };
    let (file, diagnostics) = cufc_syntax::parse_file(sources, Path::new("input"), bytes, &options, &mut NoIncludes);
    is_clean(&diagnostics, sources).then_some(file)
}

pub fn is_clean(diagnostics: &[Diagnostic], sources: &Sources) -> bool {
    diagnostics.iter().for_each(|diagnostic| drop(diagnostic.render(sources)));
    !diagnostics.iter().any(Diagnostic::is_error)
}

/// Supplies its text, if any, for the first module that is used.
pub struct Modules(pub Option<ModuleText>);

impl ModuleLoader for Modules {
    fn load(&mut self, _name: &str) -> Result<Option<ModuleText>, String> {
        Ok(self.0.take())
    }
}

pub fn analyse(bytes: &[u8], mut modules: Modules) {
    let mut sources = Sources::new();
    if let Some(file) = parse(&mut sources, bytes) {
        let options = cufc_sema::Options { cuda: true, ..Default::default() };
        is_clean(&cufc_sema::analyse(&mut sources, &file, &options, &mut modules).1, &sources);
    }
}
