//! Triggers that name a column which their table has lost. The server keeps such a trigger, but will not create it again.

use anyhow::{Result, bail};

use super::client::{Client, identifier, literal};
use super::lexer::{Lexer, Mode, Token};
use super::load::BEFORE_OBJECT;

/// Columns that a table can have without listing them.
const IMPLICIT_COLUMNS: [&str; 3] = ["_rowid", "row_start", "row_end"];

pub fn require_creatable(client: &mut Client, database: &str) -> Result<()> {
    let schema = literal(database);
    let triggers = "SELECT trigger_name, event_object_table FROM information_schema.triggers WHERE trigger_schema =";
    for [trigger, table] in client.table(&format!("{triggers} {schema} ORDER BY trigger_name"))? {
        let shown = client.rows(&format!("SHOW CREATE TRIGGER {}.{}", identifier(database), identifier(&trigger)))?;
        let [_, mode, create, ..] = &shown.concat()[..] else { continue };
        let columns = client.rows(&format!(
            "SELECT column_name FROM information_schema.columns WHERE table_schema = {schema} AND table_name = {}",
            literal(&table)
        ))?;
        let columns = columns.concat();
        for (row, column) in columns_named_in(create, Mode::of(mode)) {
            let mut known = columns.iter().map(String::as_str).chain(IMPLICIT_COLUMNS);
            if !known.any(|name| name.eq_ignore_ascii_case(&column)) && client.collation_of(&row)?.is_none() {
                bail!(
                    "the trigger {trigger} could not be created again, as the table {table} has no column {column}; \
                     drop or correct the trigger"
                );
            }
        }
    }
    Ok(())
}

/// The two names of each `NEW.column` and `OLD.column`. What could be anything else is left out, as are names that are
/// not ASCII, which only the server can compare.
fn columns_named_in(create: &str, mode: Mode) -> Vec<(String, String)> {
    let tokens: Vec<Token<'_>> = Lexer::new(create.as_bytes(), mode).significant().collect();
    let is = |index: usize, words: &[&str]| tokens.get(index).is_some_and(|token| token.is_any(words));
    let mut found = Vec::new();
    for row in ["NEW", "OLD"] {
        let mentions = (1..tokens.len()).filter(|index| is(*index, &[row]) && !is(index - 1, &[".", "@"]));
        // On its own, the word may declare a variable that has fields.
        if mentions.clone().all(|index| is(index + 1, &["."])) {
            let of_columns = mentions.filter(|index| !is(index - 1, &BEFORE_OBJECT) && !is(index + 3, &[".", "("]));
            found.extend(of_columns.filter_map(|index| tokens[index].name().zip(tokens.get(index + 2)?.name())));
        }
    }
    found.retain(|(_, column)| column.is_ascii());
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_rows_own_columns_are_found() {
        let body =
            "BEGIN SET NEW.a = old.`b`, @new.c = 'NEW.d'; INSERT INTO old.e VALUES (old.f(), old.g.h); /* NEW.i */ END";
        let columns: Vec<_> = columns_named_in(body, Mode::default()).into_iter().map(|(_, column)| column).collect();
        assert_eq!(columns, ["a", "b"]);
    }
}
