#!/usr/bin/env bash
# The suite on RSS over jemalloc and mimalloc, or the one that `SUITE` names. Arguments name other
# features of tests/standalone/allocators, such as `jemalloc-for-c`.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

need_packages gcc make
allocators=("$@")
(($#)) || allocators=(jemalloc mimalloc)
for allocator in "${allocators[@]}"; do
    step cargo test --release --manifest-path tests/standalone/Cargo.toml --target-dir target/linked \
        --package heapsift-allocators --features "$allocator" --test "${SUITE:-resident}"
done
