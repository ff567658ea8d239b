//! The calls into the front end: from a syntax tree to host text and device IR.

use cufc_sema::{ModuleLoader, ModuleText};
use cufc_syntax::{Sources, ast};

use crate::failure::{self, Result};
use crate::loader::Loader;
use crate::options::{Mode, Options, Stage};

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
    cuda: bool,
    options: &Options,
    loader: &mut Loader,
) -> Result<Translation> {
    let meaning = cufc_sema::Options {
        cuda,
        default_real_8: options.default_real_8,
        default_integer_8: options.default_integer_8,
        managed_allocatables: options.managed,
        openmp: options.syntax.openmp,
        check_bounds: options.host_flags.iter().map(|flag| flag.to_string_lossy()).any(|flag| {
            let checks = flag.strip_prefix("-fcheck=").unwrap_or_default();
            flag == "-fbounds-check" || checks.split(',').any(|check| check == "bounds" || check == "all")
        }),
        no_reallocation: options
            .host_flags
            .iter()
            .rfind(|flag| flag.to_string_lossy().ends_with("realloc-lhs"))
            .is_some_and(|last| last == "-fno-realloc-lhs"),
        bundled: options.is_bundled,
        foreign: false,
    };
    let (mut program, diagnostics) = cufc_sema::analyse(sources, file, &meaning, loader);
    failure::report(&diagnostics, sources, !options.quiet)?;
    let (unit, diagnostics) = cufc_lower::lower(&mut program, sources);
    failure::report(&diagnostics, sources, !options.quiet)?;
    let output = cufc_host::write(sources, &file.statements, &unit.host, cuda || !unit.host.is_empty());
    Ok(Translation {
        fortran: output.fortran,
        aliases: output.aliases,
        constructors: output.constructors,
        is_rewritten: !unit.host.is_empty(),
        payloads: program.module_payloads,
        listing: if options.mode == Mode::Emit(Stage::Ir) { unit.to_string() } else { String::new() },
        device: unit.device,
    })
}

impl ModuleLoader for Loader<'_> {
    fn load(&mut self, name: &str) -> std::result::Result<Option<ModuleText>, String> {
        self.module(name)
    }
}
