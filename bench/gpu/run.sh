#!/usr/bin/env bash
# Checks the cuda plugin on this machine's GPU, and times it beside this machine's PyTorch.
# It needs no network, goes on after a failure, and ends with one table. The logs go in the folder.
set -uo pipefail

# usage STATUS
usage() {
  cat <<'TEXT'
usage: run.sh OUTPUT_FOLDER [--interpreter] [--only PATTERN]

  --interpreter    rehearse without a GPU, on the PTX interpreter
  --only PATTERN   run only doctor, and the rows whose names match this regular expression

$PYTHON names a Python that has PyTorch and transformers; the default is python3.
TEXT
  exit "$1"
}

[[ ${1:-} != --help ]] || usage 0
[[ $# -ge 1 && $1 != -* ]] || usage 2 >&2
mkdir -p "$1" || exit 2
output=$(realpath "$1")
shift
on_gpu=true
only=
while [[ $# -gt 0 ]]; do
  case $1 in
    --interpreter) on_gpu=false ;;
    --only)
      [[ -n ${2:-} ]] || usage 2 >&2
      only=$2
      shift
      ;;
    *) usage 2 >&2 ;;
  esac
  shift
done

checks=(doctor tests conform programs shared-programs memcheck racecheck)
models=(bert-1x128 bert-32x512 bert-32x512-float32 resnet50-1 resnet50-64 resnet50-64-float16
  resnet50-64-float32 decode-1x2048 decode-16x1024 prefill-8192)
if ! printf '%s\n' "${checks[@]}" "${models[@]}" | grep -E -- "$only" >/dev/null 2>&1; then
  echo "--only '$only' matches none of: ${checks[*]} ${models[*]}" >&2
  exit 2
fi

bundle=$(dirname "$(realpath "$0")")
build=$bundle/build
python=${PYTHON:-python3}
work=$(mktemp -d) || exit 2
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT
deadline=570 # seconds, for all together
failures=0
: >"$output/table.txt"

# row NAME VERDICT DETAILS
row() {
  printf '%-22s %-8s %s\n' "$@" | tee -a "$output/table.txt" >&2
  [[ $2 != FAILED ]] || failures=$((failures + 1))
}

is_wanted() { [[ $1 == doctor || $1 =~ $only ]]; }

# within SECONDS COMMAND...: it also ends at the deadline.
within() {
  local seconds=$(($1 < deadline - SECONDS ? $1 : deadline - SECONDS))
  ((seconds > 0)) || return 124
  timeout --kill-after=5 "$seconds" "${@:2}"
}

# check NAME SECONDS SUMMARY COMMAND...: SUMMARY is a pattern for the lines of the log to show, of
# which there must be one.
check() {
  local name=$1 log=$output/$1.log start=$SECONDS verdict=passed status details
  is_wanted "$name" || return 0
  within "$2" env "${environment[@]}" "${@:4}" >"$log" 2>&1 </dev/null
  status=$?
  details=$(grep -aoE -- "$3" "$log" | tr -d ']' | tr -s ' ' | paste -sd ';' |
    sed 's/;/; /g' | cut -c 1-150)
  [[ $status -eq 0 && -n $details && $details != *'PASSED 0 '* ]] || verdict=FAILED
  [[ $status -ne 124 ]] || details="out of time"
  [[ $verdict == passed ]] || details+="${details:+; }see $name.log"
  row "$name" "$verdict" "$details ($((SECONDS - start)) s)"
}

# The same, for a check that an interpreter cannot stand in for.
check_on_gpu() {
  if $on_gpu; then
    check "$@"
  elif is_wanted "$1"; then
    row "$1" "not run" "needs a GPU"
  fi
}

# The cuBLAS and cuDNN that PyTorch brought come first, so that both sides are timed on the same.
libraries=$bundle/libraries:$build/lib:$build/tests/cuda
if $on_gpu; then
  libraries+=$("$python" -c 'import glob, nvidia
print("".join(":" + lib for each in nvidia.__path__ for lib in glob.glob(each + "/*/lib")))' \
    2>/dev/null)
  libraries+=${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:/usr/local/cuda/lib64
  PATH+=:/usr/local/cuda/bin
fi
{
  printf '[plugins.%s]\n' aten meta cpu cuda
  $on_gpu || echo "path = '\${OPYARD_TEST_BUILD_DIR}/tests/cuda/libcuda_host.so'"
} >"$work/cuda.toml"
cat "$work/cuda.toml" - <<<'options = { graphs = true }' >"$work/graphs.toml"
environment=("LD_LIBRARY_PATH=$libraries" "OPYARD_TEST_SOURCE_DIR=$bundle/source"
  "OPYARD_TEST_BUILD_DIR=$build")
! $on_gpu || environment+=(OPYARD_TEST_GPU=1)
opyard=(env "OPYARD_MANIFEST=$work/cuda.toml" "$build/bin/opyard")
gtest='(PASSED|FAILED|SKIPPED) +\] [0-9]+ tests?'

check doctor 60 '^cuda:0 is.*' "${opyard[@]}" doctor --require-device cuda
if $on_gpu && ((failures > 0)); then
  cat "$output/doctor.log" >&2
  echo "The cuda plugin cannot start here. To rehearse without a GPU, add --interpreter." >&2
fi

mapfile -t models < <(printf '%s\n' "${models[@]}" | grep -E -- "$only")
exports=()
why_not=doctor.log
if $on_gpu && ((failures == 0)); then
  why_not=models.log
  # They need no GPU, and so run beside the checks.
  for model in "${models[@]}"; do
    OMP_NUM_THREADS=1 within 240 "$python" "$bundle/models/export_model.py" "$model" \
      "$work/$model" >"$work/$model.log" 2>&1 &
    exports+=($!)
  done
fi

suites='Cuda*:-CudaStandIn*:CudaWithoutGpu*'
check tests 240 "$gtest" "$build/tests/cuda_test" --gtest_filter="$suites:*Conform*"
check conform 300 '[0-9]+ passed, [0-9]+ failed[^.]*' "${opyard[@]}" conform cuda
check programs 120 "$gtest" "$build/tests/run_test" \
  --gtest_filter='*/cuda:*.OnCuda*:*.ComparesEachNodeWithTheCpu:-*SharedPrograms*'
shared=("$build/tests/run_test" --gtest_filter='*SharedPrograms*/cuda')
if [[ -d $bundle/shared/programs ]]; then
  check shared-programs 120 "$gtest" "${shared[@]}"
elif is_wanted shared-programs; then
  row shared-programs "not run" "they were absent when the bundle was made"
fi

: >"$work/rows"
if [[ ${#exports[@]} -gt 0 ]]; then
  wait "${exports[@]}"
  cat "$work"/*.log >"$output/models.log"
  within 300 "$python" "$bundle/models/time_models.py" "$work" "$output" "${models[@]}" \
    --command env "${environment[@]}" "${opyard[@]}" >"$work/rows" 2>>"$output/models.log"
fi
for model in "${models[@]}"; do
  if ! $on_gpu; then
    row "$model" "not run" "needs a GPU"
  elif IFS=$'\t' read -r _ verdict details < <(grep "^$model"$'\t' "$work/rows" | tail -n 1); then
    row "$model" "$verdict" "$details"
  else
    row "$model" FAILED "no result; see $why_not"
  fi
done

# NVIDIA's own kernels are left out. So are the tests that cause errors on purpose.
sanitized=(env OPYARD_NO_DEVICE_CACHE=1 compute-sanitizer --error-exitcode 1
  --kernel-name kns=opyard --target-processes application-only)
check_on_gpu memcheck 150 "$gtest|ERROR SUMMARY.*" "${sanitized[@]}" --tool memcheck \
  --report-api-errors no "$build/tests/cuda_test" \
  --gtest_filter="$suites:*Conform*:*CacheMakesRoom*:*ForkedChild*:*StickyError*:*ExitIsClean*"
check_on_gpu racecheck 90 "$gtest|RACECHECK SUMMARY.*" "${sanitized[@]}" --tool racecheck \
  "$build/tests/cuda_test" --gtest_filter='CudaAttention.*:Cuda.*Norm*:Cuda.Topk*:Cuda.IntegerSums*'

printf '\n%-22s %-8s %s\n' CHECK RESULT DETAILS
cat "$output/table.txt"
echo "$failures failed, in $SECONDS seconds. The logs are in $output."
[[ $failures -eq 0 ]]
