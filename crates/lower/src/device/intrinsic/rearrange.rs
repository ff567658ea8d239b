//! The intrinsics that move an array's elements about. Most only change the index that their argument is asked for.

use super::Reference;
use super::numeric::modulo;
use crate::device::prelude::*;

impl Emitter {
    /// The indices of the element at a position in array element order. All count from 0.
    pub fn delinearise(&self, mut position: Operand, extents: &[Operand]) -> Vec<Operand> {
        let Some((_, inner)) = extents.split_last() else { return Vec::new() };
        let mut indices = Vec::new();
        for &extent in inner {
            indices.push(self.rem(position, extent));
            position = self.div(position, extent);
        }
        indices.push(position);
        indices
    }
}

impl<'a> FunctionLowerer<'a> {
    pub(super) fn rearrangement(&mut self, reference: Reference<'a>) -> Result<Array<'a>> {
        let (e, source) = (self.e, self.required(reference, 0)?);
        match reference.name() {
            "transpose" if source.rank == 2 => {
                let matrix = self.array(source)?;
                let extents = matrix.extents.iter().rev().copied().collect();
                Ok(Array::new(matrix.element, extents, move |this, at| matrix.get(this, &[at[1], at[0]])))
            }
            "spread" => {
                let (source, copies) = (self.reusable(source)?, self.index(self.required(reference, 2)?)?);
                let axis = self.axis(reference, source.extents.len() + 1)?.unwrap_or(ZERO);
                let extents = e.with(&source.extents, axis, e.max(copies, ZERO));
                Ok(Array::new(source.element, extents, move |this, at| source.get(this, &e.without(at, axis))))
            }
            "transfer" => self.transfer(reference),
            name if source.rank == 0 || name == "transpose" => self.unsuitable(name),
            "reshape" => self.reshape(reference),
            "pack" => self.pack_selected(reference),
            "unpack" => self.unpack(reference),
            _ => self.shift(reference),
        }
    }

    fn reshape(&mut self, reference: Reference<'a>) -> Result<Array<'a>> {
        let (e, shape) = (self.e, self.required(reference, 1)?);
        let source = self.array(self.required(reference, 0)?)?;
        let Some(rank) = self.scoped(|this| Ok(e.product(&this.array(shape)?.extents).as_int()))? else {
            return self.invalid("the size of the `shape` of `reshape` must be constant");
        };
        let extents = self.integers(shape, rank as usize)?;
        let order: Vec<Operand> = match reference.get("order") {
            Some(order) => self.integers(order, rank as usize)?.into_iter().map(|dim| e.sub(dim, ONE)).collect(),
            None => (0..rank).map(Operand::i64).collect(),
        };
        let pad = reference.get("pad").map(|pad| self.reusable(pad)).transpose()?;
        let source = match pad {
            Some(pad) => self.padded(&source, &pad, e.product(&extents))?,
            None => source,
        };
        Ok(Array::new(source.element, extents.clone(), move |this, at| {
            let position = order
                .iter()
                .rev()
                .fold(ZERO, |outer, &axis| e.add(e.mul(outer, e.pick(&extents, axis)), e.pick(at, axis)));
            source.get(this, &e.delinearise(position, &source.extents))
        }))
    }

    /// A list of `size` elements: those of `source`, and then those of `pad` again and again.
    fn padded(&mut self, source: &Array<'a>, pad: &Array<'a>, size: Operand) -> Result<Array<'a>> {
        let (e, list) = (self.e, self.temporary(source.element, &[size]));
        let given = e.min(e.product(&source.extents), size);
        self.repeat(given, |this, n| {
            source.get(this, &e.delinearise(n, &source.extents)).and_then(|value| this.store(&list, &[n], value))
        })?;
        self.repeat(e.sub(size, given), |this, n| {
            let value = pad.get(this, &e.delinearise(e.rem(n, e.product(&pad.extents)), &pad.extents))?;
            this.store(&list, &[e.add(given, n)], value)
        })?;
        Ok(Array::stored(list))
    }

    /// `cshift` and `eoshift`.
    fn shift(&mut self, reference: Reference<'a>) -> Result<Array<'a>> {
        let e = self.e;
        let (source, shifts) =
            (self.array(self.required(reference, 0)?)?, self.reusable(self.required(reference, 1)?)?);
        let axis = self.axis(reference, source.extents.len())?.unwrap_or(ZERO);
        let boundary = (reference.name() == "eoshift").then(|| self.boundary(reference, source.element)).transpose()?;
        let extent = e.pick(&source.extents, axis);
        Ok(Array::new(source.element, source.extents.clone(), move |this, at| {
            let rest = e.without(at, axis);
            let (index, shift) = (e.pick(at, axis), e.convert(I64, shifts.get(this, &rest)?.first()));
            let Some(boundary) = &boundary else {
                let moved = e.add(index, modulo(e, shift, extent));
                let wrapped = e.select(e.compare(Lt, moved, extent), moved, e.sub(moved, extent));
                return source.get(this, &e.with(&rest, axis, wrapped));
            };
            let moved = e.add(index, shift);
            let inside = e.compare(ir::Comparison::UnsignedLt, moved, extent);
            let value = source.get(this, &e.with(&rest, axis, e.select(inside, moved, index)))?;
            let boundary = boundary.get(this, &rest).and_then(|value| this.convert(value, source.element.ty))?;
            Ok(e.select_value(inside, value, boundary))
        }))
    }

    fn boundary(&mut self, reference: Reference<'a>, element: Element) -> Result<Array<'a>> {
        let default = match element.ty {
            Type::Character { .. } => {
                let blanks = self.temporary(element, &[]);
                self.store(&blanks, &[], Value::Text(blanks.base, ZERO))?;
                Some(Array::stored(blanks))
            }
            ty => self.number(ty, 0).and_then(|zero| self.uniform(ty, zero)).ok(),
        };
        match reference.get("boundary") {
            Some(boundary) => self.array_or(boundary, default.filter(|_| element.length().is_none())),
            None => default.map_or_else(|| self.unsuitable("eoshift"), Ok),
        }
    }

    fn pack_selected(&mut self, reference: Reference<'a>) -> Result<Array<'a>> {
        let e = self.e;
        let (source, mask) = (self.array(self.required(reference, 0)?)?, self.array(self.required(reference, 1)?)?);
        let vector = reference.get("vector").map(|vector| self.array(vector)).transpose()?;
        let room = e.product(&vector.as_ref().unwrap_or(&source).extents);
        let (mut list, filled) = (self.temporary(source.element, &[room]), e.variable(ZERO));
        if let Some(vector) = &vector {
            self.fill(&list, vector)?;
        }
        self.each_selected(&source.extents, Some(&mask), &mut |this, at| {
            source.get(this, at).and_then(|value| this.store(&list, &[e.read(filled)], value))?;
            e.increase(filled, ONE);
            Ok(())
        })?;
        if vector.is_none() {
            list.dimensions[0].extent = filled.into();
        }
        Ok(Array::stored(list))
    }

    fn unpack(&mut self, reference: Reference<'a>) -> Result<Array<'a>> {
        let [vector, mask, field] =
            [0, 1, 2].map(|position| self.required(reference, position).and_then(|each| self.array(each)));
        let (e, vector, mask) = (self.e, vector?, mask?);
        let (result, taken) = (self.temporary(vector.element, &mask.extents), e.variable(ZERO));
        self.fill(&result, &field?)?;
        self.each_selected(&mask.extents, Some(&mask), &mut |this, at| {
            vector.get(this, &[e.read(taken)]).and_then(|value| this.store(&result, at, value))?;
            e.increase(taken, ONE);
            Ok(())
        })?;
        Ok(Array::stored(result))
    }

    fn transfer(&mut self, reference: Reference<'a>) -> Result<Array<'a>> {
        let (e, mold) = (self.e, self.required(reference, 1)?);
        let source = self.array(self.required(reference, 0)?)?;
        let length = match mold.ty {
            Type::Character { length: None, .. } => self.array(mold)?.element.length(),
            _ => None,
        };
        let (element, given) =
            (self.element(mold.ty, length)?, e.mul(e.product(&source.extents), source.element.bytes));
        let extents = match reference.get("size") {
            Some(size) => vec![e.max(self.index(size)?, ZERO)],
            None if mold.rank > 0 => vec![e.div(e.add(given, e.sub(element.bytes, ONE)), e.max(element.bytes, ONE))],
            None => Vec::new(),
        };
        let (original, result) = (self.temporary(source.element, &source.extents), self.temporary(element, &extents));
        self.fill(&original, &source)?;
        e.copy(result.base, original.base, e.min(given, e.byte_size(&result)), element.align.min(source.element.align));
        Ok(Array::stored(result))
    }
}
