//! Line tables.

use std::collections::HashMap;

use cufc_ir::{Function, Location};

use super::ModuleWriter;
use super::syntax::quoted;
use crate::Device;

/// The nodes that all functions share.
#[derive(Clone)]
pub struct LineTables {
    unit: String,
    signature: String,
}

impl LineTables {
    pub fn new(module: &mut ModuleWriter) -> LineTables {
        // Full debug sections would make the driver compile the PTX without optimisation.
        let kind = if module.device == Device::Gpu { "DebugDirectivesOnly" } else { "LineTablesOnly" };
        let file = file_node(module, module.program.functions.iter().find_map(|function| function.files.first()));
        let unit = module.node(|_| {
            format!(
                "distinct !DICompileUnit(language: DW_LANG_Fortran08, file: {file}, producer: \"cufc\", \
                 isOptimized: true, emissionKind: {kind}, nameTableKind: None)"
            )
        });
        module.add_text(&format!("!llvm.dbg.cu = !{{{unit}}}\n"));
        module.flags.push("i32 2, !\"Debug Info Version\", i32 3".to_owned());
        LineTables { unit, signature: module.node(|_| "!DISubroutineType(types: !{})".to_owned()) }
    }
}

fn file_node(module: &mut ModuleWriter, file: Option<&String>) -> String {
    let name = quoted(file.map_or("unknown", String::as_str).as_bytes());
    module.node(|_| format!("!DIFile(filename: {name}, directory: \"\")"))
}

pub struct FunctionLines {
    pub subprogram: String,
    /// One for each of the function's files.
    scopes: Vec<String>,
    locations: HashMap<Location, String>,
}

impl FunctionLines {
    /// `None` unless the module has line tables.
    pub fn new(module: &mut ModuleWriter, function: &Function) -> Option<FunctionLines> {
        let LineTables { unit, signature } = module.lines.clone()?;
        let Location(own_file, line) = function.location;
        let (name, file) = (quoted(function.name.as_bytes()), file_node(module, function.files.get(own_file as usize)));
        let subprogram = module.node(|_| {
            format!(
                "distinct !DISubprogram(name: {name}, file: {file}, line: {line}, type: {signature}, \
                 spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: {unit})"
            )
        });
        let scope = |file| {
            let file = file_node(module, Some(file));
            module.node(|_| format!("!DILexicalBlockFile(scope: {subprogram}, file: {file}, discriminator: 0)"))
        };
        Some(FunctionLines {
            scopes: function.files.iter().map(scope).collect(),
            subprogram,
            locations: HashMap::new(),
        })
    }

    pub fn location(&mut self, module: &mut ModuleWriter, location: Location) -> &str {
        let scope = self.scopes.get(location.0 as usize).unwrap_or(&self.subprogram);
        let new = || module.node(|_| format!("!DILocation(line: {}, scope: {scope})", location.1));
        self.locations.entry(location).or_insert_with(new)
    }
}
