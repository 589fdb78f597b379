# What the scripts in this folder share.
# shellcheck shell=bash

# Runs a command, and says how long it took.
step() {
    local start=$SECONDS
    echo "==> $*"
    "$@"
    echo "<== $((SECONDS - start)) s: $*"
}
