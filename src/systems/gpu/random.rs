//! Any feasible node is as likely as another.

use crate::policy::scorer::{Candidate, Request, Scorer};

pub struct Random;

impl Scorer for Random {
    fn score(&self, _: &Candidate, _: &Request) -> u16 {
        0
    }

    fn is_random(&self) -> bool {
        true
    }
}
