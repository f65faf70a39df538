//! The backup operator, against real PostgreSQL, MariaDB and S3 servers. `rig/` starts them.

mod calling;
mod data_path;
mod deletion;
mod deploy;
mod failures;
mod format;
mod restoring;
mod rig;
mod round_trip;
mod schedule;
mod validation;
