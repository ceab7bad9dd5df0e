#!/usr/bin/env bash
# Packs a build for a machine with a GPU: make_gpu_bundle.sh BUILD_FOLDER OUTPUT_FOLDER
# It runs in the checkout. bench/gpu/run.sh says what the bundle does there.
set -euo pipefail
build=$(realpath "$1")
output=$(realpath -m "$2")
bundle=$output/opyard-gpu
most_bytes=50000000

rm -rf "$bundle" "$bundle.tar.xz"
mkdir -p "$bundle"/{build,source,libraries,models}
install bench/gpu/run.sh "$bundle"
cp bench/gpu/*.py "$bundle/models"
cp -r --parents configs tests/programs/files "$bundle/source"
(cd "$build" && cp -a --parents bin/opyard lib/libopyard.so* lib/opyard examples/libscale_shift.so \
  tests/{cuda_test,run_test} tests/cuda/*.so tests/fixtures/libwrong_relu.so "$bundle/build")
rm -f "$bundle/build/lib/opyard/plugins/libopencl.so"
if [[ -d ../shared/programs ]]; then
  mkdir "$bundle/shared"
  cp -r ../shared/programs "$bundle/shared"
else
  echo "../shared/programs is absent, so the bundle will report those programs as not run." >&2
fi

# The C and C++ runtimes must be the other machine's, since NVIDIA's libraries use them too.
mapfile -t binaries < <(find "$bundle/build" -type f -perm -u+x)
libzip=$(pkgconf --variable=libdir libzip)/libzip.so # opyard opens it, so ldd would not list it
cp -L "$libzip".? "$bundle/libraries"
ldd "${binaries[@]}" "$libzip" |
  awk '$2 == "=>" && $3 ~ /^\/(usr\/)?lib/ { print $3 }' | sort -u |
  grep -vE '/lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so' | xargs cp -L -t "$bundle/libraries"
strip --strip-debug "${binaries[@]}"

tar -C "$output" -c opyard-gpu | xz -3 --threads=0 >"$bundle.tar.xz"
bytes=$(stat -c %s "$bundle.tar.xz")
echo "$bundle.tar.xz has $((bytes / 1000000)) MB."
echo "Unpack it, and run opyard-gpu/run.sh OUTPUT_FOLDER."
if ((bytes >= most_bytes)); then
  echo "It must stay under $((most_bytes / 1000000)) MB." >&2
  exit 1
fi
