//! What a plan is asked to do, checked as cuFFT checks it, and where its data then lies.

use cufc_fft::{Kind, LAST, PerAxis, Precision, Shape, Side};

use super::{INVALID_SIZE, INVALID_TYPE, INVALID_VALUE};
use crate::Ptr;

/// One side of an advanced layout, as C gives it: the embedding, the stride and the distance.
pub type Embedding<Int> = (Ptr<Int>, Int, Int);

#[derive(Clone, Copy)]
pub struct Request {
    pub shape: Shape,
    /// Of the input and the output. The basic layout has none, as they depend on whether the transform is in place.
    strides: Option<[PerAxis; 2]>,
}

impl Request {
    /// `lengths` has the slowest axis first.
    pub fn basic<Int: Copy + Into<i64>>(lengths: &[Int], fft_type: i32, batch: Int) -> Result<Self, i32> {
        let (precision, kind) = match fft_type {
            0x29 => (Precision::Single, Kind::Complex),
            0x2a => (Precision::Single, Kind::FromReal),
            0x2c => (Precision::Single, Kind::ToReal),
            0x69 => (Precision::Double, Kind::Complex),
            0x6a => (Precision::Double, Kind::FromReal),
            0x6c => (Precision::Double, Kind::ToReal),
            _ => return Err(INVALID_TYPE),
        };
        let mut shape = Shape { precision, kind, lengths: [positive(batch, INVALID_SIZE)?, 1, 1, 1] };
        for (own, &given) in shape.lengths.iter_mut().rev().zip(lengths.iter().rev()) {
            *own = positive(given, INVALID_SIZE)?;
        }
        Self { shape, strides: None }.if_addressable()
    }

    pub fn many<Int: Copy + Into<i64>>(
        rank: i32,
        lengths: Ptr<Int>,
        embeddings: [Embedding<Int>; 2],
        fft_type: i32,
        batch: Int,
    ) -> Result<Self, i32> {
        let rank = Some(rank as usize).filter(|rank| (1..=LAST).contains(rank) && !lengths.is_null());
        let rank = rank.ok_or(INVALID_VALUE)?;
        let basic = Self::basic(&read(lengths, rank), fft_type, batch)?;
        match embeddings.map(|(extents, ..)| extents.is_null()) {
            [true, true] => Ok(basic),
            [false, false] => {
                let [input, output] = embeddings.map(|embedding| advanced_strides(embedding, rank));
                Self { strides: Some([input?, output?]), ..basic }.if_addressable()
            }
            _ => Err(INVALID_VALUE),
        }
    }

    /// Of the input and the output.
    pub fn strides(&self, is_in_place: bool) -> [PerAxis; 2] {
        let sides = self.shape.sides();
        let line_bytes = |side: Side| side.extents[LAST].saturating_mul(side.element_bytes);
        // In place, a line of real data is padded to hold its spectrum.
        let padded = line_bytes(sides[0]).max(line_bytes(sides[1]));
        self.strides.unwrap_or(sides.map(|side| {
            let line = if is_in_place { padded / side.element_bytes } else { side.extents[LAST] };
            let plane = line.saturating_mul(side.extents[2]);
            [plane.saturating_mul(side.extents[1]), plane, line, 1]
        }))
    }

    fn if_addressable(self) -> Result<Self, i32> {
        let mut sides = self.shape.sides().into_iter().zip(self.strides(true));
        let has_count = self.shape.lengths.into_iter().try_fold(1, usize::checked_mul).is_some();
        if has_count && sides.all(|(side, strides)| side.span(strides).is_some()) {
            Ok(self)
        } else {
            Err(INVALID_SIZE)
        }
    }
}

fn read<Int>(array: Ptr<Int>, count: usize) -> Vec<Int> {
    // SAFETY: the program's array has an element for each dimension.
    (0..count).map(|index| unsafe { array.add(index).read() }).collect()
}

fn positive(number: impl Into<i64>, failure: i32) -> Result<usize, i32> {
    usize::try_from(number.into()).ok().filter(|&number| number > 0).ok_or(failure)
}

/// The extent of the slowest axis plays no part, and cuFFT takes any value for it.
fn advanced_strides<Int: Copy + Into<i64>>(embedding: Embedding<Int>, rank: usize) -> Result<PerAxis, i32> {
    let (extents, stride, distance) = embedding;
    let mut strides = [positive(distance, INVALID_VALUE)?, 0, 0, positive(stride, INVALID_VALUE)?];
    for (axis, extent) in (1..LAST).rev().zip(read(extents, rank).into_iter().skip(1).rev()) {
        strides[axis] = strides[axis + 1].saturating_mul(positive(extent, INVALID_SIZE)?);
    }
    Ok(strides)
}
