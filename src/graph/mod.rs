//! What each task reads and writes, and the order that follows from it.
//!
//! The [`Dag`] holds the edges that are certain from the text alone. The rest, such as whether two templated names
//! are one object, the executor decides as it runs, by the same rules: [`Footprint::holds_back`].

mod dag;
mod effects;
mod footprint;
mod needs;

pub use dag::{Dag, Reason, Vertex};
pub use effects::{Effects, Names};
pub use footprint::{Footprint, Objects};
pub use needs::{Need, order_by_needs};

/// How freely a play's tasks may overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Strategy {
    /// Reads run ahead; side effects happen in the written order.
    #[default]
    Linear,
    /// Only data, Kubernetes and `needs:` edges order tasks.
    Graph,
}
