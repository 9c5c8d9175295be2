# Sourced by the other scripts: moves to the repository's root and defines what they share.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Downloads go here, once for all clones. tests/src/release.rs reads the same place.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/zk-rust-tests

# step NAME COMMAND...: runs the command and prints its time. A failure ends the script.
step() {
    local name=$1 start=$SECONDS
    shift
    echo "==> $name"
    "$@"
    echo "<== $name: $((SECONDS - start)) s"
}
