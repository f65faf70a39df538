//! A test's own database on a shared server.

use std::process::Command;

use serde_json::{Value, json};

use super::servers::{PASSWORD, mariadb_client, mariadb_port, postgres_port};
use super::{unique, with};
use crate::support::programs::{program, run};
use crate::support::{Process, eventually};

const POSTGRES_DATA: &str = r"
    CREATE TABLE items (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text, picture bytea);
    INSERT INTO items (name, picture) VALUES ('Zoë''s 🎂', '\x00ff0a'), (E'two\nlines\\.', NULL);
    INSERT INTO items (name) SELECT md5(n::text) FROM generate_series(1, 20000) AS n;
    CREATE SCHEMA reports;
    CREATE VIEW reports.total AS SELECT count(*) FROM items;
    CREATE TYPE mood AS ENUM ('calm', 'cross');
    CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';
    SELECT lo_from_bytea(4242, 'a large object')";

const MARIADB_DATA: &str = r"
    CREATE TABLE items (id int AUTO_INCREMENT PRIMARY KEY, name text, picture blob);
    INSERT INTO items (name, picture) VALUES ('Zoë''s 🎂', x'00ff0d0a'), ('two\nlines\\', NULL);
    INSERT INTO items (name) SELECT md5(seq) FROM seq_1_to_20000;
    CREATE VIEW total AS SELECT count(*) AS n FROM items;
    CREATE TRIGGER shout BEFORE INSERT ON items FOR EACH ROW SET NEW.name = upper(NEW.name);
    CREATE FUNCTION twice(n int) RETURNS int DETERMINISTIC RETURN n * 2";

pub struct Database {
    /// `postgres` or `mysql`.
    pub kind: &'static str,
    pub name: String,
    pub port: u16,
}

impl Database {
    pub const PASSWORD: &str = PASSWORD;

    /// One that does not exist yet. Its name needs quoting wherever it goes.
    pub fn absent(kind: &'static str) -> Database {
        let port = if kind == "postgres" { postgres_port() } else { mariadb_port() };
        Database { kind, name: unique("shop-$(X) it's="), port }
    }

    pub fn empty(kind: &'static str) -> Database {
        Database::absent(kind).created()
    }

    pub fn created(self) -> Database {
        let options = if self.kind == "postgres" { "" } else { "CHARACTER SET utf8mb4" };
        self.on_server(&format!("CREATE DATABASE {} {options}", self.quoted()));
        self
    }

    /// With some 700 kB of rows, and objects of several kinds.
    pub fn filled(kind: &'static str) -> Database {
        let database = Database::empty(kind);
        database.sql(if kind == "postgres" { POSTGRES_DATA } else { MARIADB_DATA });
        database
    }

    /// As a Backup's source or a Restore's target.
    pub fn spec(&self) -> Value {
        json!({
            "image": format!("{}:latest", self.kind),
            "host": "127.0.0.1",
            "port": self.port,
            "database": self.name,
            "user": "admin",
            "passwordSecret": {"name": "database", "key": "password"},
        })
    }

    /// A plan whose one part is this database.
    pub fn plan(&self) -> Value {
        self.plan_with(json!({}))
    }

    pub fn plan_with(&self, fields: Value) -> Value {
        json!({"parts": {self.kind: with(self.spec(), fields)}})
    }

    /// Creates a user. In PostgreSQL `rights` are its attributes; in MariaDB, its privileges on this database.
    pub fn user(&self, rights: &str) -> String {
        let name = unique("user_");
        self.on_server(&match self.kind {
            "postgres" => format!("CREATE ROLE {name} LOGIN {rights} PASSWORD '{PASSWORD}'"),
            _ => format!("GRANT {rights} ON {}.* TO {name} IDENTIFIED BY '{PASSWORD}'", self.quoted()),
        });
        name
    }

    /// Gives this PostgreSQL database to a new user who may not create databases, and returns its name.
    pub fn give_to_new_user(&self) -> String {
        let owner = self.user("");
        self.on_server(&format!("ALTER DATABASE {} OWNER TO {owner}", self.quoted()));
        owner
    }

    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        run(&mut self.client(&self.name, statements))
    }

    #[track_caller]
    pub fn on_server(&self, statements: &str) -> String {
        run(&mut self.client(if self.kind == "postgres" { "postgres" } else { "mysql" }, statements))
    }

    pub fn destroy(&self) {
        self.on_server(&format!("DROP DATABASE {}", self.quoted()));
    }

    pub fn exists(&self) -> bool {
        self.on_server(if self.kind == "postgres" { "SELECT datname FROM pg_database" } else { "SHOW DATABASES" })
            .contains(&self.name)
    }

    /// A digest of its whole schema and data, as the database's own tool prints them.
    pub fn contents(&self) -> String {
        let dump = match self.kind {
            "postgres" => run(&mut self.postgres_tool("pg_dump", &self.name)),
            _ => run(program("mariadb-dump")
                .args([
                    "--no-defaults",
                    "-h127.0.0.1",
                    &format!("-P{}", self.port),
                    "-uadmin",
                    "--default-character-set=utf8mb4",
                    "--routines",
                    "--events",
                    "--hex-blob",
                ])
                .args(["--skip-comments", &self.name])
                .env("MYSQL_PWD", PASSWORD)),
        };
        let stable: String = dump.lines().filter(|line| !line.contains("restrict ")).collect();
        super::files::digest(stable.as_bytes())
    }

    /// Another client, which stays connected until it is dropped.
    pub fn visitor(&self) -> Process {
        let mut client = match self.kind {
            "postgres" => self.postgres_tool("psql", &self.name),
            _ => mariadb_client(self.port),
        };
        let visitor = Process::spawn(client.args((self.kind == "mysql").then_some(&self.name)));
        eventually("the visitor is connected", || self.sessions() > 0);
        visitor
    }

    pub fn sessions(&self) -> usize {
        let query = match self.kind {
            "postgres" => "SELECT datname FROM pg_stat_activity WHERE backend_type = 'client backend'",
            _ => "SELECT db FROM information_schema.processlist",
        };
        self.on_server(query).matches(&self.name).count()
    }

    pub fn postgres_tool(&self, name: &str, database: &str) -> Command {
        let mut tool = program(name);
        tool.envs([("PGHOST", "127.0.0.1"), ("PGUSER", "admin"), ("PGPASSWORD", PASSWORD), ("PGDATABASE", database)]);
        tool.env("PGPORT", self.port.to_string()).env("PGCLIENTENCODING", "UTF8");
        tool
    }

    fn client(&self, database: &str, statements: &str) -> Command {
        if self.kind == "postgres" {
            let mut psql = self.postgres_tool("psql", database);
            psql.args(["-XqAt", "-c", statements]);
            return psql;
        }
        let mut mariadb = mariadb_client(self.port);
        mariadb.args([database, "--execute", statements]);
        mariadb
    }

    pub fn quoted(&self) -> String {
        format!("{quote}{}{quote}", self.name, quote = if self.kind == "postgres" { '"' } else { '`' })
    }
}
