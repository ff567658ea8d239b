//! Interfaces of procedures.

use crate::file::Symbol;
use crate::writer::Writer;

impl<'a> Writer<'a> {
    /// An interface block. If any part of it cannot be expressed, the interface is left implicit.
    pub fn procedure(&mut self, name: &str, symbol: Symbol<'a>) -> Option<String> {
        if symbol.is("INTRINSIC") || symbol.module == "(intrinsic)" {
            return None;
        }
        let explicit = symbol.has_explicit_interface().then(|| self.interface(name, symbol)).flatten();
        Some(explicit.unwrap_or_else(|| self.procedure_declaration(name, symbol)))
    }

    fn interface(&mut self, name: &str, symbol: Symbol<'a>) -> Option<String> {
        let (mut dummies, mut declarations) = (Vec::new(), String::new());
        for id in symbol.dummies {
            let dummy = self.file.symbol(id.number()?);
            dummies.push(dummy.map_or("*", |dummy| dummy.name));
            if let Some(dummy) = dummy {
                declarations += &self.declaration(dummy.name, dummy)?;
            }
        }
        let (kind, suffix) = if symbol.is("FUNCTION") {
            let result = symbol.result.and_then(|id| self.file.symbol(id)).unwrap_or(symbol);
            declarations += &self.data_declaration("cufc_result", result)?;
            ("function", " result(cufc_result)")
        } else {
            ("subroutine", "")
        };
        let prefix = [("ELEMENTAL", "elemental "), ("PURE", "pure ")].into_iter().find(|(word, _)| symbol.is(word));
        let impure = if symbol.is("ELEMENTAL") && !symbol.is("PURE") { "impure " } else { "" };
        Some(format!(
            "{}interface\n{impure}{}{kind} {name}({}){suffix}{}\nimport\n{declarations}end\nend interface\n",
            if symbol.is("ABSTRACT") { "abstract " } else { "" },
            prefix.map_or("", |(_, word)| word),
            dummies.join(", "),
            if symbol.is("IS_BIND_C") { " bind(c)" } else { "" },
        ))
    }
}
