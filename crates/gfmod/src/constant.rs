//! The values of parameters and defaults. An expression is its form, type, rank, then its parts.

use crate::file::Symbol;
use crate::node::Node;
use crate::writer::Writer;

/// The digits of an integer constant.
pub fn integer<'a>(node: &Node<'a>) -> Option<&'a str> {
    (node.at(0).str() == "CONSTANT" && node.at(3).str().parse::<i128>().is_ok()).then(|| node.at(3).str())
}

impl<'a> Writer<'a> {
    pub fn constant(&mut self, node: &Node) -> Option<String> {
        match node.at(0).str() {
            "CONSTANT" => scalar(node),
            "ARRAY" => self.array(node),
            "STRUCTURE" => self.structure(node),
            "NULL" => Some("null()".into()),
            _ => None,
        }
    }

    fn array(&mut self, node: &Node) -> Option<String> {
        let element = |item: &Node| if item.at(1).is_empty() { self.constant(item.at(0)) } else { None };
        let elements = node
            .at(3)
            .items()
            .iter()
            .map(element)
            .collect::<Option<Vec<_>>>()
            .filter(|elements| !elements.is_empty())?;
        let list = format!("[{}]", elements.join(","));
        let extents: Vec<_> = node.at(4).items().iter().map(Node::str).collect();
        Some(if extents.len() > 1 { format!("reshape({list},[{}])", extents.join(",")) } else { list })
    }

    fn structure(&mut self, node: &Node) -> Option<String> {
        let id = node.at(1).at(1).number()?;
        let definition = self.file.symbol(id)?;
        if definition.intrinsic_module() == Some("iso_c_binding") {
            let name = if definition.name == "C_ptr" { "c_null_ptr" } else { "c_null_funptr" };
            return Some(self.name_symbol(Symbol { name, ..definition }));
        }
        Some(format!("{}({})", self.name_of(id)?, self.component_values(node)?.join(",")))
    }

    /// Each as `name=value`, with those of the parent type in place of the parent.
    fn component_values(&mut self, node: &Node) -> Option<Vec<String>> {
        let definition = self.file.symbol(node.at(1).at(1).number()?)?;
        let mut values = Vec::new();
        for (index, (component, item)) in
            definition.components.iter().map(Symbol::component).zip(node.at(3).items()).enumerate()
        {
            match item.at(0) {
                value if value.is_empty() || component.name.starts_with('_') => {}
                value if index == 0 && definition.is_extension() => values.extend(self.component_values(value)?),
                value => values.push(format!("{}={}", component.name, self.constant(value)?)),
            }
        }
        Some(values)
    }
}

fn scalar(node: &Node) -> Option<String> {
    let (kind, first, second) = (node.at(1).at(1).number()?, node.at(3).str(), node.at(4).str());
    Some(match node.at(1).at(0).str() {
        // The most negative integer of a kind has no literal.
        "INTEGER" => match first.parse::<i128>().ok()? {
            value if value < 0 && value.unsigned_abs() >> (8 * kind.clamp(1, 16) - 1) != 0 => {
                format!("({}_{kind}-1_{kind})", value + 1)
            }
            value => format!("{value}_{kind}"),
        },
        "REAL" => real(first, kind)?,
        "COMPLEX" => format!("({},{})", real(first, kind)?, real(second, kind)?),
        "LOGICAL" => format!(".{}._{kind}", first != "0"),
        "CHARACTER" if kind == 1 => string(second)?,
        _ => return None,
    })
}

/// gfortran writes a hexadecimal fraction and a power of 16: `0.34@1` is 3.25. Kinds wider than 8
/// are rounded to it, as device code would round them.
fn real(text: &str, kind: u32) -> Option<String> {
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let (digits, exponent) = text.strip_prefix("0.")?.split_once('@')?;
    let digits = digits.get(..digits.len().min(32))?;
    let power = 4 * (i32::from(exponent.parse::<i16>().ok()?) - digits.len() as i32);
    // In two steps, since the power alone can be out of range where the product is not.
    let value =
        sign * u128::from_str_radix(digits, 16).ok()? as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
    match kind {
        _ if !value.is_finite() => None,
        4 => Some(format!("{:e}_4", value as f32)),
        _ => Some(format!("{value:e}_{kind}")),
    }
}

fn string(escaped: &str) -> Option<String> {
    let mut out = String::from("'");
    let mut rest = escaped;
    while let Some((plain, escape)) = rest.split_once('\\') {
        out += plain;
        let (character, length) = match escape.strip_prefix('U') {
            Some(code) => (char::from(u8::from_str_radix(code.get(..8)?, 16).ok()?), 9),
            None => ('\\', 1),
        };
        out +=
            &if character.is_ascii_control() { format!("'//char({})//'", character as u8) } else { character.into() };
        rest = escape.get(length..)?;
    }
    Some(out + rest + "'")
}
