//! A min-heap with four children to a parent: half as deep as a binary one, with siblings side by side in memory.

use super::Timer;
use std::hint::select_unpredictable;

#[derive(Default)]
pub struct Heap(pub Vec<Timer>);

impl Heap {
    #[inline(always)]
    pub fn push(&mut self, timer: Timer) {
        self.0.push(timer);
        self.rise(self.0.len() - 1, timer);
    }

    #[inline(always)]
    fn rise(&mut self, mut hole: usize, timer: Timer) {
        while hole > 0 && timer < self.0[(hole - 1) / 4] {
            self.0[hole] = self.0[(hole - 1) / 4];
            hole = (hole - 1) / 4;
        }
        self.0[hole] = timer;
    }

    #[inline(always)]
    pub fn drop_first(&mut self) {
        if let Some(last) = self.0.pop().filter(|_| !self.0.is_empty()) {
            self.replace_first(last);
        }
    }

    /// The hole goes all the way down without a branch on the data; the new timer seldom rises far from there.
    #[inline]
    fn replace_first(&mut self, timer: Timer) {
        let (heap, mut hole) = (&mut self.0[..], 0);
        while let Some(&[a, b, c, d]) = heap.get(4 * hole + 1..4 * hole + 5) {
            let left = select_unpredictable(b < a, (b, 2), (a, 1));
            let right = select_unpredictable(d < c, (d, 4), (c, 3));
            let (least, child) = select_unpredictable(right.0 < left.0, right, left);
            heap[hole] = least;
            hole = 4 * hole + child;
        }
        if let Some(least) = (4 * hole + 1..heap.len()).min_by_key(|&child| heap[child]) {
            heap[hole] = heap[least];
            hole = least;
        }
        self.rise(hole, timer);
    }
}
