//! A session with a MySQL or MariaDB server, through its command-line client.

use std::io::{BufRead, Write};
use std::process::Command;

use anyhow::{Context, Result};

use super::Mysql;
use crate::backup::sources::database::Address;
use crate::backup::tool::{self, Session};

/// `--binary-mode` also turns off the client's own commands, such as the one that runs a shell. Without `--comments`
/// it would strip those of stored programs, and without `--quick` it would hold a whole table in memory.
const FLAGS: [&str; 8] = [
    "--batch",
    "--skip-column-names",
    "--unbuffered",
    "--skip-reconnect",
    "--binary-mode",
    "--comments",
    "--quick",
    "--connect-timeout=30",
];
/// Undoes what the server's defaults, or a dump, may have set. Results come as they are stored, with no conversion.
const SETTINGS: &str = "SET NAMES utf8mb4; SET character_set_results = binary, sql_mode = '', time_zone = '+00:00', \
    autocommit = 1, foreign_key_checks = 0, sql_quote_show_create = 1, sql_big_selects = 1, sql_safe_updates = 0, \
    sql_select_limit = 18446744073709551615, wait_timeout = 604800, net_read_timeout = 86400, net_write_timeout = 86400 \
    /*M!100304 , max_statement_time = 0, system_versioning_alter_history = KEEP */ /*!50708 , max_execution_time = 0 */";
/// The line that marks the end of a result. No name or definition is like it, and each row of data starts with a digit.
pub const END_OF_ROWS: &str = "end of rows/5f1c0b7e";

pub struct Client {
    pub session: Session,
    /// Ends a statement that may hold semicolons. It is random, so that no statement holds it.
    delimiter: String,
}

/// `mariadb` if the image has it, and otherwise `mysql`, set up to reach the server.
pub fn command(server: &Mysql, mariadb: &str, mysql: &str) -> Command {
    let Address { host, port, user, .. } = &server.address;
    let mut command = Command::new(if tool::is_installed(mariadb) { mariadb } else { mysql });
    command.args(["--no-defaults", "--protocol=tcp", "--default-character-set=utf8mb4", "--max-allowed-packet=1G"]);
    command.args([format!("--host={host}"), format!("--port={}", port.unwrap_or(3306)), format!("--user={user}")]);
    command.args(&server.tls_options);
    command
}

impl Client {
    pub fn connect(server: &Mysql) -> Result<Client> {
        let mut command = command(server, "mariadb", "mysql");
        // MariaDB's client would print the failed statement, data and all.
        let quiet = (command.get_program() == "mariadb").then_some("--loose-skip-print-query-on-error");
        let session = Session::open(command.args(FLAGS).args(quiet))?;
        let mut client = Client { session, delimiter: format!("//{:x}", rand::random::<u32>()) };
        client.reset()?;
        Ok(client)
    }

    /// A session in the server's database, which must exist.
    pub fn enter(server: &Mysql) -> Result<Client> {
        let mut client = Client::connect(server)?;
        client.execute(&format!("USE {}", identifier(&server.address.database)))?;
        Ok(client)
    }

    /// Waits for the statements sent so far, and then puts the session's settings back.
    pub fn reset(&mut self) -> Result<()> {
        self.execute(SETTINGS)
    }

    pub fn execute(&mut self, statements: &str) -> Result<()> {
        self.rows(statements).map(drop)
    }

    /// Sends one statement of any kind, and does not wait for it. It must give no more than a few short rows.
    pub fn send(&mut self, statement: &[u8]) -> Result<()> {
        let delimiter = &self.delimiter;
        self.session.send(|client| {
            client.write_all(format!("DELIMITER {delimiter}\n").as_bytes())?;
            client.write_all(statement)?;
            Ok(client.write_all(format!("\n{delimiter}\nDELIMITER ;\n").as_bytes())?)
        })
    }

    /// Sends `query`. `read` takes the rows as the client prints them, up to and including the line [`END_OF_ROWS`].
    pub fn stream<T>(&mut self, query: &str, read: impl FnOnce(&mut dyn BufRead) -> Result<T>) -> Result<T> {
        self.session.send(|client| Ok(writeln!(client, "{query};\nSELECT '{END_OF_ROWS}';")?))?;
        self.session.receive(read)
    }

    /// The fields of each row. A null is the text `NULL`.
    pub fn raw_rows(&mut self, query: &str) -> Result<Vec<Vec<Vec<u8>>>> {
        self.stream(query, |printed| {
            let mut rows = Vec::new();
            loop {
                let mut line = Vec::new();
                printed.read_until(b'\n', &mut line)?;
                match line.strip_suffix(b"\n").ok_or_else(tool::unexpected_end)? {
                    line if line == END_OF_ROWS.as_bytes() => return Ok(rows),
                    line => rows.push(line.split(|byte| *byte == b'\t').map(unescape).collect()),
                }
            }
        })
    }

    /// As [`Client::raw_rows`], for a query whose fields are text.
    pub fn rows(&mut self, query: &str) -> Result<Vec<Vec<String>>> {
        let text = |row: Vec<Vec<u8>>| row.iter().map(|field| String::from_utf8_lossy(field).into_owned()).collect();
        Ok(self.raw_rows(query)?.into_iter().map(text).collect())
    }

    /// As [`Client::rows`], for a query with `N` columns.
    pub fn table<const N: usize>(&mut self, query: &str) -> Result<Vec<[String; N]>> {
        let sized =
            |row: Vec<String>| row.try_into().ok().context("the server's answer has other columns than were asked");
        self.rows(query)?.into_iter().map(sized).collect()
    }

    /// `None` if there is no such database.
    pub fn collation_of(&mut self, database: &str) -> Result<Option<String>> {
        let query = "SELECT default_collation_name FROM information_schema.schemata WHERE schema_name =";
        Ok(self.table(&format!("{query} {}", literal(database)))?.pop().map(|[collation]| collation))
    }
}

/// The byte that the client prints as a backslash and `letter`.
pub fn unescaped(letter: u8) -> u8 {
    match letter {
        b'0' => 0,
        b't' => b'\t',
        b'n' => b'\n',
        other => other,
    }
}

fn unescape(field: &[u8]) -> Vec<u8> {
    let mut bytes = field.iter().copied();
    std::iter::from_fn(|| {
        bytes.next().and_then(|byte| if byte == b'\\' { bytes.next().map(unescaped) } else { Some(byte) })
    })
    .collect()
}

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// In hexadecimal, which means the same in every `sql_mode`.
pub fn literal(text: &str) -> String {
    format!("_utf8mb4 x'{}'", hex::encode(text))
}
