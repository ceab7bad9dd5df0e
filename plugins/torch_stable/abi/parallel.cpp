// Parallel loops, split as PyTorch splits them.
#include <algorithm>
#include <cstdint>

#include "common/fail.hpp"
#include "cpu/team.hpp"
#include "cpu/threads.hpp"
#include "torch_stable/abi/functions.hpp"
#include "torch_stable/calls/scope.hpp"

namespace opyard::torch_stable {
namespace {

using LoopBody = void (*)(int64_t begin, int64_t end, void* context);

void run_loop(Scope& leader, int64_t begin, int64_t end, int64_t grain, LoopBody body,
              void* context) {
  const int64_t count = end - begin;
  const int64_t pieces = ((count - 1) / std::max<int64_t>(grain, 1)) + 1;
  // Other threads would have other streams.
  const int threads = leader.gpu().has_gpu() ? 1 : leader.session().threads.claim(pieces);
  if (threads == 1) return body(begin, end, context);
  const int64_t length = ((count - 1) / threads) + 1;
  cpu::run_in_team(threads, [&](int index) {
    const int64_t start = index * length;
    if (start >= count) return;
    Scope part(leader, index);
    body(begin + start, begin + start + std::min(length, count - start), context);
    part.gpu().pass_to_runtime();
  });
}

}  // namespace

void add_parallel(Functions& functions) {
  functions.add("torch_parallel_for",
                [](int64_t begin, int64_t end, int64_t grain, LoopBody body, void* context) {
                  if (grain < 0) common::fail(OY_INVALID_ARGUMENT, "a grain size is {}.", grain);
                  if (begin >= end) return;
                  // A library's own thread is busy enough, and needs no runtime for this.
                  if (Scope::current() == nullptr) return body(begin, end, context);
                  run_loop(*Scope::current(), begin, end, grain, body, context);
                });
  functions.add("torch_get_num_threads", [](uint32_t* out) {
    const Scope* scope = Scope::current();
    *out = scope != nullptr ? scope->session().threads.count() : 1;
  });
  functions.add("torch_get_thread_idx", [](uint32_t* out) {
    const Scope* scope = Scope::current();
    *out = scope != nullptr ? scope->thread_index() : 0;
  });
}

}  // namespace opyard::torch_stable
