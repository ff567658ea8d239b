//! Applies each rule at every place of a program where it matches.

use crate::rules::{FREED_EARLY, RULES, Rule};

pub struct Mutant {
    /// `rule/program:line`, with a letter after the line if the rule has several forms for it.
    pub name: String,
    pub rule: &'static Rule,
    /// The statement as the rule left it.
    pub planted: String,
    /// The whole program. All other statements keep their lines.
    pub source: String,
}

pub fn derive(program: &str, source: &str) -> Vec<Mutant> {
    let lines: Vec<_> = source.lines().map(str::trim).collect();
    let main_program = lines.iter().position(|line| line.starts_with("program ")).unwrap_or(lines.len());
    let mut mutants = Vec::new();
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| !line.starts_with('!')) {
        for rule in RULES.iter().chain([&FREED_EARLY]).filter(|rule| rule.changes_main_program || at < main_program) {
            let forms = (rule.plant)(line);
            for (planted, letter) in forms.iter().zip('a'..) {
                let mut changed = lines.clone();
                changed[at] = planted;
                if rule.name == FREED_EARLY.name {
                    changed.swap(at - 1, at);
                }
                let mut name = format!("{}/{program}:{}", rule.name, at + 1);
                name.extend((forms.len() > 1).then_some(letter));
                mutants.push(Mutant { name, rule, planted: planted.clone(), source: changed.join("\n") + "\n" });
            }
        }
    }
    mutants
}
