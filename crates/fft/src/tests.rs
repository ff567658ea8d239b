//! Random shapes and layouts against the sums that define a transform.

use std::f64::consts::TAU;

use rustfft::num_complex::Complex64;

use super::*;

/// Backwards, so that nothing can rely on the order.
fn serial(count: usize, body: &(dyn Fn(usize) + Sync)) {
    (0..count).rev().for_each(body);
}

fn positions(extents: PerAxis) -> impl Iterator<Item = PerAxis> + Clone {
    let [_, a, b, c] = extents;
    (0..extents.iter().product()).map(move |i: usize| [i / (a * b * c), i / (b * c) % a, i / c % b, i % c])
}

/// Strides for the axes in any order, with gaps.
fn random_strides(side: Side, random: &mut fastrand::Rng) -> PerAxis {
    let (mut order, mut strides, mut next) = ([0, 1, 2, 3], [0; 4], random.usize(1..3));
    random.shuffle(&mut order);
    for axis in order {
        strides[axis] = next;
        next *= side.extents[axis] + random.usize(..2);
    }
    strides
}

/// The parts of an element, in memory that is counted in reals.
fn parts(side: Side, strides: PerAxis, position: PerAxis) -> std::ops::Range<usize> {
    let width = side.element_bytes / 8;
    let start = width * position.iter().zip(strides).map(|(index, stride)| index * stride).sum::<usize>();
    start..start + width
}

/// A signal in the order of `positions`, and its forward transform at a position.
fn spectrum(signal: &[Complex64], lengths: PerAxis, at: PerAxis) -> Complex64 {
    let terms = positions(lengths).zip(signal).filter(|(position, _)| position[0] == at[0]);
    let turns = |position: PerAxis| (1..4).map(move |axis| (position[axis] * at[axis]) as f64 / lengths[axis] as f64);
    terms.map(|(position, value)| value * Complex64::cis(-TAU * turns(position).sum::<f64>())).sum()
}

fn check(shape: Shape, direction: Direction, strides: [PerAxis; 2], in_place: bool, random: &mut fastrand::Rng) {
    let imaginary = f64::from(u8::from(shape.kind == Kind::Complex));
    let signal: Vec<_> =
        positions(shape.lengths).map(|_| Complex64::new(random.f64(), imaginary * random.f64())).collect();
    let scale = if direction == Direction::Inverse { shape.lengths[1..].iter().product() } else { 1 } as f64;
    let sides = shape.sides();
    let values = |side: usize| -> Vec<Complex64> {
        let is_signal = (side == 0) == (direction == Direction::Forward);
        let all = positions(sides[side].extents);
        if is_signal { signal.clone() } else { all.map(|at| spectrum(&signal, shape.lengths, at)).collect() }
    };
    let reals = (0..2).map(|side| sides[side].span(strides[side]).unwrap() / 8).max().unwrap();
    let (mut input, mut output) = (vec![7.0; reals], vec![7.0; reals]);
    for (position, value) in positions(sides[0].extents).zip(values(0)) {
        parts(sides[0], strides[0], position).zip([value.re, value.im]).for_each(|(at, part)| input[at] = part);
    }
    let before = input.clone();
    let from = Array { address: input.as_mut_ptr() as usize, strides: strides[0] };
    let to = Array { address: if in_place { from.address } else { output.as_mut_ptr() as usize }, strides: strides[1] };
    // SAFETY: both vectors hold either span.
    unsafe { Transform::new(shape).run(from, to, direction, &serial) }.unwrap();

    assert!(in_place || input == before);
    let mut result = if in_place { input } else { output };
    for (position, value) in positions(sides[1].extents).zip(values(1)) {
        for (at, part) in parts(sides[1], strides[1], position).zip([value.re, value.im]) {
            assert!((result[at] - scale * part).abs() < 1e-9, "{shape:?} {strides:?} {in_place} at {position:?}");
            result[at] = 7.0;
        }
    }
    assert!(in_place || result.iter().all(|&gap| gap == 7.0));
}

#[test]
fn any_layout_gives_the_defining_sums() {
    let mut random = fastrand::Rng::with_seed(1);
    let forms = [
        (Kind::Complex, Direction::Forward),
        (Kind::Complex, Direction::Inverse),
        (Kind::FromReal, Direction::Forward),
        (Kind::ToReal, Direction::Inverse),
    ];
    for (kind, direction) in forms.into_iter().cycle().take(400) {
        let shape = Shape { precision: Precision::Double, kind, lengths: [4, 4, 5, 9].map(|n| random.usize(1..n)) };
        let mut strides = shape.sides().map(|side| random_strides(side, &mut random));
        if kind == Kind::Complex && random.bool() {
            strides[1] = strides[0];
        }
        check(shape, direction, strides, random.bool(), &mut random);
    }
}

#[test]
fn pieces_cover_a_large_batch_once() {
    let (batch, length) = (9001, 12);
    let shape = Shape { precision: Precision::Single, kind: Kind::FromReal, lengths: [batch, 1, 1, length] };
    let mut data: Vec<f32> = (0..batch).flat_map(|line| [line as f32; 14]).collect();
    let address = data.as_mut_ptr() as usize;
    let [from, to] = [14, 7].map(|distance| Array { address, strides: [distance, 0, 0, 1] });
    // SAFETY: the vector holds both spans.
    unsafe { Transform::new(shape).run(from, to, Direction::Forward, &serial) }.unwrap();
    assert!(data.chunks(14).enumerate().all(|(line, values)| values[0] == (line * length) as f32));
}
