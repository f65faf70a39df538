//! One PostgreSQL, one MariaDB and one S3 server on loopback, each started on first use and shared by all tests.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::support::programs::{path_of, program, run};
use crate::support::{eventually, free_port, http_client, send};

pub const PASSWORD: &str = "tr0ub4dor-$(and)-3";
pub const S3_SECRET: &str = "correct-horse-battery";
const S3_USER: &str = "test-access-id";
const NOBODY: u32 = 65534;
/// Runs a server until our end of its input closes, which is at the latest when the tests end, and then tidies up.
const KEEPER: &str = r#"signal=$1 folder=$2; shift 2; "$@" & read -r _; kill -s "$signal" $!; wait; rm -rf "$folder""#;

struct Server {
    port: u16,
    folder: PathBuf,
    keeper: Option<Child>,
}

impl Server {
    fn prepare() -> Server {
        let folder = tempfile::Builder::new().prefix("understudy-server-").tempdir().unwrap().keep();
        if is_root() {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Server { port: free_port(), folder, keeper: None }
    }

    /// Databases refuse to run as root.
    fn command(&self, name: &str) -> Command {
        let mut command = program(name);
        command.current_dir(&self.folder).env("HOME", &self.folder);
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn keeper(&self, name: &str, stop_signal: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", KEEPER, "keeper", stop_signal]).arg(&self.folder).arg(path_of(name));
        command
    }

    fn start(mut self, keeper: &mut Command, is_ready: impl Fn(u16) -> bool) -> Server {
        let log = File::create(self.folder.join("log")).unwrap();
        keeper.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log).process_group(0);
        self.keeper = Some(keeper.spawn().unwrap());
        eventually(&format!("the server is ready; see {}/log", self.folder.display()), || is_ready(self.port));
        self
    }
}

fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

fn succeeds(command: &mut Command) -> bool {
    command.output().unwrap().status.success()
}

pub fn postgres_port() -> u16 {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let server = Server::prepare();
        fs::write(server.folder.join("password"), PASSWORD).unwrap();
        let flags = ["--pgdata=data", "--username=admin", "--pwfile=password", "--auth=password", "--no-sync"];
        run(server.command("initdb").args(flags).args(["--encoding=UTF8", "--locale=C"]));
        let mut keeper = server.keeper("postgres", "QUIT");
        keeper.args(["-D", "data", "-F", "-k", "", "-h", "127.0.0.1", "-p", &server.port.to_string()]);
        server.start(&mut keeper, |port| {
            succeeds(program("pg_isready").args(["-h127.0.0.1", "-Uadmin", &format!("-p{port}")]))
        })
    });
    SERVER.port
}

pub fn mariadb_port() -> u16 {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let server = Server::prepare();
        let place = |name: &str| server.folder.join(name).display().to_string();
        let base = path_of("mariadb-install-db").ancestors().nth(2).unwrap().display().to_string();
        let data = format!("--datadir={}", place("data"));
        let common = ["--no-defaults", &format!("--basedir={base}"), &data, "--innodb-log-file-size=8M"];
        run(server.command("mariadb-install-db").args(common).args(["--skip-test-db", "--force"]));
        let admin = format!("GRANT ALL ON *.* TO admin@'%' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n");
        fs::write(place("init.sql"), admin).unwrap();
        let mut keeper = server.keeper("mariadbd", "KILL");
        keeper.args(common).args([
            "--bind-address=127.0.0.1",
            "--skip-name-resolve",
            "--innodb-flush-log-at-trx-commit=0",
        ]);
        keeper.args([format!("--socket={}", place("socket")), format!("--init-file={}", place("init.sql"))]);
        keeper.arg(format!("--port={}", server.port));
        server.start(&mut keeper, |port| succeeds(mariadb_client(port).arg("--execute=SELECT 1")))
    });
    SERVER.port
}

pub fn mariadb_client(port: u16) -> Command {
    let mut client = program("mariadb");
    client.args(["--no-defaults", "--host=127.0.0.1", &format!("--port={port}"), "--user=admin", "--batch"]);
    client.args(["--skip-column-names", "--default-character-set=utf8mb4"]).env("MYSQL_PWD", PASSWORD);
    client
}

/// It has the bucket `backups`.
pub fn s3_port() -> u16 {
    static SERVER: LazyLock<Server> = LazyLock::new(|| {
        let server = Server::prepare();
        run(server.command("mkdir").args(["-p", "data/backups"]));
        let mut keeper = server.keeper("minio", "KILL");
        keeper.args(["server", "--quiet", &format!("--address=127.0.0.1:{}", server.port), "data"]);
        keeper.envs([("MINIO_ROOT_USER", S3_USER), ("MINIO_ROOT_PASSWORD", S3_SECRET)]);
        keeper.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CI_CD", "on")]);
        let health = |port| send(http_client([]).get(format!("http://127.0.0.1:{port}/minio/health/cluster")));
        server.start(&mut keeper, |port| health(port).is_ok_and(|(status, _)| status == 200))
    });
    SERVER.port
}

/// All that a client needs, so that it never looks elsewhere for credentials or an endpoint.
pub fn s3_variables(port: u16) -> [(&'static str, String); 3] {
    [
        ("AWS_ACCESS_KEY_ID", S3_USER.to_owned()),
        ("AWS_SECRET_ACCESS_KEY", S3_SECRET.to_owned()),
        ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")),
    ]
}
