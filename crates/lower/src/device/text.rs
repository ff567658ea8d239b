//! Character values: assignment, comparison, concatenation, and the intrinsics that search and arrange them.

use super::prelude::*;

/// An address and a length.
pub type Text = (Operand, Operand);

const BLANK: Operand = Operand::Int(I8, b' ' as i64);

impl Emitter {
    fn character(&self, (address, _): Text, index: Operand) -> Operand {
        self.load(I8, self.offset(address, index, 1))
    }

    fn fill_blanks(&self, to: Operand, bytes: Operand) {
        if bytes != ZERO {
            self.effect(Op::FillMemory { to, value: BLANK, bytes, align: 1 });
        }
    }

    /// Cuts the source, or pads it with blanks. The two may overlap.
    pub fn copy_text(&self, (to, room): Text, (from, length): Text) {
        let common = if room == length { room } else { self.min(room, length) };
        self.copy(to, from, common, 1);
        if room != length {
            self.fill_blanks(self.offset(to, common, 1), self.sub(room, common));
        }
    }

    /// The position from 1 of the first or last of `count` indices that passes `test`, or else 0.
    fn search(&self, count: Operand, back: Operand, test: impl FnOnce(Operand) -> Operand) -> Operand {
        let (found, tried) = (self.variable(ZERO), self.variable(ZERO));
        let attempt = || {
            let forwards = self.read(tried);
            let index = self.select(back, self.sub(self.sub(count, ONE), forwards), forwards);
            self.assign(found, self.select(test(index), self.add(index, ONE), ZERO));
            self.increase(tried, ONE);
        };
        self.repeat_while(|| self.and(self.test(Eq, found.into()), self.compare(Lt, tried.into(), count)), attempt);
        found.into()
    }

    /// An `I32` with the sign of the difference, where the shorter operand is padded with blanks.
    pub fn compare_text(&self, left: Text, right: Text) -> Operand {
        let code = |text: Text, index| {
            let (code, after) = (self.variable(BLANK), self.new_block());
            self.require(self.compare(Lt, index, text.1), after);
            self.assign(code, self.character(text, index));
            self.enter(after);
            self.convert_unsigned(I32, code.into())
        };
        let difference = self.variable(Operand::i32(0));
        self.search(self.max(left.1, right.1), Operand::bool(false), |index| {
            self.assign(difference, self.sub(code(left, index), code(right, index)));
            self.test(Ne, difference.into())
        });
        difference.into()
    }

    pub fn trimmed_length(&self, text: Text) -> Operand {
        self.search(text.1, Operand::bool(true), |index| self.compare(Ne, self.character(text, index), BLANK))
    }

    fn find_substring(&self, text: Text, sought: Text, back: Operand) -> Operand {
        self.search(self.add(self.sub(text.1, sought.1), ONE), back, |index| {
            self.test(Eq, self.compare_text((self.offset(text.0, index, 1), sought.1), sought))
        })
    }

    /// The position of a character that is, or is not, a `member` of `set`.
    fn find_member(&self, text: Text, set: Text, back: Operand, member: bool) -> Operand {
        self.search(text.1, back, |index| {
            let own = self.character(text, index);
            let position =
                self.search(set.1, Operand::bool(false), |at| self.compare(Eq, own, self.character(set, at)));
            self.test(if member { Ne } else { Eq }, position)
        })
    }
}

impl FunctionLowerer<'_> {
    pub fn buffer(&mut self, length: Operand) -> Operand {
        self.temporary(
            Element { ty: Type::Character { kind: 1, length: None }, bytes: length, align: 1, dynamic: None },
            &[],
        )
        .base
    }

    pub fn concatenate(&mut self, left: Text, right: Text) -> Value {
        let length = self.e.add(left.1, right.1);
        let joined = self.buffer(length);
        self.e.copy(joined, left.0, left.1, 1);
        self.e.copy(self.e.offset(joined, left.1, 1), right.0, right.1, 1);
        Value::Text(joined, length)
    }

    pub fn repeat_text(&mut self, text: Text, copies: Operand) -> Value {
        let e = self.e;
        let length = e.mul(text.1, e.max(copies, ZERO));
        let result = self.buffer(length);
        e.repeat(copies, |index| e.copy(e.offset(result, e.mul(index, text.1), 1), text.0, text.1, 1));
        Value::Text(result, length)
    }

    pub fn character_of(&mut self, code: Operand) -> Value {
        let result = self.buffer(ONE);
        self.e.store(result, self.e.convert(I8, code));
        Value::Text(result, ONE)
    }

    /// The elemental intrinsic with this name whose first argument is `text`. Integer results are `I64`.
    pub fn text_function(&mut self, name: &str, text: Text, rest: &[Option<Value>]) -> Option<Value> {
        let e = self.e;
        let back = rest.get(1).copied().flatten().map_or(Operand::bool(false), Value::first);
        let other = match rest.first() {
            Some(&Some(Value::Text(address, length))) => Some((address, length)),
            _ => None,
        };
        Some(Value::Simple(match name {
            "ichar" | "iachar" => e.convert_unsigned(I64, e.character(text, ZERO)),
            "len_trim" => e.trimmed_length(text),
            "index" => e.find_substring(text, other?, back),
            "scan" | "verify" => e.find_member(text, other?, back, name == "scan"),
            "lge" => e.test(Ge, e.compare_text(text, other?)),
            "lgt" => e.test(Gt, e.compare_text(text, other?)),
            "lle" => e.test(Le, e.compare_text(text, other?)),
            "llt" => e.test(Lt, e.compare_text(text, other?)),
            "adjustl" | "adjustr" => return Some(self.adjust(text, name == "adjustl")),
            "max" | "min" => return Some(self.extreme_text(text, rest, name == "max")),
            _ => return None,
        }))
    }

    /// The greatest or least of some strings, padded to the longest.
    fn extreme_text(&mut self, first: Text, rest: &[Option<Value>], greatest: bool) -> Value {
        let (e, mut best, mut longest) = (self.e, first, first.1);
        for other in rest.iter().flatten() {
            let &Value::Text(address, length) = other else { continue };
            let wins = e.test(if greatest { Gt } else { Lt }, e.compare_text((address, length), best));
            (best, longest) =
                ((e.select(wins, address, best.0), e.select(wins, length, best.1)), e.max(longest, length));
        }
        let result = self.buffer(longest);
        e.copy_text((result, longest), best);
        Value::Text(result, longest)
    }

    fn adjust(&mut self, text: Text, left: bool) -> Value {
        let (e, result) = (self.e, self.buffer(text.1));
        if left {
            let first = e.search(text.1, Operand::bool(false), |index| e.compare(Ne, e.character(text, index), BLANK));
            let skipped = e.max(e.sub(first, ONE), ZERO);
            e.copy_text((result, text.1), (e.offset(text.0, skipped, 1), e.sub(text.1, skipped)));
        } else {
            let kept = e.trimmed_length(text);
            let padding = e.sub(text.1, kept);
            e.fill_blanks(result, padding);
            e.copy(e.offset(result, padding, 1), text.0, kept, 1);
        }
        Value::Text(result, text.1)
    }
}
