//! The bytes that an MPI datatype covers, as a few strided sections.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::library::{Abi, Word, out, pmpi};
use crate::support::error::{Result, invalid};
use crate::support::section::{Axis, Section};
use crate::support::system::{lock, physical_bytes};

/// The most axes of a piece: enough for a face or a corner of an array of rank 5.
const AXES: usize = 4;
/// A datatype that spans more than this may join arrays that lie far apart, so it is taken apart if it can be.
const WIDEST_SCAN: usize = 16 << 20;

/// Constructors, counted from `MPI_COMBINER_NAMED`.
mod combiner {
    pub const NAMED: i32 = 0;
    pub const DUP: i32 = 1;
    pub const CONTIGUOUS: i32 = 2;
    pub const HVECTOR: i32 = 5;
    pub const HINDEXED: i32 = 8;
    pub const STRUCT: i32 = 11;
    pub const RESIZED: i32 = 17;
    pub const HINDEXED_BLOCK: i32 = 18;
    /// Those of `MPI_Type_create_f90_real` and its like, which are predefined too.
    pub const FORTRAN_KINDS: std::ops::RangeInclusive<i32> = 14..=16;
}

/// Datatypes with gaps, whose layout takes long to find.
static KNOWN: Mutex<BTreeMap<Word, Arc<Layout>>> = Mutex::new(BTreeMap::new());

pub struct Layout {
    /// From one element to the next.
    pub extent: isize,
    /// The data of one element. Each base is an offset from the element's address.
    pieces: Vec<Section>,
}

impl Layout {
    /// The data of `count` elements at an address.
    pub fn sections(&self, start: usize, count: usize) -> impl Iterator<Item = Section> {
        self.pieces.iter().filter(move |_| count != 0).map(move |piece| {
            let mut section = Section { base: start.wrapping_add(piece.base), ..piece.clone() };
            if count > 1 {
                section.axes.push(Axis { extent: count, stride: self.extent });
            }
            section
        })
    }
}

pub fn of(abi: &Abi, datatype: Word) -> Result<Arc<Layout>> {
    if let Some(known) = lock(&KNOWN).get(&abi.handle(datatype)) {
        return Ok(known.clone());
    }
    let measures = Measures::of(datatype)?;
    let layout = Arc::new(find(abi, datatype, &measures)?);
    if measures.size != measures.span {
        lock(&KNOWN).insert(abi.handle(datatype), layout.clone());
    }
    Ok(layout)
}

/// A freed datatype's handle may come back with another layout.
pub fn forget(datatype: Word) {
    lock(&KNOWN).remove(&datatype);
}

/// The measures of one element of a datatype, in bytes.
#[derive(Default)]
struct Measures {
    size: usize,
    extent: isize,
    /// Where the first byte of data is, and from there to the end of the last.
    first: usize,
    span: usize,
}

impl Measures {
    fn of(datatype: Word) -> Result<Self> {
        let (mut measures, mut lower_bound) = (Self::default(), 0_isize);
        // SAFETY: the handle is the program's, and each result has its place.
        let failed = unsafe {
            pmpi!(Type_size_x(datatype, out(&mut measures.size))) != 0
                || pmpi!(Type_get_extent(datatype, out(&mut lower_bound), out(&mut measures.extent))) != 0
                || pmpi!(Type_get_true_extent(datatype, out(&mut measures.first), out(&mut measures.span))) != 0
        };
        if failed { invalid("the datatype is not valid") } else { Ok(measures) }
    }
}

fn find(abi: &Abi, datatype: Word, measures: &Measures) -> Result<Layout> {
    let pieces = if measures.size == 0 {
        Vec::new()
    } else if measures.size == measures.span {
        vec![Section::packed(measures.first, measures.size, [])]
    } else if measures.span > WIDEST_SCAN
        && let Some(pieces) = take_apart(abi, datatype)?
    {
        pieces
    } else {
        pieces(&covered_bytes(abi, datatype, measures)?, measures.first)
    };
    Ok(Layout { extent: measures.extent, pieces })
}

/// A datatype's constructor, and how many integers, addresses and datatypes that was given.
fn envelope(abi: &Abi, datatype: Word) -> (i32, [usize; 3]) {
    let [mut integers, mut addresses, mut types, mut constructor] = [0_i32; 4];
    // SAFETY: the handle is valid, and each result has its place.
    unsafe {
        pmpi!(Type_get_envelope(
            datatype,
            out(&mut integers),
            out(&mut addresses),
            out(&mut types),
            out(&mut constructor)
        ))
    };
    (constructor - abi.named, [integers, addresses, types].map(|count| count as usize))
}

/// The pieces of a datatype whose constructor takes addresses, or only passes on another's.
fn take_apart(abi: &Abi, datatype: Word) -> Result<Option<Vec<Section>>> {
    use combiner::*;
    let (constructor, [integer_count, address_count, type_count]) = envelope(abi, datatype);
    if ![DUP, CONTIGUOUS, HVECTOR, HINDEXED, STRUCT, RESIZED, HINDEXED_BLOCK].contains(&constructor) {
        return Ok(None);
    }
    let (mut integers, mut addresses) = (vec![0_i32; integer_count], vec![0_usize; address_count]);
    let mut types: Vec<Word> = vec![0; type_count];
    // SAFETY: each list has the room that the envelope asks for.
    unsafe {
        let lists = [out(&mut integers[..]), out(&mut addresses[..]), out(&mut types[..])];
        pmpi!(Type_get_contents(datatype, integer_count, address_count, type_count, lists[0], lists[1], lists[2]))
    };
    // SAFETY: MPI has filled the list.
    let handles = (0..type_count).map(|index| unsafe { abi.handle_at(types.as_ptr() as Word, index) });
    let parts = handles.map(|part| consume(abi, part)).collect::<Result<Vec<_>>>()?;
    let integer = |index: usize| integers[index] as usize;
    let blocks = if matches!(constructor, DUP | RESIZED | CONTIGUOUS) { 1 } else { integer(0) };
    let mut pieces = Vec::new();
    for block in 0..blocks {
        pieces.extend(match constructor {
            CONTIGUOUS => parts[0].sections(0, integer(0)),
            HVECTOR => parts[0].sections(addresses[0].wrapping_mul(block), integer(1)),
            HINDEXED_BLOCK => parts[0].sections(addresses[block], integer(1)),
            HINDEXED => parts[0].sections(addresses[block], integer(1 + block)),
            STRUCT => parts[block].sections(addresses[block], integer(1 + block)),
            _ => parts[0].sections(0, 1),
        });
    }
    Ok(Some(fold(&pieces)))
}

/// The layout of a datatype that `MPI_Type_get_contents` has given, which is ours to commit and to free.
fn consume(abi: &Abi, mut part: Word) -> Result<Layout> {
    let (constructor, _) = envelope(abi, part);
    let is_derived = constructor != combiner::NAMED && !combiner::FORTRAN_KINDS.contains(&constructor);
    if is_derived {
        // SAFETY: it is a valid handle, which starts at the word's first byte whatever its size.
        unsafe { pmpi!(Type_commit(out(&mut part))) };
    }
    let layout = Measures::of(part).and_then(|measures| find(abi, part, &measures));
    if is_derived {
        // SAFETY: likewise.
        unsafe { pmpi!(Type_free(out(&mut part))) };
    }
    layout
}

/// For each byte of one element's span, whether the datatype covers it. MPI itself marks them, so every constructor
/// of datatypes works.
fn covered_bytes(abi: &Abi, datatype: Word, measures: &Measures) -> Result<Vec<u8>> {
    if i32::try_from(measures.size).is_err() || measures.span > physical_bytes() {
        return invalid("one element of a datatype with gaps is too large");
    }
    let (ones, mut marks, mut position) = (vec![1_u8; measures.size], vec![0_u8; measures.span], 0_i32);
    let origin = out(&mut marks[..]).wrapping_sub(measures.first);
    // SAFETY: `ones` is one packed element, and `marks` spans one element placed at `origin`.
    let status = unsafe {
        pmpi!(Unpack(ones.as_ptr() as Word, ones.len(), out(&mut position), origin, 1, datatype, abi.comm_self))
    };
    if status == 0 { Ok(marks) } else { invalid("the datatype is not committed") }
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
