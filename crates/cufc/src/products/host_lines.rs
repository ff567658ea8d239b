//! Gives host code a table of its source lines, so that checked mode can say where it touched something.
//!
//! Unlike debug information, the table is loaded with the program and survives `strip`.

use std::fmt::Write;

use cufc_abi::check::LINES_SECTION;

/// Adds an entry to assembly for each of its `.loc` directives, and for the end of each procedure.
pub fn with_table(assembly: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(assembly.len());
    let (mut files, mut table) = (b"\t.section .rodata\n".to_vec(), String::new());
    for (line, label) in assembly.split_inclusive(|&byte| byte == b'\n').zip(0..) {
        out.extend(line);
        let text = String::from_utf8_lossy(line);
        let mut words = text.split_ascii_whitespace();
        let (directive, mut number) = (words.next(), || words.next().and_then(|word| word.parse::<u32>().ok()));
        let fields = match (directive, number(), number()) {
            (Some(".loc"), Some(file), Some(line)) => format!(".Lcufc_file{file}, {line}"),
            (Some(".cfi_endproc"), ..) => "0, 0".to_owned(),
            // File 0 is the unit itself, with its folder, and no line refers to it.
            (Some(".file"), Some(file @ 1..), _) => {
                files.extend(format!(".Lcufc_file{file}:\n\t.string ").bytes());
                files.extend(line.iter().skip_while(|&&byte| byte != b'"'));
                continue;
            }
            _ => continue,
        };
        out.extend(format!(".Lcufc_line{label}:\n").bytes());
        let _ = writeln!(table, "\t.quad .Lcufc_line{label}, {fields}");
    }
    out.extend(files);
    out.extend(format!("\t.section {LINES_SECTION},\"awR\",%progbits\n\t.balign 8\n{table}").bytes());
    out
}
