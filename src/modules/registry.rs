//! From the name in a task to the module that it means.

pub struct Registry;
pub struct Action;
