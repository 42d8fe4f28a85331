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

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
target=${CARGO_TARGET_DIR:-$root/target}
# Tools that are slow to get live outside the tree, so that every clone shares them.
cache=${UPFRAME_TOOLS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/upframe-tools}

# All that it takes to build upframe and run it, on a GPU from AMD or Intel or on none.
install_build_needs() {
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

# Usage: conda_environment PACKAGE
# Installs one of conda-forge's packages under $cache/PACKAGE. Fails where there is no micromamba.
conda_environment() {
    local dir=$cache/$1
    [[ -f $dir/complete ]] && return
    command -v micromamba >/dev/null || return
    say "Installing $1 from conda-forge"
    rm -rf "$dir"
    micromamba create --yes --quiet --prefix "$dir" --channel conda-forge "$1" >&2 && touch "$dir/complete"
}
