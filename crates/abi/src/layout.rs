//! The table that tells the runtime where a derived type keeps its allocatable components.
//!
//! gfortran's own deep copy reads device memory from the host and moves managed components to the heap, so the runtime
//! copies such types instead. Pointer components and plain data need no entry: they are copied as bytes.

use crate::Allocator;

/// A type, which comes first, and every type with allocatable components that it contains.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub types: Vec<Type>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Type {
    /// The size of one object, padding included.
    pub bytes: usize,
    /// Inherited components are listed too.
    pub components: Vec<Component>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    /// Bytes from the start of the object.
    pub offset: usize,
    pub storage: Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// `count` objects in place, of the type at `index` in [`Layout::types`].
    Inline { count: usize, index: usize },
    /// An allocatable. Host components are listed too, with [`Allocator::Default`].
    Allocatable { rank: usize, allocator: Allocator, element: Element },
}

/// What an allocatable component holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// Data of this size without allocatable components.
    Plain { bytes: usize },
    /// The type at `index` in [`Layout::types`], which may be the owner's own.
    Derived { index: usize },
    /// `class(t)`, or `class(*)` if `unlimited`. The routines in the dynamic type's table copy and free it.
    Polymorphic { unlimited: bool },
    /// `character(:, kind)`, whose length is an 8-byte integer at `length_offset` in the owner.
    Text { kind: usize, length_offset: usize },
}

const COMPONENT_WORDS: usize = 6;

impl Layout {
    /// The table as generated code passes it. Its first word is its length.
    pub fn encode(&self) -> Vec<i64> {
        let mut words = vec![0];
        for derived in &self.types {
            words.extend([derived.bytes, derived.components.len()]);
            words.extend(derived.components.iter().flat_map(Component::encode));
        }
        words[0] = words.len();
        words.into_iter().map(|word| word as i64).collect()
    }

    /// The reverse of [`encode`](Self::encode); `None` for a malformed table.
    pub fn decode(table: &[i64]) -> Option<Self> {
        let words: Vec<usize> = table.iter().map(|&word| usize::try_from(word).ok()).collect::<Option<_>>()?;
        let mut rest = words.get(1..*words.first()?)?;
        let mut types = Vec::new();
        while let [bytes, count, tail @ ..] = rest {
            let (own, later) = tail.split_at_checked(count.checked_mul(COMPONENT_WORDS)?)?;
            let components = own.chunks(COMPONENT_WORDS).map(Component::decode).collect::<Option<_>>()?;
            types.push(Type { bytes: *bytes, components });
            rest = later;
        }
        let mut nested = types.iter().flat_map(|derived| &derived.components).filter_map(Component::nested_type);
        let closed = nested.all(|index| index < types.len());
        (closed && rest.is_empty() && !types.is_empty()).then_some(Self { types })
    }
}

impl Component {
    fn nested_type(&self) -> Option<usize> {
        match self.storage {
            Storage::Inline { index, .. } | Storage::Allocatable { element: Element::Derived { index }, .. } => {
                Some(index)
            }
            Storage::Allocatable { .. } => None,
        }
    }

    fn encode(&self) -> [usize; COMPONENT_WORDS] {
        match self.storage {
            Storage::Inline { count, index } => [self.offset, 0, 0, 0, count, index],
            Storage::Allocatable { rank, allocator, element } => {
                let [tag, first, second] = match element {
                    Element::Plain { bytes } => [1, bytes, 0],
                    Element::Derived { index } => [2, index, 0],
                    Element::Polymorphic { unlimited } => [3, usize::from(unlimited), 0],
                    Element::Text { kind, length_offset } => [4, kind, length_offset],
                };
                [self.offset, tag, rank, allocator as usize, first, second]
            }
        }
    }

    fn decode(words: &[usize]) -> Option<Self> {
        let &[offset, tag, rank, allocator, first, second] = words else { return None };
        let element = match tag {
            0 => return Some(Self { offset, storage: Storage::Inline { count: first, index: second } }),
            1 => Element::Plain { bytes: first },
            2 => Element::Derived { index: first },
            3 => Element::Polymorphic { unlimited: first != 0 },
            4 => Element::Text { kind: first, length_offset: second },
            _ => return None,
        };
        Some(Self {
            offset,
            storage: Storage::Allocatable { rank, allocator: *Allocator::ALL.get(allocator)?, element },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Layout {
        let owned = |offset, element| Component {
            offset,
            storage: Storage::Allocatable { rank: 1, allocator: Allocator::Managed, element },
        };
        let outer = vec![Component { offset: 8, storage: Storage::Inline { count: 2, index: 1 } }];
        let inner = vec![
            owned(0, Element::Plain { bytes: 4 }),
            owned(64, Element::Derived { index: 0 }),
            owned(128, Element::Polymorphic { unlimited: true }),
            owned(208, Element::Text { kind: 1, length_offset: 272 }),
        ];
        Layout { types: vec![Type { bytes: 568, components: outer }, Type { bytes: 280, components: inner }] }
    }

    #[test]
    fn a_table_reads_back() {
        assert_eq!(Layout::decode(&sample().encode()), Some(sample()));
    }

    #[test]
    fn malformed_tables_are_refused() {
        let table = sample().encode();
        assert!((0..table.len()).all(|length| Layout::decode(&table[..length]).is_none()));
        let mut dangling = sample();
        dangling.types.pop();
        assert_eq!(Layout::decode(&dangling.encode()), None);
    }
}
