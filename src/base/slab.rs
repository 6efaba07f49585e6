//! Storage with small reusable ids, so that memory follows what is alive and not the length of a run.

use std::ops::{Index, IndexMut};

/// A freed slot keeps its last value until it is reused, so a stale id can be checked but never panics.
pub struct Slab<T> {
    slots: Vec<T>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        if let Some(id) = self.free.pop() {
            self.slots[id as usize] = value;
            return id;
        }
        self.slots.push(value);
        self.slots.len() as u32 - 1
    }

    /// Inserts a copy, to be filled in where it lies.
    #[inline(always)]
    pub fn insert_like(&mut self, pattern: &T) -> (u32, &mut T)
    where
        T: Copy,
    {
        let id = self.free.pop().unwrap_or_else(|| super::seldom(self.insert(*pattern)));
        let slot = &mut self.slots[id as usize];
        *slot = *pattern;
        (id, slot)
    }

    #[inline]
    pub fn free(&mut self, id: u32) {
        self.free.push(id);
    }

    pub fn live(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Every id handed out so far, freed ones too.
    pub fn ids(&self) -> std::ops::Range<u32> {
        0..self.slots.len() as u32
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.slots[id as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.slots[id as usize]
    }
}

/// Data kept beside a [`Slab`] by someone else, under the same ids. Writing to an id makes room for it.
pub struct SideTable<T>(Vec<T>);

impl<T> Default for SideTable<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> SideTable<T> {
    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.0.get(id as usize)
    }
}

impl<T> Index<u32> for SideTable<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.0[id as usize]
    }
}

impl<T: Default> IndexMut<u32> for SideTable<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        if id as usize >= self.0.len() {
            self.0.resize_with(id as usize + 1, T::default);
        }
        &mut self.0[id as usize]
    }
}

/// Asks the processor to fetch a value that will be needed soon.
#[inline(always)]
#[allow(unsafe_code, reason = "no safe function prefetches")]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..size_of::<T>().div_ceil(64) + 1 {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let offset = (64 * line).min(size_of::<T>() - 1);
        // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset)) };
    }
    let _ = value;
}
