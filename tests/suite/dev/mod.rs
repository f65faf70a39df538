//! The throw-away control plane, and `understudy dev` on top of it.

mod plane;
