#!/usr/bin/env bash
# Rehearses the GPU bundle in a bare Debian root: check_gpu_bundle.sh ARCHIVE FOLDER
# It needs root. There, run.sh must pass on the interpreter, and fail without it.
set -euo pipefail
root=$(realpath -m "$2")

rm -rf --one-file-system "$root"
mkdir -p "$root"
debootstrap --variant=minbase bookworm "$root" >/dev/null
tar -xf "$1" -C "$root"

inside() {
  mount -t proc proc "$root/proc"
  mount --rbind /dev "$root/dev"
  local -a run=(chroot "$root" env -i PATH=/usr/sbin:/usr/bin CUDA_VISIBLE_DEVICES=
    /opyard-gpu/run.sh)
  "${run[@]}" /rehearsal --interpreter 2>/dev/null
  local status=0
  "${run[@]}" /without-a-gpu 2>/dev/null || status=$?
  [[ $status -eq 1 ]] || { echo "Without a GPU, run.sh gave the status $status, not 1." && exit 1; }
}
export -f inside
export root
unshare --mount --net bash -ec inside # the mounts end with it
