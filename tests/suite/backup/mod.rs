//! The backup operator, against real PostgreSQL, MariaDB and S3 servers. `rig/` starts them.

mod calling;
mod clusters;
mod command;
mod data_path;
mod deletion;
mod deploy;
mod failures;
mod files;
mod format;
mod mysql;
mod objects;
mod postgres;
mod restoring;
mod rig;
mod round_trip;
mod schedule;
mod stores;
mod undoing;
mod validation;
