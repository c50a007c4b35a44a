#!/usr/bin/env bash
# Runs the PostgreSQL of compose.failover.yaml. The first time, it makes the role and the database
# `grove`, with the password in PGPASSWORD.
set -euo pipefail
if [[ ! -d $PGDATA ]]; then
  : "${PGPASSWORD:?}"
  # Made aside, so that a start that is cut short leaves nothing half done.
  new=$PGDATA.new
  rm -rf "$new"
  initdb --encoding=UTF8 --locale=C --auth-local=peer --auth-host=scram-sha-256 "$new"
  echo "host grove grove all scram-sha-256" >>"$new/pg_hba.conf"
  pg_ctl start -D "$new" -o "-c listen_addresses= -k $PGHOST"
  psql -v ON_ERROR_STOP=1 <<'SQL'
\getenv password PGPASSWORD
CREATE ROLE grove LOGIN PASSWORD :'password';
CREATE DATABASE grove OWNER grove;
SQL
  pg_ctl stop -D "$new"
  mv "$new" "$PGDATA"
fi
exec postgres -c listen_addresses='*' -k "$PGHOST"
