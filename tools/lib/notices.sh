# shellcheck shell=bash
# shellcheck disable=SC2154  # setup.sh sets the variables.

# Usage: write_notices BUNDLE TARGET SOURCE_PACKAGES
# Adds the manual and the licences that every bundle has.
write_notices() {
    cp -r "$root"/{README.md,CHANGELOG.md,docs} "$1"
    install -D -m 644 -t "$1/models" "$root"/models/*.md
    cp "$root"/LICENSE-* /usr/share/common-licenses/GPL-{2,3} "$1/licences"
    cargo metadata --locked --all-features --format-version 1 --manifest-path "$root/Cargo.toml" --filter-platform "$2" |
        python3 "$root/tools/lib/crate_licences.py" >"$1/licences/crates.txt"
    cat >"$1/licences/README" <<EOT
upframe's own code is under the MIT or the Apache-2.0 licence, as you choose. The FFmpeg here is built with x264
and x265 and is under the GNU General Public License, version 2 or later. Since Apache-2.0 code is linked with it,
this bundle as a whole is under version 3 or later (GPL-3). Whoever passes it on must also offer the source of all of it.

upframe's source, with the script that configures FFmpeg (tools/lib/slim-ffmpeg), is its repository at
$(git -C "$root" describe --always --dirty 2>/dev/null || echo "this version"). The libraries come from these source packages of $(sed -n 's/^PRETTY_NAME=//p' /etc/os-release):

$3
EOT
}
