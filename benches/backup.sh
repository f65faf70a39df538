#!/usr/bin/env bash
# Times a PostgreSQL backup against `pg_dump | zstd > file` and a restore against `pg_restore`, on pgbench databases of
# about 100 MB and 1 GB, and measures the peak memory of our own process. Prints a Markdown table. Linux only.
#
#     benches/backup.sh PATH/TO/understudy [ROUNDS]
#
# It needs PostgreSQL's programs and zstd. The databases are kept in $BENCH_DATA for the next run.
set -euo pipefail

understudy=$(realpath "${1:?usage: benches/backup.sh PATH/TO/understudy [ROUNDS]}")
rounds=${2:-5}
data=${BENCH_DATA:-${TMPDIR:-/tmp}/understudy-bench-backup}
for bin in /usr/lib/postgresql/*/bin; do PATH=$bin:$PATH; done
export PGHOST=127.0.0.1 PGPORT=${PGPORT:-54329} PGUSER=bench LC_ALL=C
# pgbench's scale, at some 15 MB each.
scales=(7 69)

# PostgreSQL refuses to run as root.
as_server() {
  if ((EUID == 0)); then (cd / && setpriv --reuid=nobody --regid=65534 --clear-groups "$@"); else "$@"; fi
}

start_server() {
  mkdir -p "$data"
  ((EUID != 0)) || chown nobody "$data"
  [[ -d $data/pg ]] || as_server initdb --pgdata="$data/pg" --username=bench --auth=trust --no-sync >/dev/null
  as_server pg_ctl start --silent --wait --pgdata="$data/pg" --log="$data/log" --options="-F -h $PGHOST -k ''"
  trap 'as_server pg_ctl stop --silent --pgdata="$data/pg"; rm -rf "$data/out"' EXIT
}

prepare() {
  [[ ! -e $data/$PGDATABASE.dump ]] || return 0
  dropdb --if-exists --maintenance-db=postgres "$PGDATABASE"
  createdb --maintenance-db=postgres "$PGDATABASE"
  pgbench --initialize --quiet --scale="$1" 2>/dev/null
  pg_dump --format=custom --file="$data/unfinished.dump"
  mv "$data/unfinished.dump" "$data/$PGDATABASE.dump"
}

their_backup() {
  pg_dump | zstd --quiet >"$data/out/dump.zst"
}

# Of the archive that pg_dump writes by default.
their_restore() {
  createdb --maintenance-db=postgres copy
  pg_restore --dbname=copy "$data/$PGDATABASE.dump"
}

# Runs a step of a Job on the database $1. With $peaks set, its peak memory in kB is added to that file.
# Polling gives the peak of our process alone, where `time` would count pg_dump too.
step() {
  UNDERSTUDY_PLAN='{
    "resource": {"namespace": "bench", "name": "bench", "uid": "1"},
    "location": "'$data'/out/backup", "workFolder": "'$data'/out",
    "parts": {"postgres": {"host": "'$PGHOST'", "port": '$PGPORT', "user": "bench", "database": "'$1'"}}
  }' "$understudy" backup job "${@:2}" >/dev/null &
  local pid=$!
  if [[ -n ${peaks-} ]]; then
    while grep VmHWM "/proc/$pid/status" 2>/dev/null; do sleep 0.01; done | awk 'END { print $2 }' >>"$peaks"
  fi
  wait "$pid"
}

# Dump, compress, store, sync and read back; then the manifest.
our_backup() {
  step "$PGDATABASE" store postgres
  step "$PGDATABASE" commit
}

our_restore() {
  step copy verify
  step copy inspect postgres
  step copy restore postgres
}

before_backup() {
  rm -rf "$data/out"
  mkdir "$data/out"
}

before_restore() {
  PGOPTIONS=--client-min-messages=warning dropdb --if-exists --maintenance-db=postgres copy
  psql -Xqc CHECKPOINT
}

seconds() {
  local start=$EPOCHREALTIME
  "$@"
  awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { print end - start }'
}

median() {
  printf '%s\n' "$@" | sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'
}

# $1 is backup or restore. A restore reads the backup that was measured last.
measure() {
  local theirs=() mine=() size peak round
  size=$(psql -XAtc 'SELECT pg_size_pretty(pg_database_size(current_database()))')
  # This run also warms the caches.
  "before_$1"
  : >"$data/peaks"
  peaks=$data/peaks "our_$1"
  peak=$(sort -n "$data/peaks" | tail -n 1)
  for ((round = 0; round < rounds; round++)); do
    "before_$1"
    theirs+=("$(seconds "their_$1")")
    "before_$1"
    mine+=("$(seconds "our_$1")")
  done
  awk -v size="$size" -v what="$1" -v theirs="$(median "${theirs[@]}")" -v mine="$(median "${mine[@]}")" -v peak="$peak" \
    'BEGIN { printf "| %s | %s | %.2f s | %.2f s | %.2f | %.0f MiB |\n", size, what, theirs, mine, mine / theirs, peak / 1024 }'
}

shopt -s inherit_errexit
start_server
echo '| database | what | pg_dump and zstd, or pg_restore | understudy | ratio | our peak memory |'
echo '|---|---|---|---|---|---|'
for scale in "${scales[@]}"; do
  export PGDATABASE=scale$scale
  prepare "$scale"
  measure backup
  measure restore
  (($(psql -XAtc 'SELECT count(*) FROM pgbench_accounts' copy) == scale * 100000))
  before_restore
done
