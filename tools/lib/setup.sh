# shellcheck shell=bash
# shellcheck disable=SC2034  # The variables are for the scripts that source this.
# Shared by the scripts in tools/ and .ci/: messages, and installing what a fresh Debian or Ubuntu lacks.

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "Not Debian or Ubuntu: assuming that you have the equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing ${missing[*]}"
    # One unreachable third-party source makes `update` fail, though the packages we need may be there.
    "${as_root[@]}" apt-get -qq update >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >&2
}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
target=${CARGO_TARGET_DIR:-$root/target}
# Tools that are slow to get live outside the tree, so that every clone shares them.
cache=${UPFRAME_TOOLS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/upframe-tools}

# Ends with the command that installs the libraries on this system, unless they are there.
name_packages() {
    pkg-config --exists libavcodec libavfilter libavformat libavutil libavif libheif libtiff-4 2>/dev/null && return
    local command="your system's packages of FFmpeg, libavif, libheif and libtiff with their headers, pkg-config and clang"
    if command -v dnf >/dev/null; then
        command="sudo dnf install gcc clang-devel pkgconf-pkg-config vulkan-loader mesa-vulkan-drivers ffmpeg-devel"
        command+=" libavif-devel libheif-devel libtiff-devel (with RPM Fusion, whose FFmpeg has x264 and x265)"
    elif command -v pacman >/dev/null; then
        command="sudo pacman -S --needed base-devel clang ffmpeg libavif libheif libtiff vulkan-icd-loader"
        command+=" (and vulkan-radeon, vulkan-intel or nvidia-utils)"
    elif [[ $(uname) == Darwin ]]; then
        command="brew install pkgconf ffmpeg libavif libheif libtiff (after xcode-select --install)"
    fi
    die "some libraries are missing. Install them with: $command"
}

# All that it takes to build upframe and run it, on a GPU from AMD or Intel or on none.
install_build_needs() {
    command -v apt-get >/dev/null || name_packages
    install_packages gcc libc6-dev pkg-config libclang-dev ffmpeg libvulkan1 mesa-vulkan-drivers \
        libavcodec-dev libavfilter-dev libavformat-dev libavutil-dev libswresample-dev libswscale-dev \
        libavif-dev libheif-dev libtiff-dev
    command -v cargo >/dev/null || PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    if ! command -v cargo >/dev/null; then
        say "Installing Rust with rustup, since the distribution's is too old"
        install_packages curl ca-certificates
        curl --proto =https -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
    fi
}

# Usage: python_environment NAME PIP_ARGUMENTS...
# Makes $cache/NAME a virtual environment with these packages.
python_environment() {
    local dir=$cache/$1
    shift
    [[ -f $dir/requested && $(<"$dir/requested") == "$*" ]] && "$dir/bin/python" -c '' && return
    say "Installing Python packages: $*"
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    python3 -m venv --clear "$dir" && "$dir/bin/pip" install --quiet "$@" >&2 && echo "$*" >"$dir/requested"
}

# For building and testing the Python package. It has no numpy, which the wheel must ask for itself.
install_wheel_tools() { python_environment wheel maturin==1.17.3 wheel==0.48.0 pytest==9.2.0 mypy==2.5.0; }

# Usage: node_environment NAME PACKAGE@VERSION...
# Installs npm's packages under $cache/NAME. The versions asked for must run on Node 18, which is Debian 12's.
node_environment() {
    local dir=$cache/$1
    shift
    command -v npm >/dev/null || install_packages nodejs npm || return
    [[ -f $dir/requested && $(<"$dir/requested") == "$*" ]] && return
    say "Installing Node packages: $*"
    rm -rf "$dir" && mkdir -p "$dir"
    npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund --loglevel error "$@" >&2 && echo "$*" >"$dir/requested"
}

# Installs Playwright, and Chromium unless that or Chrome is there, and names the browser in UPFRAME_TEST_CHROMIUM.
install_browser() {
    node_environment playwright playwright-core@1.61.1 || return
    export UPFRAME_TEST_CHROMIUM
    [[ -z ${UPFRAME_TEST_CHROMIUM-} ]] || return 0
    UPFRAME_TEST_CHROMIUM=$(command -v chromium || command -v chromium-browser || command -v google-chrome) && return
    install_packages chromium && UPFRAME_TEST_CHROMIUM=$(command -v chromium)
}

install_schemathesis() { python_environment schemathesis schemathesis==4.32.5; }

# Usage: conda_environment PACKAGE [OPTIONS...]
# Installs one of conda-forge's packages under $cache/PACKAGE. Fails where there is no micromamba.
conda_environment() {
    local dir=$cache/$1
    [[ -f $dir/complete ]] && return
    command -v micromamba >/dev/null || return
    say "Installing $1 from conda-forge"
    rm -rf "$dir"
    micromamba create --yes --quiet --prefix "$dir" --channel conda-forge "$@" >&2 && touch "$dir/complete"
}

# Usage: private_apt DIR ARGUMENTS...
# Runs apt-get on the sources in DIR/sources, which leaves apt's own settings alone.
private_apt() {
    mkdir -p "$1/lists/partial" "$1/archives/partial"
    apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$1/sources" -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State::Lists="$1/lists" -o Dir::Cache="$1" "${@:2}" >&2
}

# Usage: source_package DIR NAME[=VERSION]
# Unpacks one of the distribution's source packages as DIR, unless that is there.
source_package() {
    [[ -d $1 ]] && return
    local apt=$cache/apt-sources list download
    mkdir -p "$apt/sources"
    for list in /etc/apt/sources.list /etc/apt/sources.list.d/{debian,ubuntu}.sources; do
        [[ -f $list ]] && sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$list" >"$apt/sources/${list##*/}"
    done
    private_apt "$apt" update
    download=$(mktemp -d)
    if ! (cd "$download" && private_apt "$apt" source --download-only "$2"); then
        [[ $2 != *=* ]] || die "cannot fetch the source of $2; upgrade to the version now on offer and try again"
        say "WARNING: the mirror lacks the newest source of $2, so it is built without the latest security updates"
        rm "$apt"/lists/*security*
        (cd "$download" && private_apt "$apt" source --download-only "$2")
    fi
    dpkg-source -q --no-check -x "$download"/*.dsc "$1" >&2
    rm -r "$download"
}

# Usage: debian_13_sources DIR
# Sets DIR up for private_apt, with Debian 13 and its backports.
debian_13_sources() {
    local suite
    install_packages debian-archive-keyring
    mkdir -p "$1/sources"
    for suite in trixie trixie-backports; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $suite main"
    done >"$1/sources/debian.list"
    private_apt "$1" update
}

# Usage: newer_debian DIR PACKAGE...
# Unpacks packages of Debian 13 and its backports, with all that they need, under DIR/root.
newer_debian() {
    local dir=$1 package
    shift
    [[ -f $dir/requested && $(<"$dir/requested") == "$*" ]] && return
    say "Unpacking from Debian 13: $*"
    rm -rf "$dir"
    debian_13_sources "$dir"
    private_apt "$dir" -o Dir::State::status=/dev/null -t trixie-backports --download-only --no-install-recommends install "$@"
    for package in "$dir"/archives/*.deb; do dpkg -x "$package" "$dir/root"; done
    echo "$*" >"$dir/requested"
}

# libclang finds its own headers only when it compiles for this system.
clang_headers() { printf '%s\n' /usr/include/clang/*/include | sort -V | tail -1; }

# Usage: foreign_std TARGET check|build
# Lets cargo check or build for another system, with a standard library that is made from conda-forge's Rust sources.
foreign_std() {
    local version sysroot libraries variable=${1//-/_} sources
    version=$(rustc --version | cut -d' ' -f2)
    sysroot=$cache/std-$version-$2 libraries=$cache/std-$version-$2/lib/rustlib/$1/lib
    export "CARGO_TARGET_${variable^^}_RUSTFLAGS=--sysroot=$sysroot" PKG_CONFIG_ALLOW_CROSS=1
    [[ -f $libraries/complete ]] && return
    conda_environment "rust-src=$version" --no-deps || die "micromamba is needed to fetch Rust's sources"
    say "Making Rust's standard library for $1 (once)"
    sources=$cache/rust-src=$version/lib/rustlib/src/rust/library
    rm -rf "$sysroot/empty" "$libraries" && mkdir -p "$sysroot/empty/src" "$libraries"
    touch "$sysroot/empty/src/lib.rs"
    printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >"$sysroot/empty/Cargo.toml"
    (
        export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$sources
        cd "$sysroot/empty" && RUSTFLAGS='' cargo "$2" --quiet --release --target "$1" --target-dir target -Zbuild-std=std,test,panic_unwind || exit
        find "target/$1/release/deps" -name 'lib*.r*' -exec cp -t "$libraries" {} +
        [[ $1 != *-windows-gnu ]] || for object in rsbegin rsend; do
            rustc --target "$1" --emit obj -O -o "$libraries/$object.o" "$sources/rtstartup/$object.rs" || exit
        done
    ) && rm -r "$sysroot/empty" && touch "$libraries/complete"
}
