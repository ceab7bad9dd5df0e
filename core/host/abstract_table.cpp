// The oy_abstract_api table. Each entry checks its pointers, and lets no exception out.
#include <opyard/abstract.h>

#include "core/abstract/mode.hpp"
#include "core/abstract/mode_scope.hpp"
#include "core/abstract/sizes.hpp"
#include "core/call/frame.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

oy_fake_mode* context_of(const oy_call* call) {
  if (call == nullptr) return nullptr;
  const Frame& frame = Frame::from(call);
  if (next_stop(frame.table, frame.keys).key != bit(kMetaSlot)) return nullptr;
  oy_fake_mode* mode = thread_mode(call->op->runtime);
  if (mode == nullptr) {
    fail(OY_DATA_DEPENDENT,
         "{} asks for a context, as it must where its shapes depend on data, but meta tensors "
         "have none.\n  Call it with fake tensors, from a FakeMode.",
         call->op->name);
  }
  return mode;
}

oy_sym_int new_dynamic_size(const oy_call* call, oy_sym_int min, oy_sym_int max) {
  oy_fake_mode* mode = context_of(required(call, "the call"));
  if (mode == nullptr) {
    fail(OY_INVALID_ARGUMENT,
         "only an abstract impl can make a data-dependent size, and this kernel of {} is not "
         "running at the Meta key.",
         call->op->name);
  }
  if (mode->shapes != OY_SHAPES_DATA_DEPENDENT) {
    fail(OY_DATA_DEPENDENT,
         "the shapes of {} depend on data, but this fake mode {}.\n"
         "  Make the mode with Shapes::DataDependent, or OY_SHAPES_DATA_DEPENDENT in C.",
         call->op->name,
         mode->shapes == OY_SHAPES_FIXED ? "has no shape environment"
                                         : "forbids data-dependent sizes");
  }
  return Mode::from(mode).new_dynamic_size(min, max);
}

}  // namespace

constinit const oy_abstract_api kAbstractApi = {
    .struct_size = sizeof(oy_abstract_api),

    .mode_new =
        [](oy_runtime* runtime, uint32_t shapes, oy_fake_mode** out) {
          return produce(out,
                         [&] { return Mode::create(required(runtime, "the runtime"), shapes); });
        },
    .mode_retain = retain_mode,
    .mode_release = release_mode,
    .mode_swap =
        [](oy_runtime* runtime, oy_fake_mode* after, oy_fake_mode** before) {
          return guarded([&] {
            oy_fake_mode* old = swap_mode(required(runtime, "the runtime"), after);
            if (before != nullptr) *before = old;
          });
        },

    .symbol_new =
        [](oy_fake_mode* mode, const char* name, int64_t min, int64_t max, oy_sym_int* out) {
          return produce(out, [&] {
            return Mode::from(required(mode, "the mode"))
                .new_symbol(required(name, "the name"), min, max);
          });
        },

    .context = [](const oy_call* call,
                  oy_fake_mode** out) { return produce(out, [&] { return context_of(call); }); },
    .new_dynamic_size =
        [](const oy_call* call, oy_sym_int min, oy_sym_int max, oy_sym_int* out) {
          return produce(out, [&] { return new_dynamic_size(call, min, max); });
        },

    .compute =
        [](uint32_t operation, oy_sym_int a, oy_sym_int b, oy_sym_int* out) {
          return produce(out, [&] { return compute(operation, a, b); });
        },
    .compare =
        [](uint32_t relation, oy_sym_int a, oy_sym_int b, int* out) {
          return produce(out, [&] { return static_cast<int>(compare(relation, a, b)); });
        },
    .prove =
        [](uint32_t relation, oy_sym_int a, oy_sym_int b, int* out) {
          return produce(out,
                         [&] { return static_cast<int>(decide(relation, a, b).value_or(false)); });
        },
};

}  // namespace opyard::core
