//! Rules of loading and dumping.
