//! Writes the exported functions from the tables.

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={}", cufc_bindings::TABLES);
    let text: String = cufc_bindings::load_all()?.iter().map(cufc_bindings::rust::exports).collect();
    Ok(std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("exports.rs"), text)?)
}
