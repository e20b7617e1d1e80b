#!/usr/bin/env bash
# Builds a release into out/: an archive for each platform, a .deb for each Linux one, and SHA256SUMS.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:-}
if ! [[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
  echo "usage: release/build.sh vX.Y.Z [linux/amd64 linux/arm64 darwin/amd64 darwin/arm64]" >&2
  exit 2
fi
shift
platforms=("$@")
if [ $# -eq 0 ]; then
  platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)
fi
for platform in "${platforms[@]}"; do
  if ! [[ $platform =~ ^(linux|darwin)/(amd64|arm64)$ ]]; then
    echo "no platform $platform: use linux or darwin, then /amd64 or /arm64" >&2
    exit 2
  fi
done
if ! command -v dpkg-deb >/dev/null; then
  echo "a release needs dpkg-deb and GNU tar: build it on Debian or Ubuntu" >&2
  exit 1
fi

umask 022
# With the commit's time on every file, two builds of one commit give the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH CGO_ENABLED=0 LC_ALL=C
out=$PWD/out/$version
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf "$out"
mkdir -p "$out"

# compile OS/ARCH makes $work/OS/ARCH/pawl, unless it is there.
compile() {
  [ -x "$work/$1/pawl" ] || GOOS=${1%/*} GOARCH=${1#*/} go build -trimpath -buildvcs=false -o "$work/$1/pawl" \
    -ldflags "-s -w -X $(go list -m)/internal/cli.releaseVersion=$version" ./cmd/pawl
}

# licences OS/ARCH prints those of all the code that is linked in.
licences() {
  { echo "go $(go env GOROOT)"
    GOOS=${1%/*} GOARCH=${1#*/} go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/pawl | sort -u
  } | while read -r module folder; do
    printf '\n======== %s\n\n' "$module"
    find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -print0 | sort -z | xargs -0r cat
  done
}

# gather OS/ARCH FOLDER fills the folder with all that an archive holds.
gather() {
  mkdir -p "$2/completions"
  cp "$work/$1/pawl" release/pawl@.service "$2"
  git ls-files -z LICENSE README.md CONTRIBUTING.md docs examples | xargs -0 cp --parents -t "$2"
  licences "$1" >"$2/THIRD-PARTY-LICENSES"
  for shell in bash zsh fish; do
    "$work/$host/pawl" completion $shell >"$2/completions/pawl.$shell"
  done
}

# package FOLDER ARCH makes a .deb of what gather left in the folder.
package() {
  local root=$work/deb-$2 number=${version#v}
  install -D "$1/pawl" "$root/usr/bin/pawl"
  install -Dm644 "$1/pawl@.service" "$root/usr/lib/systemd/system/pawl@.service"
  install -Dm644 "$1/completions/pawl.bash" "$root/usr/share/bash-completion/completions/pawl"
  install -Dm644 "$1/completions/pawl.zsh" "$root/usr/share/zsh/vendor-completions/_pawl"
  install -Dm644 "$1/completions/pawl.fish" "$root/usr/share/fish/vendor_completions.d/pawl.fish"
  mkdir -p "$root/usr/share/doc/pawl" "$root/etc/pawl" "$root/DEBIAN"
  cp -r "$1/README.md" "$1/docs" "$1/examples" "$root/usr/share/doc/pawl"
  cat "$1/LICENSE" "$1/THIRD-PARTY-LICENSES" >"$root/usr/share/doc/pawl/copyright"
  # To Debian, a tilde marks a version that comes before the release.
  cat >"$root/DEBIAN/control" <<END
Package: pawl
Version: ${number/-/\~}
Architecture: $2
Maintainer: The Pawl authors
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Recommends: ca-certificates
Section: database
Priority: optional
Description: streaming SQL, exactly once
 Pawl runs Flink SQL, and commits each micro-batch's output, state and source
 offsets in one transaction of the destination.
END
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/pawl_${number}_$2.deb" >/dev/null
}

# Only a binary for this machine can print the completions.
host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
compile "$host"
for platform in "${platforms[@]}"; do
  name=pawl_${version#v}_${platform/\//_}
  echo "building $name" >&2
  compile "$platform"
  gather "$platform" "$work/$name"
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$name" | gzip -n >"$out/$name.tar.gz"
  if [ "${platform%/*}" = linux ]; then
    package "$work/$name" "${platform#*/}"
  fi
done
cd "$out"
sha256sum pawl_* | tee SHA256SUMS
