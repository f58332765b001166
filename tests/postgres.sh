#!/usr/bin/env bash
# A throwaway PostgreSQL server on 127.0.0.1, whose user and database are both `reale`.
#   tests/postgres.sh start DIR PORT PASSWORD
#   tests/postgres.sh stop DIR
# It needs Debian's or conda-forge's `postgresql`.
set -euo pipefail
PATH="$PATH$(printf ':%s' /usr/lib/postgresql/*/bin)"
folder=$2

as_owner() {  # the server refuses to run as root
    if [ "$(id -u)" = 0 ]; then setpriv --reuid nobody --regid nogroup --clear-groups "$@"; else "$@"; fi
}

cd "$folder"
if [ "$1" = stop ]; then
    as_owner pg_ctl stop --pgdata data --mode immediate --silent
    exit
fi
printf '%s\n' "$4" > password
if [ "$(id -u)" = 0 ]; then chown -R nobody .; fi
as_owner initdb --pgdata data --username reale --pwfile password --auth scram-sha-256 --encoding UTF8 --no-sync > init.log
as_owner pg_ctl start --pgdata data --log server.log --wait --silent \
    --options "-p $3 -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
PGPASSWORD=$4 createdb --host 127.0.0.1 --port "$3" --username reale reale
