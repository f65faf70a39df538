//! What each task reads and writes, and the order that follows from it.

mod effects;

pub use effects::{Footprint, Objects};

/// How freely a play's tasks may overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Reads run ahead; side effects happen in the written order.
    #[default]
    Linear,
    /// Only data, Kubernetes and `needs:` edges order tasks.
    Graph,
}
