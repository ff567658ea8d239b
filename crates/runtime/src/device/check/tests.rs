//! Compares the race detector with one that remembers every access, on random launches.

use cufc_abi::check::tag;
use fastrand::Rng;

use super::clock::Actor;
use super::hooks::{cufc_check_barrier, cufc_check_read4, cufc_check_write4};
use super::*;

const THREADS: usize = 4;
const WORDS: usize = 24;

#[derive(Clone, Copy)]
struct Access {
    block: u64,
    phase: usize,
    thread: usize,
    word: usize,
    is_write: bool,
}

fn races(first: &Access, second: &Access) -> bool {
    let is_unordered = first.block != second.block || (first.phase == second.phase && first.thread != second.thread);
    first.word == second.word && (first.is_write || second.is_write) && is_unordered
}

/// Says whether the launch had a race. The detector must object to the first access that makes one, and to no other.
fn random_launch(random: &mut Rng, memory: usize, value: &mut u32) -> bool {
    let (blocks, phases, rarity) = (random.u64(1..=3), random.usize(1..=40), random.u32(2..30));
    let run = Run::new(false, blocks, 0);
    let mut checker = Checker::new(&run, THREADS);
    let mut history = Vec::new();
    let tag_of = |thread: usize| (thread as u64) << tag::THREAD_SHIFT;
    for block in 0..blocks {
        checker.start(block);
        for phase in 0..phases {
            for _ in 0..random.usize(0..5) {
                let (thread, word) = (random.usize(..THREADS), random.usize(..WORDS));
                let access = Access { block, phase, thread, word, is_write: random.u32(..rarity) == 0 };
                let address = memory + 4 * word;
                *value += 1;
                // A store that races with another block's waits, in case that is still to store the same value.
                let would_wait =
                    |earlier: &Access| races(earlier, &access) && earlier.is_write && earlier.block != block;
                if access.is_write && history.iter().any(would_wait) {
                    continue;
                }
                let verdict = match access.is_write {
                    true => cufc_check_write4(&mut checker, tag_of(thread), address, (*value).into()),
                    false => cufc_check_read4(&mut checker, tag_of(thread), address),
                };
                assert_eq!(verdict != 0, history.iter().any(|earlier| races(earlier, &access)));
                assert_eq!(run.actor(checker.record(tag_of(thread))), Actor::Thread { block, thread });
                if verdict != 0 {
                    return true;
                }
                history.push(access);
            }
            (0..THREADS).for_each(|thread| assert_eq!(cufc_check_barrier(&mut checker, tag_of(thread), 1), 0));
        }
    }
    false
}

#[test]
fn the_first_race_is_found_and_nothing_else() {
    let memory = allocate_in_kernel(4 * WORDS).unwrap();
    let (mut random, mut value) = (Rng::with_seed(7), 0);
    let with_race = (0..2000).filter(|_| random_launch(&mut random, memory, &mut value)).count();
    assert!((400..1600).contains(&with_race), "{with_race}");
}
