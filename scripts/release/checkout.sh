# Sourced from the repository's root: takes a release out of git history, and builds it apart from today's code.

root=$PWD
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
mapfile -t versions < <(awk '/^[0-9]/ { print $1 }' scripts/release/commits.txt)
if ((${#versions[@]} == 0)); then
    echo "scripts/release/commits.txt lists no release" >&2
    exit 1
fi

# commit_of VERSION
commit_of() {
    local commit
    commit=$(awk -v version="$1" '$1 == version { print $2 }' "$root/scripts/release/commits.txt")
    if [[ -z $commit ]]; then
        echo "there is no release '$1': scripts/release/commits.txt lists ${versions[*]}" >&2
        return 1
    fi
    if ! git -C "$root" cat-file -e "$commit^{commit}" 2>/dev/null; then
        echo "release $1 is commit $commit, which this clone lacks. If it is shallow, run: git fetch --unshallow" >&2
        return 1
    fi
    echo "$commit"
}

# unpack COMMIT DIRECTORY [PATH...]: makes DIRECTORY a workspace of that commit, or of those paths in it.
#
# Cargo tells a workspace's crates apart by their paths from its root, and judges them by their files' times. Left in
# crates/, a released crate and today's would pass for each other in the shared build directory.
unpack() {
    rm -rf "$2"
    mkdir -p "$2"
    git -C "$root" archive --prefix="$1/" "$1" "${@:3}" | tar -x -C "$2"
    rm -f "$2/$1/Cargo.toml"
    git -C "$root" show "$1:Cargo.toml" | sed "/^default-members/d; s|\"crates/|\"$1/crates/|" >"$2/Cargo.toml"
    git -C "$root" show "$1:Cargo.lock" >"$2/Cargo.lock"
}

# inside DIRECTORY COMMAND...: cargo then reuses today's compiled dependencies, but leaves its binaries in DIRECTORY.
inside() {
    (cd "$1" && CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=$1/target "${@:2}")
}
