//! The product through its real binary. One test program, so that all tests share one control plane and one link.

mod support;

mod backup;
mod builtin;
mod check;
mod container;
mod cost;
mod dev;
mod inspect;
mod kubernetes;
mod language;
mod operator;
mod plugins;
mod reference;
mod templates;
