//! List-directed output. A line goes out in one piece where it can, so that threads do not mix theirs.

use cufc_ir::PrintItem;
use cufc_sema::Constant;

use super::prelude::*;

/// The most values in one piece. A GPU's `printf` takes 32 arguments.
const PIECE_LIMIT: usize = 14;

#[derive(Default)]
struct Line {
    items: Vec<PrintItem>,
    /// Nothing separates one character value from the next.
    after_text: bool,
}

impl<'a> FunctionLowerer<'a> {
    pub fn print(&mut self, items: &'a [Expr]) -> Result<()> {
        let mut line = Line::default();
        items.iter().try_for_each(|item| self.print_item(item, &mut line))?;
        self.e.effect(Op::Print { items: line.items, end_line: true });
        Ok(())
    }

    fn flush(&self, line: &mut Line) {
        if !line.items.is_empty() {
            self.e.effect(Op::Print { items: std::mem::take(&mut line.items), end_line: false });
        }
    }

    fn print_item(&mut self, item: &'a Expr, line: &mut Line) -> Result<()> {
        match &item.kind {
            ExprKind::Constant(Constant::Character(text)) => {
                line.text(PrintItem::Text(text.clone()));
                Ok(())
            }
            ExprKind::ImpliedDo(range, items) => {
                self.flush(line);
                self.counted_loop(range, |this| {
                    items.iter().try_for_each(|item| this.print_item(item, line))?;
                    this.flush(line);
                    Ok(())
                })
            }
            _ => self.array(item).and_then(|array| self.print_array(&array, line)),
        }
    }

    fn print_array(&mut self, array: &Array<'a>, line: &mut Line) -> Result<()> {
        let size = self.e.product(&array.extents).as_int().filter(|&size| size as usize <= PIECE_LIMIT);
        let Some(size) = size else {
            self.flush(line);
            return self.each_index(&array.extents, &mut |this, at| {
                this.print_element(array, at, line)?;
                this.flush(line);
                Ok(())
            });
        };
        (0..size)
            .try_for_each(|n| self.print_element(array, &self.e.delinearise(Operand::i64(n), &array.extents), line))
    }

    fn print_element(&mut self, array: &Array<'a>, at: &[Operand], line: &mut Line) -> Result<()> {
        if line.items.iter().filter(|item| !matches!(item, PrintItem::Text(_))).count() >= PIECE_LIMIT {
            self.flush(line);
        }
        let value = array.get(self, at)?;
        line.after_text &= matches!(value, Value::Text(..) | Value::Record(..));
        match value {
            Value::Simple(value) => line.items.push(PrintItem::Value(value)),
            Value::Complex(real, imaginary) => {
                let part = |x: Operand| PrintItem::Formatted(if x.ty() == F32 { "%#.9G" } else { "%#.17G" }.into(), x);
                let text = |text: &str| PrintItem::Text(text.to_owned());
                line.items.extend([text(" ("), part(real), text(","), part(imaginary), text(")")]);
            }
            Value::Text(address, length) => line.text(PrintItem::Characters { address, length }),
            Value::Record(_, Some(_)) => return self.invalid("a polymorphic value cannot be printed whole"),
            Value::Record(address, None) => {
                let record = View::scalar(address, array.element);
                for component in array.element.ty.derived().into_iter().flat_map(|id| &self.program[id].components) {
                    let Object::Memory(part) = self.component(&record, component)? else {
                        return self.invalid("a value with allocatable or pointer components cannot be printed whole");
                    };
                    self.print_array(&Array::stored(part), line)?;
                }
            }
        }
        Ok(())
    }
}

impl Line {
    fn text(&mut self, item: PrintItem) {
        if !std::mem::replace(&mut self.after_text, true) {
            self.items.push(PrintItem::Text(" ".to_owned()));
        }
        self.items.push(item);
    }
}
