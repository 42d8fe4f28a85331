# shellcheck shell=bash
# shellcheck disable=SC2154  # setup.sh sets the variables.

# Usage: write_notices BUNDLE TARGET SOURCE_PACKAGES
# Adds the manual and the licences that every bundle has.
write_notices() {
    cp -r "$root"/{README.md,CHANGELOG.md,CONTRIBUTING.md,LICENSE-*,docs} "$1"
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

# Usage: copy_libraries BINARY BUNDLE
# Copies the libraries that a Linux binary loads into BUNDLE/lib, and adds all notices.
copy_libraries() {
    # Graphics drivers load these too and may need newer ones than ours, and every server has them.
    local host_libraries='^(libc|libm|libdl|libpthread|librt|libgcc_s|libstdc\+\+|libz)\.so'
    local library path package packages patterns=()
    mkdir -p "$2"/{lib,licences}
    while read -r library _ path _; do
        [[ $library =~ $host_libraries ]] && continue
        cp -L "$path" "$2/lib/$library"
        # A slim FFmpeg has the names, and the source package, of the system's.
        patterns+=("*/$library")
    done < <(ldd "$1" | grep ' => ')
    mapfile -t packages < <(dpkg -S "${patterns[@]}" | grep -v '^diversion ' | cut -d: -f1 | sort -u)
    while read -r package library; do
        cp "/usr/share/doc/$package/copyright" "$2/licences/$library.txt"
    done < <(dpkg-query -W -f '${Package} ${source:Package}\n' "${packages[@]}")
    # Debian's notices refer to these texts.
    cp /usr/share/common-licenses/{Apache-2.0,LGPL-2,LGPL-2.1,LGPL-3,MPL-1.1,MPL-2.0} "$2/licences"
    write_notices "$2" "$(rustc -vV | sed -n 's/^host: //p')" \
        "$(dpkg-query -W -f '    ${source:Package} ${source:Version}\n' "${packages[@]}" | sort -u)"
}
