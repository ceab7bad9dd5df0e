// _softmax and _log_softmax.
#include "common/nn/softmax.hpp"

#include "cuda/reduction/lines.hpp"

namespace opyard::cuda {
namespace {

namespace rules = common::rules;
using kernels::divide_up;
using kernels::TeamSize;
using Softmax = rules::Softmax<Tensor>;

struct LogSoftmax : Softmax {};

LogSoftmax log_softmax(const Tensor& self, int64_t dim, bool half_to_float) {
  return {rules::softmax(self, dim, half_to_float)};
}

void softmax(const Queue& queue, const Softmax& plan, const Tensor& out, bool takes_log) {
  const Tensor input = contiguous_as(queue, *plan.input, out.dtype());
  const kernels::Lines lines = lines_of(out, plan.dim);
  const kernels::Softmax job{array_of(out), array_of(input), lines, takes_log};
  if (kernels::try_softmax_in_registers(queue, job)) return;

  // A part stays in the cache between the passes over it. But each team reads the totals of all
  // parts of its line, so there must not be many.
  const TeamSize team = team_for_whole(lines);
  const auto threads = static_cast<int64_t>(team);
  const int64_t part_length =
      team == TeamSize::Block
          ? threads * kFewestTerms * divide_up(lines.length, threads * threads * kFewestTerms)
          : lines.length;
  const int64_t parts = divide_up(lines.length, part_length);
  if (parts == 1) return kernels::softmax(queue, job, team, part_length, nullptr);
  const Tensor partials =
      out.new_empty({lines.count, parts, 2}, common::arithmetic_dtype(out.dtype()));
  kernels::softmax(queue, job, team, part_length, partials.data());
}

void compute(const Context& /*context*/, const Queue& queue, const LogSoftmax& plan,
             const Tensor& out) {
  softmax(queue, plan, out, true);
}

}  // namespace

void compute(const Context& /*context*/, const Queue& queue, const Softmax& plan,
             const Tensor& out) {
  softmax(queue, plan, out, false);
}

void register_softmax(const Registrar& kernels) {
  rules::plan_softmax<Tensor>(kernels);
  kernels.planned("_log_softmax", log_softmax);
}

}  // namespace opyard::cuda
