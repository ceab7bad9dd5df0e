#include "common/pointwise/rules.hpp"
#include "cpu/cpu.hpp"
#include "cpu/tiles.hpp"

namespace opyard::cpu {
namespace {

namespace rules = common::rules;
using Plan = rules::Pointwise;

static_assert(rules::kMaxInputs < kMaxOperands);

struct Loop {
  Loops::Map run;
  DType dtype;  // of its inputs
};

Loop loop_of(const Context& context, const Plan& plan) {
  const ByDType<Loops::Map>& loops = context.loops.map[plan.function->place];
  const DType dtype = common::arithmetic_dtype(plan.dtype);
  const Loops::Map own = loops[common::element_index(dtype)];
  return own != nullptr ? Loop{own, dtype}
                        : Loop{loops[common::element_index(DType::Int64)], DType::Int64};
}

// Applies a plan to tiles, on one thread.
class TileMapper {
 public:
  TileMapper(const Context& context, const Plan& plan, const Loop& loop)
      : loops_(context.loops),
        plan_(plan),
        loop_(loop.run),
        dtype_(loop.dtype),
        result_dtype_(plan.function->gives_bool ? DType::Bool : loop.dtype) {}

  void map(const Tiling::Tile& tile) {
    const Extent extent = tile.extent;
    std::array<Block, kMaxOperands> blocks;
    const Block& out = tile.blocks[0];
    blocks[0] = out.dtype == result_dtype_ && has_long_runs(out, extent)
                    ? out
                    : Block::packed(buffers_[0], result_dtype_, extent.columns);
    bool one_run = extent.is_one_run_in(blocks[0]);
    for (size_t i = 1; i <= plan_.input_count; ++i) {
      blocks[i] = readable(i, tile.blocks[i], extent);
      one_run = one_run && extent.is_one_run_in(blocks[i]);
    }
    const Extent runs = one_run ? Extent{1, extent.count()} : extent;
    for (int64_t row = 0; row < runs.rows; ++row) {
      std::array<const void*, rules::kMaxInputs> inputs{};
      for (size_t i = 1; i <= plan_.input_count; ++i) {
        inputs[i - 1] = blocks[i].data + row * blocks[i].row_stride;
      }
      loop_(blocks[0].data + row * blocks[0].row_stride, inputs.data(), plan_.parameters.data(),
            runs.columns);
    }
    if (blocks[0].data != out.data) convert_block(loops_, out, blocks[0], extent);
  }

 private:
  struct Contents {
    const std::byte* source = nullptr;
    Extent extent{};
  };

  static bool has_long_runs(const Block& block, Extent extent) {
    return block.has_contiguous_rows() &&
           (extent.columns >= 4 * kShortRow || extent.is_one_run_in(block));
  }

  // A broadcast input is the same from tile to tile, and so is converted only once.
  Block readable(size_t operand, const Block& block, Extent extent) {
    if (block.is_readable_as(dtype_) && has_long_runs(block, extent)) return block;
    const Block buffered = Block::packed(buffers_[operand], dtype_, extent.columns);
    Contents& held = contents_[operand];
    if (held.source != block.data || held.extent != extent) {
      convert_block(loops_, buffered, block, extent);
      held = {block.data, extent};
    }
    return buffered;
  }

  const Loops& loops_;
  const Plan& plan_;
  Loops::Map loop_;
  DType dtype_;
  DType result_dtype_;
  std::array<Contents, kMaxOperands> contents_;
  std::array<TileBuffer, kMaxOperands> buffers_;
};

// Whether all inputs are plain arrays of one shape, in the dtype of the loop.
bool is_plain(const Plan& plan, const Loop& loop) {
  if (plan.dtype == DType::Bool || plan.dtype != loop.dtype) return false;
  const Tensor& first = *plan.input_slots[0];
  // Such a result also keeps the strides of dimensions of size 1.
  if (plan.layout == Plan::Layout::LikeFirst && std::ranges::count(first.sizes(), 1) > 0 &&
      !common::same(first.strides(), common::contiguous_strides(first.sizes()).span())) {
    return false;
  }
  for (const Tensor* input : plan.inputs()) {
    if (input->dtype() != plan.dtype || !input->is_contiguous()) return false;
    if (input != &first && !common::same(input->sizes(), first.sizes())) return false;
  }
  return true;
}

void map_plain(const Context& context, const Plan& plan, const Loop& loop, const Tensor& out) {
  context.threads.split(out.numel(), kGrain, [&](int64_t begin, int64_t end) {
    std::array<const void*, rules::kMaxInputs> inputs;
    for (size_t i = 0; i < plan.input_count; ++i) {
      inputs[i] =
          static_cast<const std::byte*>(plan.input_slots[i]->data()) + begin * bytes_of(plan.dtype);
    }
    loop.run(static_cast<std::byte*>(out.data()) + begin * bytes_of(out.dtype()), inputs.data(),
             plan.parameters.data(), end - begin);
  });
}

void map_tiles(const Context& context, const Plan& plan, const Loop& loop, const Tensor& out) {
  std::array<Tensor, rules::kMaxInputs> rounded;
  std::array<Operand, kMaxOperands> operands;
  operands[0] = operand_of(out);
  for (size_t i = 0; i < plan.input_count; ++i) {
    const Tensor* input = plan.input_slots[i];
    const DType rounding = plan.rounding_of(*input);
    if (rounding != loop.dtype && input->dtype() != rounding && input->dtype() != DType::Bool) {
      input = &(rounded[i] = contiguous_as(context, *input, rounding));
    }
    operands[i + 1] = operand_of(*input);
  }
  const Tiling tiling({operands.data(), plan.input_count + 1}, loop.dtype);
  tiling.split(context.threads, [&](int64_t begin, int64_t end) {
    TileMapper mapper(context, plan, loop);
    for (int64_t index = begin; index < end; ++index) mapper.map(tiling.tile(index));
  });
}

[[gnu::noinline]] Tensor evaluate_in_tiles(const Context& context, const Call& call,
                                           const Plan& plan, const Loop& loop) {
  const common::Output<int64_t> output = plan.output();
  Tensor out = pointwise_destination(call, output.dtype, output.sizes);
  if (!out.defined()) out = common::allocate(call.host(), output, Device::cpu());
  if (out.numel() != 0) map_tiles(context, plan, loop, out);
  return out;
}

}  // namespace

// Plain arrays need no broadcasting, strides or tiles.
Tensor evaluate(const Context& context, const Call& call, const Plan& plan) {
  const Loop loop = loop_of(context, plan);
  if (!is_plain(plan, loop)) return evaluate_in_tiles(context, call, plan, loop);
  const IntList sizes = plan.input_slots[0]->sizes();
  Tensor out = pointwise_destination(call, plan.result_dtype(), sizes);
  if (!out.defined()) out = empty(call.host(), sizes, plan.result_dtype());
  if (out.is_contiguous()) [[likely]] {
    map_plain(context, plan, loop, out);
  } else {
    map_tiles(context, plan, loop, out);
  }
  return out;
}

void register_pointwise(const Registrar& kernels) { rules::plan_pointwise(kernels); }

}  // namespace opyard::cpu
