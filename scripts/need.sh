#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing.
set -euo pipefail

missing=()
for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Continuing as if these were installed: ${missing[*]}" >&2
    exit 0
fi
privilege_prefix=()
[ "$(id -u)" = 0 ] || privilege_prefix=(sudo)
echo "Installing ${missing[*]}" >&2
"${privilege_prefix[@]}" apt-get update -qq
"${privilege_prefix[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
