//! A table's rows as `INSERT` statements, exactly, in bounded memory, and each small enough for any server to take.
//!
//! A row that is too large for one statement goes to the server in pieces, through user variables.

use std::io::{BufRead, Write};

use anyhow::{Result, ensure};

use super::client::{Client, END_OF_ROWS, identifier, unescaped};
use crate::backup::tool;

/// A statement ends once it has this size, and a value is cut into pieces of this size. With a row and its escapes added
/// that stays under 4 MiB, the lowest default of `max_allowed_packet`.
const PIECE_BYTES: usize = 512 << 10;
/// A value this short is written in its place, however long its row is.
const SHORT_FIELD_BYTES: usize = 64;

pub struct Column {
    /// Quoted.
    pub name: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The server prints six digits of a `FLOAT`, so it is read as a `DOUBLE`.
    Float,
    /// Written in quotes, which also serves numbers and times.
    Text,
    /// Like text, but MySQL takes no binary string for it.
    Json,
    /// Written in hexadecimal. That includes text that is not stored as UTF-8, which converting might change.
    Bytes,
}

impl Column {
    pub fn new(name: &str, data_type: &str, charset: &str) -> Column {
        const BINARY: [&str; 8] = ["blob", "binary", "bit", "geom", "point", "linestring", "polygon", "vector"];
        let is_utf8 = charset.is_empty() || charset.starts_with("utf8");
        let kind = match data_type {
            "float" => Kind::Float,
            "json" => Kind::Json,
            _ if is_utf8 && !BINARY.iter().any(|word| data_type.contains(word)) => Kind::Text,
            _ => Kind::Bytes,
        };
        Column { name: identifier(name), kind }
    }
}

/// Writes the rows that `SELECT ... FROM table clauses` gives, and returns how many there were. `table` is quoted.
pub fn write(
    client: &mut Client,
    table: &str,
    columns: &[Column],
    clauses: &str,
    output: &mut dyn Write,
) -> Result<u64> {
    let list = |item: fn(&Column) -> String| columns.iter().map(item).collect::<String>();
    // The client prints a null as it does the text NULL, so each row starts with a digit for each column to tell.
    let nulls = list(|column| format!(", isnull({})", column.name));
    let values = list(|column| format!(", {}{}", column.name, if column.kind == Kind::Float { " + 0e0" } else { "" }));
    let names = list(|column| format!(",{}", column.name));
    let mut writer = Writer {
        output,
        head: format!("INSERT INTO {table} ({}) VALUES\n", names.trim_start_matches(',')),
        max_value_bytes: client.session.ask("SELECT @@max_allowed_packet")?.parse()?,
        statement: Vec::new(),
        row: Vec::new(),
        field: Vec::new(),
        variables: Vec::new(),
    };
    client.stream(&format!("SELECT concat('0'{nulls}){values} FROM {table} {clauses}"), |printed| {
        let (mut count, mut flags) = (0, Vec::new());
        loop {
            flags.clear();
            read_field(printed, &mut flags, usize::MAX)?;
            if flags == END_OF_ROWS.as_bytes() {
                return writer.end_statement().map(|()| count);
            }
            ensure!(flags.len() == columns.len() + 1, "the client printed something that is not a row");
            writer.add_row(printed, columns, &flags[1..])?;
            count += 1;
        }
    })
}

struct Writer<'a> {
    output: &'a mut dyn Write,
    head: String,
    max_value_bytes: usize,
    /// The rows of the statement that is not yet written.
    statement: Vec<u8>,
    row: Vec<u8>,
    field: Vec<u8>,
    /// Those that hold values of the current row.
    variables: Vec<String>,
}

impl Writer<'_> {
    fn add_row(&mut self, printed: &mut dyn BufRead, columns: &[Column], nulls: &[u8]) -> Result<()> {
        self.row.clear();
        for (column, null) in columns.iter().zip(nulls) {
            self.row.extend(if self.row.is_empty() { &b""[..] } else { b"," });
            self.field.clear();
            let is_whole = read_field(printed, &mut self.field, PIECE_BYTES)?;
            let is_large =
                !is_whole || (self.field.len() > SHORT_FIELD_BYTES && self.row.len() + self.field.len() > PIECE_BYTES);
            match column.kind {
                _ if *null == b'1' => self.row.extend(b"NULL"),
                kind if is_large => self.add_in_pieces(printed, kind, is_whole)?,
                kind if kind != Kind::Bytes && str::from_utf8(&self.field).is_ok() => quote(&self.field, &mut self.row),
                _ => write!(self.row, "x'{}'", hex::encode(&self.field))?,
            }
        }
        self.statement.extend(if self.statement.is_empty() { &b"("[..] } else { b",\n(" });
        self.statement.extend(&self.row);
        self.statement.push(b')');
        if self.statement.len() >= PIECE_BYTES || !self.variables.is_empty() {
            self.end_statement()?;
        }
        Ok(())
    }

    /// Writes statements that put the field, of which the start has been read, in a variable, and adds that to the row.
    fn add_in_pieces(&mut self, printed: &mut dyn BufRead, kind: Kind, mut is_whole: bool) -> Result<()> {
        let (variable, mut size) = (format!("@understudy_{}", self.variables.len()), self.field.len());
        writeln!(self.output, "SET {variable} = x'{}';", hex::encode(&self.field))?;
        while !is_whole {
            self.field.clear();
            is_whole = read_field(printed, &mut self.field, PIECE_BYTES)?;
            size += self.field.len();
            writeln!(self.output, "SET {variable} = CONCAT({variable}, x'{}');", hex::encode(&self.field))?;
        }
        let limit = self.max_value_bytes;
        ensure!(
            size <= limit,
            "a value of {size} bytes could not be restored, as the server's max_allowed_packet is {limit}"
        );
        // CONCAT gives null, with only a warning, if the value outgrows the limit. This makes an error of that.
        let complaint = format!("max_allowed_packet must be at least {size}");
        writeln!(self.output, "SET sql_mode = IF({variable} IS NULL, '{complaint}', @@sql_mode);")?;
        match kind {
            Kind::Json => write!(self.row, "CONVERT({variable} USING utf8mb4)")?,
            _ => self.row.extend(variable.as_bytes()),
        }
        self.variables.push(variable);
        Ok(())
    }

    fn end_statement(&mut self) -> Result<()> {
        if !self.statement.is_empty() {
            self.output.write_all(self.head.as_bytes())?;
            self.statement.extend(b";\n");
            self.output.write_all(&self.statement)?;
            self.statement.clear();
        }
        self.variables.drain(..).try_for_each(|variable| Ok(writeln!(self.output, "SET {variable} = NULL;")?))
    }
}

/// Adds a field's bytes to `field` until that has about `limit` of them. Returns whether the field has ended.
fn read_field(printed: &mut dyn BufRead, field: &mut Vec<u8>, limit: usize) -> Result<bool> {
    while field.len() < limit {
        let buffer = printed.fill_buf()?;
        ensure!(!buffer.is_empty(), tool::unexpected_end());
        let plain = buffer.iter().position(|byte| matches!(byte, b'\t' | b'\n' | b'\\')).unwrap_or(buffer.len());
        let special = buffer.get(plain).copied();
        field.extend(&buffer[..plain]);
        printed.consume(plain + usize::from(special.is_some()));
        match special {
            Some(b'\\') => {
                let mut letter = [0];
                printed.read_exact(&mut letter)?;
                field.push(unescaped(letter[0]));
            }
            Some(_) => return Ok(true),
            None => {}
        }
    }
    Ok(false)
}

fn quote(text: &[u8], output: &mut Vec<u8>) {
    output.push(b'\'');
    for byte in text {
        match byte {
            b'\'' | b'\\' => output.extend([b'\\', *byte]),
            0 => output.extend(b"\\0"),
            b'\n' => output.extend(b"\\n"),
            b'\r' => output.extend(b"\\r"),
            0x1a => output.extend(b"\\Z"),
            _ => output.push(*byte),
        }
    }
    output.push(b'\'');
}
