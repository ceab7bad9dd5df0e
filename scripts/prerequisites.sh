# shellcheck shell=bash disable=SC2034
# What ./dev needs from the system and from pip, and how it gets it.

BUILD_PACKAGES=(g++ cmake ninja-build ccache pkgconf libboost-dev libcli11-dev libdnnl-dev
  libfmt-dev libhwy-dev libisal-dev libspdlog-dev libssl-dev libtomlplusplus-dev
  librandom123-dev libxxhash-dev libyaml-cpp-dev libzip-dev nlohmann-json3-dev rapidjson-dev)
DEMO_PACKAGES=(libopenblas-dev)
OPENCL_PACKAGES=(ocl-icd-opencl-dev libclblast-dev pocl-opencl-icd)
TEST_PACKAGES=(libgtest-dev libgmock-dev librapidcheck-dev make "${OPENCL_PACKAGES[@]}" libzstd-dev
  clang rustc)
BENCH_PACKAGES=(libbenchmark-dev time valgrind)
FUZZ_PACKAGES=(clang-22 libclang-rt-22-dev libomp-22-dev llvm-22)
LINT_PACKAGES=(git clang-format-19 clang-tidy-22 libomp-22-dev shellcheck)
PYTHON_LINTERS=(ruff==0.17.8 mypy==2.5.0)
NANOBIND=nanobind==3.1.0
TORCH=torch==2.14.1
TRANSFORMERS=transformers==5.27.1
TORCH_LIBRARIES=(torchvision==0.29.2 torchaudio==2.11.1 torchao==0.18.0 pillow)
OPENVINO_VERSION=2026.5.1
MODEL_PEERS=("$TRANSFORMERS" onnxruntime==1.32.0 onnxscript==0.7.2)

# Outside the checkout, so that every clone shares one copy of PyTorch.
OWN_PYTHON_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/opyard/python

say() { echo "dev: $*" >&2; }

is_debian() { grep -qx 'ID=debian' /etc/os-release 2>/dev/null; }

# Installs the missing ones on Debian. Elsewhere it lists them, and lets the build find out.
need_packages() {
  local package
  local -a missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  if ! is_debian; then
    say "this is not Debian, so nothing is installed. You need what Debian calls: ${missing[*]}"
    return 0
  fi
  if [[ $EUID -ne 0 ]]; then
    as_root=(sudo)
    if ! command -v sudo >/dev/null; then
      say "packages are missing. Run as root: apt-get install ${missing[*]}"
      exit 2
    fi
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o Dpkg::Use-Pty=0 "${missing[@]}" >&2
}

# Sets PYTHON to a virtual environment that is the project's to change.
use_own_python() {
  PYTHON=$OWN_PYTHON_DIR/bin/python
  "$PYTHON" -c 'import pip' 2>/dev/null && return 0
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  python3 -m venv --clear "$OWN_PYTHON_DIR"
}

# need_python_packages NAME[==VERSION]...: installs only into the project's own environment.
need_python_packages() {
  "$PYTHON" -m pip install --quiet --disable-pip-version-check --no-index --dry-run "$@" \
    >/dev/null 2>&1 && return 0
  if [[ $PYTHON != "$OWN_PYTHON_DIR/bin/python" ]]; then
    say "$PYTHON lacks one of these: $*. Install them there, or unset OPYARD_PYTHON."
    exit 2
  fi
  say "installing $* into $OWN_PYTHON_DIR"
  "$PYTHON" -m pip install --quiet --disable-pip-version-check --no-cache-dir "$@" >&2
}

# need_wheels NAME PACKAGE...: sets WHEELS to a folder of its own that has these packages for
# $PYTHON, without their dependencies.
need_wheels() {
  WHEELS=${OWN_PYTHON_DIR%/*}/$1-$("$PYTHON" -c 'import sys; print(sys.implementation.cache_tag)')
  [[ ! -d $WHEELS ]] || return 0
  say "installing ${*:2} into $WHEELS"
  "$PYTHON" -m pip install --quiet --disable-pip-version-check --no-cache-dir --no-deps \
    --root-user-action=ignore --upgrade --target "$WHEELS.new" "${@:2}" >&2
  mv "$WHEELS.new" "$WHEELS"
}

# Sets OPENVINO_HOME to a folder that has OpenVINO's wheel, and OPENVINO_OPTION to the CMake option
# that finds it. The wheel's dependencies are its telemetry, so they are left out.
need_openvino() {
  need_wheels "openvino-$OPENVINO_VERSION" "openvino==$OPENVINO_VERSION"
  OPENVINO_HOME=$WHEELS
  OPENVINO_OPTION=-DOpenVINO_DIR=$OPENVINO_HOME/openvino/cmake
}

# Exports OPYARD_TORCH_LIBRARIES, a folder that has PyTorch's companion libraries. They stay out of
# the environment, where `transformers` would import them and change its models.
need_torch_libraries() {
  need_wheels "torch-libraries-$(cksum <<<"${TORCH_LIBRARIES[*]}" | cut -d' ' -f1)" \
    "${TORCH_LIBRARIES[@]}"
  export OPYARD_TORCH_LIBRARIES=$WHEELS
}

# Sets PYTHON to $OPYARD_PYTHON, or else to the project's own, and fails if it has no PyTorch.
find_torch() {
  PYTHON=${OPYARD_PYTHON:-$OWN_PYTHON_DIR/bin/python}
  "$PYTHON" -c 'import importlib.util as u; exit(not u.find_spec("torch"))' 2>/dev/null && return 0
  [[ -n ${OPYARD_PYTHON:-} ]] || return 1
  say "OPYARD_PYTHON is $OPYARD_PYTHON, which cannot import torch."
  exit 2
}

need_torch() {
  find_torch && return 0
  use_own_python
  need_python_packages "$TORCH" numpy setuptools
}
