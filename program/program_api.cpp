// The functions of <opyard/program.h>.
#include <opyard/program.h>

#include <algorithm>
#include <deque>

#include "core/autograd/unrecorded_run.hpp"
#include "core/support/abi.hpp"
#include "core/support/cancellation.hpp"
#include "core/support/text.hpp"
#include "program/formats/pt2_program.hpp"
#include "program/run/inputs.hpp"
#include "program/run/instance.hpp"

using namespace opyard;
using namespace opyard::core::graph;

struct oy_instance : Instance {
  using Instance::Instance;
};

namespace {

class LoadedProgram : public oy_program {
 public:
  explicit LoadedProgram(std::shared_ptr<const Executable> loaded)
      : oy_program{}, executable(std::move(loaded)) {
    const Program& program = executable->program;
    for (const Input& input : program.inputs) {
      std::vector<int64_t> sizes;
      for (const Expression& size : input.sizes) {
        const Term* fixed = size.only(Term::Kind::Number);
        sizes.push_back(fixed != nullptr ? fixed->number.as_int : -1);
      }
      inputs_.push_back(describe(input.name, input.path, input.operand, std::move(sizes)));
      const bool is_computed = input.operand.kind == Operand::Kind::Computed;
      if (is_computed && executable->written[input.operand.value]) {
        descriptions_.back().view.flags = OY_PARAMETER_WRITTEN;
      }
      if (input.is_keyword) descriptions_.back().view.flags |= OY_PARAMETER_KEYWORD_ONLY;
    }
    for (size_t i = 0; i < program.outputs.size(); ++i) {
      const Output& output = program.outputs[i];
      if (output.written_to) continue;
      outputs_.push_back(describe(answer_name(outputs_.size()), output.path,
                                  program.graph.body.outputs[i], output.sizes));
      if (output.is_wide_int) descriptions_.back().view.tag = OY_TAG_INT;
    }
    device = to_c(executable->device);
    inputs = inputs_.data();
    input_count = inputs_.size();
    outputs = outputs_.data();
    output_count = outputs_.size();
    call_structure = program.call_structure.c_str();
  }

  const std::shared_ptr<const Executable> executable;

 private:
  struct Description {
    std::string name;
    std::vector<int64_t> sizes;
    oy_program_value view{};
  };

  const oy_program_value* describe(std::string name, const std::string& path,
                                   const Operand& operand, std::vector<int64_t> sizes) {
    Description& kept = descriptions_.emplace_back(Description{std::move(name), std::move(sizes)});
    oy_program_value& view = kept.view;
    view.name = kept.name.c_str();
    view.path = path.c_str();
    if (operand.kind == Operand::Kind::Constant) {
      view.constant = &operand.constant->get();
      view.tag = view.constant->tag;
      return &view;
    }
    const ValueInfo& info = executable->program.graph.values[operand.value];
    view.tag = info.tag;
    if (info.tag != OY_TAG_TENSOR) return &view;
    view.dtype = to_c(info.dtype);
    view.ndim = static_cast<int32_t>(kept.sizes.size());
    view.sizes = kept.sizes.data();
    return &view;
  }

  std::deque<Description> descriptions_;
  std::vector<const oy_program_value*> inputs_;
  std::vector<const oy_program_value*> outputs_;
};

// `read` takes a WeightMode, and gives the Program.
template <class Read>
std::unique_ptr<LoadedProgram> load_program(oy_runtime* runtime, const oy_program_options* options,
                                            const Read& read) {
  core::Runtime& owner = core::Runtime::from(core::required(runtime, "the runtime"));
  const oy_program_options given =
      options != nullptr ? core::read_struct(options, "oy_program_options") : oy_program_options{};
  core::require_known(given.flags, OY_PROGRAM_NO_OPTIMIZE | OY_PROGRAM_MAP_WEIGHTS,
                      "oy_program_options.flags");
  const bool optimizes = (given.flags & OY_PROGRAM_NO_OPTIMIZE) == 0;
  const loader::WeightMode mode = (given.flags & OY_PROGRAM_MAP_WEIGHTS) != 0
                                      ? loader::WeightMode::Mapped
                                      : loader::WeightMode::Owned;
  const core::Cancellation cancellation(given.should_stop, given.stop_context);
  auto program = std::make_unique<LoadedProgram>(std::make_shared<const Executable>(
      owner, read(mode), from_c(given.device),
      optimizes ? core::Dialect::Execution : core::Dialect::ATen));
  core::stop_if_cancelled();
  return program;
}

}  // namespace

oy_error* oy_program_load(oy_runtime* runtime, const char* path, const oy_program_options* options,
                          const oy_program** out) {
  return core::produce(out, [&] {
    const auto read = [&](loader::WeightMode mode) {
      return loader::read_pt2(core::required(path, "the path"), mode);
    };
    return load_program(runtime, options, read).release();
  });
}

oy_error* oy_program_load_bytes(oy_runtime* runtime, const void* bytes, size_t size,
                                const oy_program_options* options, const oy_program** out) {
  return core::produce(out, [&] {
    if (size > 0) core::required(bytes, "the pointer to the bytes");
    const auto lent = std::make_shared<loader::LentBytes>(
        std::string_view(static_cast<const char*>(bytes), size));
    std::unique_ptr<LoadedProgram> program =
        load_program(runtime, options, [&](loader::WeightMode mode) {
          if (mode == loader::WeightMode::Owned) return loader::read_pt2(lent);
          core::fail(OY_INVALID_ARGUMENT,
                     "only a file's weights can be mapped. Save the program, and give its path.");
        });
    // A program with a delegate's parts may have to read their weights again.
    if (lent.use_count() > 1) lent->keep_a_copy();
    return program.release();
  });
}

void oy_program_free(const oy_program* program) {
  delete static_cast<const LoadedProgram*>(program);
}

oy_error* oy_instance_new(const oy_program* program, oy_instance** out) {
  return core::produce(out, [&] {
    return new oy_instance(
        static_cast<const LoadedProgram*>(core::required(program, "the program"))->executable);
  });
}

void oy_instance_free(oy_instance* instance) { delete instance; }

oy_error* oy_instance_run(oy_instance* instance, const oy_run_options* options,
                          const oy_value* inputs, size_t input_count, oy_value* outputs,
                          size_t output_count) {
  return core::guarded([&] {
    const Executable& executable = core::required(instance, "the instance")->executable();
    if (input_count > 0) core::required(inputs, "the array of inputs");
    if (output_count > 0) core::required(outputs, "the array of outputs");
    if (output_count != executable.answer_count) {
      core::fail(OY_INVALID_ARGUMENT, "{} has {}, but there is room for {}.",
                 executable.program.name, core::count_of(executable.answer_count, "output"),
                 output_count);
    }
    const oy_run_options given =
        options != nullptr ? core::read_struct(options, "oy_run_options") : oy_run_options{};
    core::require_known(given.flags, OY_RUN_IN_LISTED_ORDER, "oy_run_options.flags");
    if ((given.flags & OY_RUN_IN_LISTED_ORDER) == 0) {
      require_keywords_by_name(executable.program, input_count, given.input_names);
    }
    const core::Cancellation cancellation(given.should_stop, given.stop_context);
    core::stop_if_cancelled();  // a device may run all nodes at once, as a captured graph
    const core::UnrecordedRun unrecorded(executable.runtime.get(), {inputs, input_count});
    std::vector<core::Value> answers =
        instance->run({inputs, input_count}, {.input_names = given.input_names});
    unrecorded.mark(answers);
    std::ranges::transform(answers, outputs, &core::Value::release);
  });
}
