//! Stand-ins for parts of the template engine that have yet to land.

use crate::settings::Settings;
use crate::template::{Error, LookupCall};
use crate::value::Value;

pub trait PendingSettings {
    fn settings(&self) -> &Settings {
        static DEFAULT: std::sync::LazyLock<Settings> = std::sync::LazyLock::new(Settings::default);
        &DEFAULT
    }
}

impl PendingSettings for LookupCall<'_> {}

pub fn percent(_format: &str, _value: &Value) -> Result<String, Error> {
    todo!()
}

pub struct Random;

impl Random {
    pub fn seeded(_seed: &Value) -> Result<Random, Error> {
        todo!()
    }

    pub fn below(&mut self, _bound: u128) -> u128 {
        todo!()
    }
}

pub fn hash(_: &str, _: &str, _: Option<&str>, _: Option<u32>, _: Option<&str>) -> Result<String, Error> {
    todo!()
}
