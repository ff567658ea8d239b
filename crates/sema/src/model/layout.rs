//! Sizes and offsets, which must equal gfortran's on 64-bit Linux.

use super::{Program, Type, TypeId, Variable};

const WORD: u64 = 8;

impl Program {
    /// The size and alignment in bytes of one value. A polymorphic one counts as its declared type.
    pub fn layout(&self, ty: Type) -> Option<(u64, u64)> {
        let real = |kind: u8| if kind == 10 { 16 } else { u64::from(kind) };
        match ty {
            Type::Integer(kind) | Type::Logical(kind) => Some((kind.into(), kind.into())),
            Type::Real(kind) => Some((real(kind), real(kind))),
            Type::Complex(kind) => Some((2 * real(kind), real(kind))),
            Type::Character { kind, length } => {
                Some((u64::try_from(length?).ok()?.checked_mul(kind.into())?, kind.into()))
            }
            Type::Derived(id) | Type::Class(id) => self[id].layout,
            Type::Unlimited | Type::Assumed | Type::Unknown => None,
        }
    }

    /// The size and alignment of a component or a variable of fixed size, or of its descriptor.
    pub fn storage_layout(&self, data: &Variable) -> Option<(u64, u64)> {
        if data.allocatable || data.pointer {
            let address = if data.rank() == 0 { WORD } else { 5 * WORD + 3 * WORD * data.rank() as u64 };
            let dynamic_type = match data.ty {
                Type::Class(_) => WORD,
                Type::Unlimited => 2 * WORD,
                _ => 0,
            };
            return Some((address + dynamic_type, WORD));
        }
        let (bytes, align) = self.layout(data.ty)?;
        let extents = data.shape.constant_extents()?;
        Some((extents.into_iter().try_fold(bytes, |total, extent| total.checked_mul(extent as u64))?, align))
    }

    /// Sets the offsets of a type's own components, and gives its layout.
    pub(crate) fn lay_out(&mut self, id: TypeId) -> Option<(u64, u64)> {
        let parent = self[id].parent;
        let inherited = parent.map_or(0, |parent| self[parent].components.len());
        let (mut end, mut widest) = parent.map_or(Some((0, 1)), |parent| self[parent].layout)?;
        for index in inherited..self[id].components.len() {
            let (bytes, align) = self.storage_layout(&self[id].components[index].data)?;
            let offset = end.checked_next_multiple_of(align)?;
            self[id].components[index].offset = offset;
            end = offset.checked_add(bytes)?;
            widest = widest.max(align);
        }
        for component in &mut self[id].components[inherited..] {
            if component.data.deferred_length {
                let offset = end.checked_next_multiple_of(WORD)?;
                component.length_offset = Some(offset);
                end = offset.checked_add(WORD)?;
            }
        }
        Some((end.checked_next_multiple_of(widest)?, widest))
    }
}
