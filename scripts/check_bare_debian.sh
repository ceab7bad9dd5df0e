#!/usr/bin/env bash
# Runs the README's two commands on HEAD in a bare Debian root: check_bare_debian.sh SUITE FOLDER
# It needs root. The folder is made anew each time; only the compiler's cache is shared with it.
set -euo pipefail
suite=$1
root=$(realpath -m "$2")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ccache

rm -rf --one-file-system "$root"
mkdir -p "$root/opyard" "$root/ccache" "$cache"
debootstrap --variant=minbase "$suite" "$root" >/dev/null
git archive HEAD | tar -x -C "$root/opyard"
# pip reaches its index as it does on this machine.
cp "${PIP_CERT:-/etc/ssl/certs/ca-certificates.crt}" "$root/certificates.crt"

inside() {
  mount -t proc proc "$root/proc"
  mount --rbind /dev "$root/dev"
  mount --rbind /sys "$root/sys"
  mount --bind "$cache" "$root/ccache"
  chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin CI=true CCACHE_DIR=/ccache \
    PIP_CERT=/certificates.crt ${PIP_INDEX_URL:+"PIP_INDEX_URL=$PIP_INDEX_URL"} \
    ${OPENBLAS_CORETYPE:+"OPENBLAS_CORETYPE=$OPENBLAS_CORETYPE"} \
    sh -c 'cd /opyard && ./dev demo && ./dev test'
}
export -f inside
export root cache
unshare --mount bash -ec inside # the mounts end with it
