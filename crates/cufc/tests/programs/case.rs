//! Finds the test programs, and reads the marks in their comments.

use std::io::Result;
use std::path::{Path, PathBuf};

const KEYS: &[&str] = &["flags", "env", "ranks", "only", "prints", "error", "fault", "unchecked"];
pub const CHECK_FLAG: &str = "-gpu=check";

/// A comment of the form `! key: text`.
#[derive(Clone)]
pub struct Mark {
    key: &'static str,
    pub text: String,
    /// `file:line`.
    pub place: String,
}

#[derive(Clone)]
pub struct Case {
    /// `area/name`.
    pub name: String,
    pub files: Vec<PathBuf>,
    marks: Vec<Mark>,
}

pub fn find(root: &Path) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for area in entries(root)?.iter().filter(|path| path.is_dir()) {
        find_in_area(area, &stem(area), &mut cases)?;
    }
    Ok(cases)
}

fn find_in_area(folder: &Path, area: &str, cases: &mut Vec<Case>) -> Result<()> {
    for path in entries(folder)? {
        let name = format!("{area}/{}", stem(&path));
        let mut files = if suffix(&path) == "case" {
            entries(&path)?
        } else if path.is_dir() {
            find_in_area(&path, &name, cases)?;
            continue;
        } else {
            vec![path]
        };
        files.retain(|file| ["cuf", "f90", "f", "c"].contains(&suffix(file).as_str()));
        if !files.is_empty() {
            let marks = files.iter().map(|file| marks(file)).collect::<Result<Vec<_>>>()?;
            cases.push(Case { name, files, marks: marks.into_iter().flatten().collect() });
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn suffix(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn marks(file: &Path) -> Result<Vec<Mark>> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut marks = Vec::new();
    for (line, number) in String::from_utf8_lossy(&std::fs::read(file)?).lines().zip(1..) {
        for key in KEYS {
            if let Some((_, text)) = line.split_once(&format!("! {key}:")) {
                marks.push(Mark { key, text: text.trim().to_owned(), place: format!("{name}:{number}") });
            }
        }
    }
    Ok(marks)
}

impl Case {
    pub fn marks(&self, key: &'static str) -> impl Iterator<Item = &Mark> {
        self.marks.iter().filter(move |mark| mark.key == key)
    }

    pub fn words(&self, key: &'static str) -> impl Iterator<Item = &str> {
        self.marks(key).flat_map(|mark| mark.text.split_whitespace())
    }

    pub fn is_refused(&self) -> bool {
        self.marks("error").next().is_some()
    }

    /// Whether the program is a correct one that is worth running again with checks on.
    pub fn has_checked_twin(&self) -> bool {
        let is_correct = self.marks("fault").chain(self.marks("unchecked")).next().is_none();
        is_correct && self.runs_on("cpu") && !self.words("flags").any(|flag| flag == CHECK_FLAG)
    }

    pub fn checked_twin(&self) -> Case {
        let mut twin = Case { name: format!("checked/{}", self.name), ..self.clone() };
        twin.marks.push(Mark { key: "flags", text: CHECK_FLAG.to_owned(), place: String::new() });
        twin
    }

    /// The same program, built and started with MPICH in place of Open MPI.
    pub fn mpich_twin(&self) -> Case {
        let mut twin = Case { name: format!("mpich/{}", self.name), ..self.clone() };
        twin.marks.push(Mark { key: "mpich", text: String::new(), place: String::new() });
        twin
    }

    pub fn uses_mpich(&self) -> bool {
        self.marks("mpich").next().is_some()
    }

    pub fn runs_on(&self, device: &str) -> bool {
        !self.is_refused() && self.words("only").all(|only| only == device)
    }
}
