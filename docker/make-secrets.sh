#!/usr/bin/env bash
# Makes a private CA, a server certificate, first tokens and a database password, for
# compose.production.yaml and compose.failover.yaml.
set -euo pipefail
if (($# < 1 || $# > 2)) || [[ ! $1 =~ ^[A-Za-z0-9][A-Za-z0-9.-]*$ ]]; then
  echo "Usage: $0 HOST_NAME_OR_IPV4 [DIRECTORY]" >&2
  exit 2
fi
host=DNS:$1
[[ ! $1 =~ ^[0-9.]+$ ]] || host=IP:$1
directory=${2:-$(dirname "$0")/secrets}

# The directory keeps other users out, and mkdir refuses to overwrite earlier secrets. The files
# must be readable by the containers' users, to whom they are mounted one by one.
mkdir -m 700 "$directory"
trap 'rm -r "$directory"' ERR
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=Grove $1" \
    -keyout "$directory/$1.key" -out "$directory/$1.pem" "${@:2}"
}
certify ca -days 3650 -addext keyUsage=critical,keyCertSign,cRLSign
certify server -days 825 -CA "$directory/ca.pem" -CAkey "$directory/ca.key" \
  -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth \
  -addext keyUsage=critical,digitalSignature \
  -addext "subjectAltName=$host,DNS:server,DNS:server-a,DNS:server-b,DNS:localhost,IP:127.0.0.1"

# add_token ROLE NAME [TREE_PATTERN]
add_token() {
  openssl rand -hex 24 >"$directory/$2.token"
  echo "$1 $2 $(<"$directory/$2.token")${3:+ $3}" >>"$directory/tokens"
}
add_token controller controller
add_token robot robot-1 robot-1
add_token viewer viewer
add_token viewer prometheus
echo "PGPASSWORD=$(openssl rand -hex 24)" >"$directory/postgres.env"
chmod 644 "$directory"/{ca.pem,server.pem,server.key,tokens,prometheus.token}
echo "Wrote $directory"
