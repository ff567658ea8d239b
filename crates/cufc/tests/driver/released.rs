//! Module files and objects that earlier releases wrote: see `tests/released/README.md`.

use crate::Project;

#[test]
fn files_from_every_released_format_still_link_and_run() {
    let script = r#"for folder in "$REPOSITORY"/tests/released/*/; do
                      cufc -I"$folder" "$folder/main.cuf" "$folder/library.o"; ./a.out
                    done"#;
    let output = Project::new(&[]).run(script);
    assert!(!output.is_empty() && output.lines().all(|line| line == "ok"), "{output}");
}
