#include <memory>

#include "cpu/cpu.hpp"
#include "cpu/kept.hpp"

static void open_cpu(const opyard::Library& root) {
  using namespace opyard;
  const cpu::InstructionSet set =
      cpu::choose_instruction_set(root.option<std::string>("max_instruction_set"));
  cpu::Loops loops = cpu::loops_for(set);
  if (!root.option<bool>("winograd").value_or(false)) loops.packed.winograd = {};
  const std::shared_ptr<const cpu::Context> context(
      new cpu::Context{cpu::Threads(root.option<int64_t>("threads")), loops});
  root.log(OY_LOG_DEBUG, "threads: " + std::to_string(context->threads.count()) +
                             ", instruction set: " + to_string(set));

  const cpu::Registrar kernels(root.open(LibraryKind::Impl, "aten"), context, key::CPU,
                               {.dtypes = {kNamedDTypes.begin(), kNamedDTypes.end()}});
  cpu::register_attention(kernels);
  cpu::register_bags(kernels);
  cpu::register_columns(kernels);
  cpu::register_convolution(kernels);
  cpu::register_copies(kernels);
  cpu::register_distances(kernels);
  cpu::register_indexing(kernels);
  cpu::register_lines(kernels);
  cpu::register_matrix(kernels);
  cpu::register_nonzero(kernels);
  cpu::register_normalization(kernels);
  cpu::register_pointwise(kernels);
  cpu::register_pooling(kernels);
  cpu::register_random(kernels);
  cpu::register_range(kernels);
  cpu::register_rearrangements(kernels);
  cpu::register_reductions(kernels);
  cpu::register_resampling(kernels);
  cpu::register_softmax(kernels);
  if constexpr (cpu::kKeepsFused) cpu::register_fused(root, context);
}

// As OPYARD_PLUGIN would write it, but with an extension.
const oy_plugin* oy_plugin_query(uint32_t /*host_abi_major*/) {
  static constexpr std::array<const char*, 4> kOptions = {"threads", "max_instruction_set",
                                                          "winograd", nullptr};
  static constexpr oy_plugin kPlugin = {OY_PLUGIN_HEADER,
                                        .name = "cpu",
                                        .version = OPYARD_VERSION,
                                        .options = kOptions.data(),
                                        .open = opyard::detail::open_plugin<open_cpu>,
                                        .close = nullptr};
  return &kPlugin;
}
