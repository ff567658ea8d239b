//! The bytes that an MPI datatype covers, as a few strided sections.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::library::{self, Word};
use crate::support::error::Result;
use crate::support::section::{Axis, Section};
use crate::support::system::lock;

/// The most axes of a piece: enough for a face or a corner of an array of rank 5.
const AXES: usize = 4;

/// Datatypes with gaps, whose layout takes a scan of their whole span to find.
static KNOWN: Mutex<BTreeMap<Word, Arc<Layout>>> = Mutex::new(BTreeMap::new());

pub struct Layout {
    /// From one element to the next.
    pub extent: isize,
    /// The data of one element. Each base is an offset from the element's address.
    pub pieces: Vec<Section>,
}

pub fn of(datatype: Word) -> Result<Arc<Layout>> {
    if let Some(known) = lock(&KNOWN).get(&datatype) {
        return Ok(known.clone());
    }
    let measures = library::measure(datatype)?;
    let (first, extent) = (measures.first as usize, measures.extent);
    if measures.size == measures.span {
        let whole = (measures.size != 0).then(|| Section::packed(first, measures.size, []));
        return Ok(Arc::new(Layout { extent, pieces: whole.into_iter().collect() }));
    }
    let layout = Arc::new(Layout { extent, pieces: pieces(&library::covered_bytes(datatype, &measures)?, first) });
    lock(&KNOWN).insert(datatype, layout.clone());
    Ok(layout)
}

/// A freed datatype's handle may come back with another layout.
pub fn forget(datatype: Word) {
    lock(&KNOWN).remove(&datatype);
}

fn pieces(marks: &[u8], first: usize) -> Vec<Section> {
    let (mut pieces, mut offset) = (Vec::new(), first);
    for run in marks.chunk_by(|a, b| a == b) {
        if run[0] != 0 {
            pieces.push(Section::packed(offset, run.len(), []));
        }
        offset = offset.wrapping_add(run.len());
    }
    (0..AXES).fold(pieces, |pieces, _| fold(&pieces))
}

/// Joins neighbours that have one shape and even spacing, along a new axis.
fn fold(mut rest: &[Section]) -> Vec<Section> {
    let mut folded = Vec::new();
    while let [first, others @ ..] = rest {
        let stride = others.first().map_or(0, |second| second.base.wrapping_sub(first.base));
        let repeats = |(piece, index): &(&Section, usize)| {
            (piece.element_bytes, &piece.axes) == (first.element_bytes, &first.axes)
                && piece.base == first.base.wrapping_add(index * stride)
        };
        let extent = 1 + others.iter().zip(1..).take_while(repeats).count();
        let mut piece = first.clone();
        piece.axes.extend((extent > 1).then_some(Axis { extent, stride: stride as isize }));
        folded.push(piece);
        rest = &rest[extent..];
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::addresses;

    #[test]
    fn pieces_cover_exactly_the_marked_bytes() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let pattern: Vec<_> = (0..random.usize(1..12)).map(|_| random.u8(0..2)).collect();
            let marks = pattern.repeat(random.usize(1..9));
            let mut covered = vec![0; marks.len()];
            for piece in pieces(&marks, 100) {
                addresses(&piece)
                    .into_iter()
                    .for_each(|at| covered[at - 100..][..piece.element_bytes].iter_mut().for_each(|byte| *byte += 1));
            }
            assert_eq!(covered, marks);
        }
    }

    #[test]
    fn the_interior_of_a_face_is_one_piece() {
        let is_covered = |index: usize| index % 6 == 1 && (1..4).contains(&(index / 6 % 5));
        let marks: Vec<_> = (0..6 * 5 * 4).map(|index| u8::from(is_covered(index))).collect();
        assert_eq!(pieces(&marks, 0).len(), 1);
    }
}
