//! Building blocks that several systems share. Each is plain logic over the model and the cluster, and is no system
//! by itself.

pub mod attached;
pub mod cliques;
pub mod fleet;
pub mod framework;
pub mod gangs;
pub mod line;
pub mod queue;
pub mod quota;
pub mod rows;
pub mod scorer;
pub mod starts;
#[cfg(test)]
mod tests;
pub mod ties;
