#!/usr/bin/env bash
# Times a PostgreSQL backup against `pg_dump | zstd > file`, on pgbench databases of about 100 MB and 1 GB, and
# measures the peak memory of our own process. Prints a Markdown table. Linux only.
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
  [[ ! -e $data/$PGDATABASE.ready ]] || return 0
  dropdb --if-exists --maintenance-db=postgres "$PGDATABASE"
  createdb --maintenance-db=postgres "$PGDATABASE"
  pgbench --initialize --quiet --scale="$1" 2>/dev/null
  touch "$data/$PGDATABASE.ready"
}

baseline() {
  pg_dump | zstd --quiet >"$data/out/dump.zst"
}

# The steps that a Job runs: dump, compress, store, sync and read back; then the manifest.
# Polling gives the peak of our process alone, where `time` would count pg_dump too.
ours() {
  export UNDERSTUDY_PLAN='{
    "resource": {"namespace": "bench", "name": "bench", "uid": "1"},
    "location": "'$data'/out/backup", "workFolder": "'$data'/out",
    "parts": {"postgres": {"host": "'$PGHOST'", "port": '$PGPORT', "user": "bench", "database": "'$PGDATABASE'"}}
  }'
  "$understudy" backup job store postgres >/dev/null &
  local step=$!
  if [[ ${1-} == --memory ]]; then
    while grep VmHWM "/proc/$step/status" 2>/dev/null; do sleep 0.01; done | awk 'END { printf "%.0f", $2 / 1024 }'
  fi
  wait "$step"
  "$understudy" backup job commit >/dev/null
}

fresh() {
  rm -rf "$data/out"
  mkdir "$data/out"
}

seconds() {
  fresh
  local start=$EPOCHREALTIME
  "$@"
  awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { print end - start }'
}

median() {
  printf '%s\n' "$@" | sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'
}

measure() {
  local theirs=() mine=() size peak round
  size=$(psql -XAtc 'SELECT pg_size_pretty(pg_database_size(current_database()))')
  fresh
  # This run also warms the caches.
  peak=$(ours --memory)
  for ((round = 0; round < rounds; round++)); do
    theirs+=("$(seconds baseline)")
    mine+=("$(seconds ours)")
  done
  (cd "$data/out/backup" && sha256sum --check --quiet SHA256SUMS)
  awk -v size="$size" -v theirs="$(median "${theirs[@]}")" -v mine="$(median "${mine[@]}")" -v peak="$peak" \
    'BEGIN { printf "| %s | %.2f s | %.2f s | %.2f | %d MiB |\n", size, theirs, mine, mine / theirs, peak }'
}

shopt -s inherit_errexit
start_server
echo '| database | pg_dump and zstd | understudy | ratio | our peak memory |'
echo '|---|---|---|---|---|'
for scale in "${scales[@]}"; do
  export PGDATABASE=scale$scale
  prepare "$scale"
  measure
done
