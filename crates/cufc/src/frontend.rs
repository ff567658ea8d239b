//! The calls into the front end: from a syntax tree to host text and device IR.

use cufc_syntax::{Sources, ast};

use crate::failure::Result;
use crate::loader::Loader;
use crate::options::Options;

pub struct Translation {
    pub fortran: Vec<u8>,
    pub aliases: Vec<(String, String)>,
    pub constructors: Vec<String>,
    /// Whether `fortran` means anything other than the source does to gfortran.
    pub is_rewritten: bool,
    /// The stem of each module file, with our part of it.
    pub payloads: Vec<(String, String)>,
    pub device: cufc_ir::Module,
    /// The text for `--emit=ir`, if that was asked for.
    pub listing: String,
}

pub fn translate(
    sources: &mut Sources,
    file: &ast::File,
    _cuda: bool,
    _options: &Options,
    loader: &mut Loader,
) -> Result<Translation> {
    let _ = loader.module("none");
    let mut text = String::new();
    for line in file.statements.iter().filter(|line| line.kind != ast::LineKind::OwnDirective) {
        let place = sources.locate(line.span);
        let margin = if line.kind == ast::LineKind::Code {
            format!("{:<6}", line.label.map_or(String::new(), |label| label.to_string()))
        } else {
            String::new()
        };
        text += &format!("# {} \"{}\"\n{margin}{}\n", place.line, place.file, sources.text(line.span));
    }
    let fortran = cufc_syntax::to_latin1(&text);
    Ok(Translation {
        fortran,
        aliases: Vec::new(),
        constructors: Vec::new(),
        is_rewritten: false,
        payloads: file
            .units
            .iter()
            .filter_map(|unit| Some((unit.name.as_ref()?.text.clone(), String::new())))
            .collect(),
        device: Default::default(),
        listing: String::new(),
    })
}
