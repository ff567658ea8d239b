//! How random words become the numbers that a program asks for.

use std::{f32, f64};

use super::engine::Engine;

pub trait Distribution: Copy + Send + Sync + 'static {
    type Value: Copy + Default + Send + Sync + 'static;
    /// How many values are made at once.
    const TOGETHER: usize;

    fn draw(self, engine: &mut impl Engine, values: &mut [Self::Value]);
}

#[derive(Clone, Copy)]
pub struct Words;

impl Distribution for Words {
    type Value = i32;
    const TOGETHER: usize = 1;

    fn draw(self, engine: &mut impl Engine, values: &mut [i32]) {
        values.fill_with(|| engine.word().cast_signed());
    }
}

#[derive(Clone, Copy, Default)]
pub struct Uniform<T>(std::marker::PhantomData<T>);

#[derive(Clone, Copy)]
pub struct Normal<T> {
    pub mean: T,
    pub deviation: T,
    /// Whether it is the logarithms of the values that are normal.
    pub logarithmic: bool,
}

macro_rules! real_distributions {
    ($real:ident, $uniform:ident) => {
        impl Distribution for Uniform<$real> {
            type Value = $real;
            const TOGETHER: usize = 1;

            fn draw(self, engine: &mut impl Engine, values: &mut [$real]) {
                values.fill_with(|| engine.$uniform());
            }
        }

        impl Distribution for Normal<$real> {
            type Value = $real;
            const TOGETHER: usize = 2;

            /// The Box-Muller transform.
            fn draw(self, engine: &mut impl Engine, values: &mut [$real]) {
                for pair in values.chunks_mut(2) {
                    let radius = (-2.0 * engine.$uniform().ln()).sqrt();
                    let (sine, cosine) = ($real::consts::TAU * engine.$uniform()).sin_cos();
                    for (value, part) in pair.iter_mut().zip([sine, cosine]) {
                        let normal = self.mean + self.deviation * (radius * part);
                        *value = if self.logarithmic { normal.exp() } else { normal };
                    }
                }
            }
        }
    };
}

real_distributions!(f32, single);
real_distributions!(f64, double);
