//! A min-heap with four children to a parent: half as deep as a binary one, with siblings side by side in memory.

use super::Timer;
use std::hint::select_unpredictable;

#[derive(Default)]
pub struct Heap(pub(super) Vec<Timer>);

impl Heap {
    #[inline(always)]
    pub fn first(&self) -> Option<Timer> {
        self.0.first().copied()
    }

    #[inline(always)]
    pub fn push(&mut self, timer: Timer) {
        let hole = self.0.len();
        self.0.push(timer);
        rise(&mut self.0, hole, timer);
    }

    #[inline(always)]
    pub fn drop_first(&mut self) {
        if let Some(last) = self.0.pop() {
            self.replace_first(last);
        }
    }

    #[inline(always)]
    pub fn replace_first(&mut self, timer: Timer) {
        match &mut self.0[..] {
            [] => {}
            [only] => *only = timer,
            heap => sink(heap, timer),
        }
    }
}

#[inline(always)]
fn rise(heap: &mut [Timer], mut hole: usize, timer: Timer) {
    while let Some(parent) = hole.checked_sub(1).map(|before| before / 4)
        && timer < heap[parent]
    {
        heap[hole] = heap[parent];
        hole = parent;
    }
    heap[hole] = timer;
}

/// The hole at the top goes all the way down without a branch on the data; the new timer seldom rises far from there.
fn sink(heap: &mut [Timer], timer: Timer) {
    let mut hole = 0;
    while let Some(children) = heap.get(4 * hole + 1..).and_then(<[Timer]>::first_chunk::<4>) {
        let lesser = |one: (Timer, usize), other: (Timer, usize)| select_unpredictable(other.0 < one.0, other, one);
        let (least, child) =
            lesser(lesser((children[0], 1), (children[1], 2)), lesser((children[2], 3), (children[3], 4)));
        heap[hole] = least;
        hole = 4 * hole + child;
    }
    if let Some(least) = (4 * hole + 1..heap.len()).min_by_key(|&child| heap[child]) {
        heap[hole] = heap[least];
        hole = least;
    }
    rise(heap, hole, timer);
}
