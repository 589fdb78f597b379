# What the scripts in this folder share.
# shellcheck shell=bash

# Outside the checkout, so that every checkout uses the same tools.
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/heapsift

# Each build is made once, so the state for a second one would only fill the disk.
export CARGO_INCREMENTAL=0

# Runs a command, and says how long it took.
step() {
    local start=$SECONDS
    echo "==> $*"
    "$@"
    echo "<== $((SECONDS - start)) s: $*"
}

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Repeats a command until it succeeds, for two minutes at the least.
wait_until() {
    for _ in {1..2400}; do
        "$@" >/dev/null && return
        sleep 0.05
    done
    fail "never true: $*"
}

# Installs those of the Debian packages that are missing.
need_packages() {
    local package missing=() apt=(apt-get -qq -o DPkg::Lock::Timeout=600)
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>&1) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    apt=(env DEBIAN_FRONTEND=noninteractive "${apt[@]}")
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Puts the oldest Rust that we support first on the path, with std's source and other targets' std.
use_oldest_rust() {
    local version=1.93.1
    RUST=$TOOLS/rust-$version
    if [[ ! -e $RUST/whole ]]; then
        rm -rf "$RUST"
        micromamba create -qy -p "$RUST" -c conda-forge --no-deps {rust,rust-src}=$version \
            rust-std-{{x86_64,aarch64}-{unknown-linux-gnu,apple-darwin},x86_64-pc-windows-msvc}=$version
        touch "$RUST/whole"
    fi
    PATH=$RUST/bin:$PATH
}

# Puts the newest stable Rust that conda-forge has first on the path.
use_newest_rust() {
    local version
    version=$(micromamba search -c conda-forge rust | awk '$1 == "Version" && !found++ { print $2 }')
    RUST=$TOOLS/rust-${version:?conda-forge has no Rust}
    if [[ ! -e $RUST/whole ]]; then
        rm -rf "$RUST"
        micromamba create -qy -p "$RUST" -c conda-forge --no-deps "rust=$version" "rust-std-$(uname -m)-unknown-linux-gnu=$version"
        touch "$RUST/whole"
    fi
    PATH=$RUST/bin:$PATH
}

# Builds the unwinder that Rust's musl target links, from the copy that comes with std's source.
need_musl_unwinder() {
    local from=$RUST/lib/rustlib/src/rust/src/llvm-project/libunwind
    UNWINDER=$RUST/musl-unwinder
    [[ -e $UNWINDER/libunwind.a ]] && return
    mkdir -p "$UNWINDER"
    (
        cd "$UNWINDER" || exit
        local options=(-c -w -O2 -fPIC -funwind-tables -DNDEBUG -D_LIBUNWIND_IS_NATIVE_ONLY "-I$from/include")
        musl-gcc "${options[@]}" -fno-exceptions -fno-rtti -nostdinc++ "$from/src/libunwind.cpp"
        musl-gcc "${options[@]}" -fexceptions "$from"/src/UnwindLevel1*.c "$from"/src/UnwindRegisters*.S
        ar rcs libunwind.a ./*.o
    )
}

# Builds the two objects that Rust's Windows GNU target links first and last, from std's source.
need_mingw_startup() {
    local name into=$RUST/lib/rustlib/x86_64-pc-windows-gnu/lib
    mkdir -p "$into"
    for name in rsbegin rsend; do
        [[ -e $into/$name.o ]] || RUSTC_BOOTSTRAP=1 rustc --target x86_64-pc-windows-gnu --emit obj \
            -o "$into/$name.o" "$RUST/lib/rustlib/src/rust/library/rtstartup/$name.rs"
    done
}

# Wine 8 lacks the library that std takes random bytes from. This one forwards to the older call.
need_wine_random() {
    export WINEPATH=$TOOLS/wine-libraries
    mkdir -p "$WINEPATH"
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$WINEPATH/forward.def"
    x86_64-w64-mingw32-gcc -shared -o "$WINEPATH/bcryptprimitives.dll" "$WINEPATH/forward.def"
}

# Puts `cargo fuzz` on the path.
need_cargo_fuzz() {
    PATH=$PATH:$TOOLS/cargo-fuzz/bin
    command -v cargo-fuzz >/dev/null || cargo install --locked --debug --root "$TOOLS/cargo-fuzz" cargo-fuzz@0.13.2
}

# Puts `go` on the path, with `go tool pprof` ready to run.
need_go() {
    command -v go >/dev/null || need_packages golang-go
    # A recent Go builds pprof on first use, and keeps it in its own cache.
    go tool -n pprof >/dev/null
}
