mod protocol;
mod random;
