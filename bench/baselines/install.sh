#!/bin/sh
# Installs the baselines into this directory. PostgreSQL must be installed separately.
set -eu
cd "$(dirname "$0")"

if ! ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1; then
  echo "pg-boss needs Debian's PostgreSQL. Run: apt-get install postgresql" >&2
  exit 1
fi

npm ci
