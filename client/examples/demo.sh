#!/usr/bin/env bash
# Runs a server, a simulated robot and a controller as three processes: demo.sh BIN_DIR
set -euo pipefail
bin=$1
tree=$(dirname "$0")/fetch.xml
state=$(mktemp -d)
pids=()

clean_up() {
  for pid in "${pids[@]}"; do
    kill "$pid" 2>/dev/null || true
    wait "$pid" || true
  done
  rm -r "$state"
}
trap clean_up EXIT

unset "${!GROVE_@}"
mkfifo "$state/ready"
"$bin/grove-server" --listen 127.0.0.1:0 --data-dir "$state/data" --log-level error >"$state/ready" &
pids=($!)
exec 3<"$state/ready"
read -r -t 60 listening <&3
export GROVE_SERVER=${listening##* }
printf '\n%s\n\n' "$listening"

"$bin/grove-simulated-robot" robot-1 &
pids=($! "${pids[@]}")
"$bin/grove-demo-controller" robot-1 "$tree"

printf '\n$ grove get robot-1\n'
"$bin/grove" get robot-1
