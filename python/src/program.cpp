#include "python/src/program.hpp"

#include <opyard/device.h>
#include <opyard/program.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "python/src/constants.hpp"
#include "python/src/session.hpp"
#include "python/src/values.hpp"

namespace opyard::python {
namespace {

class Runner {
 public:
  Runner(Session& session, std::shared_ptr<const oy_program> program)
      : session_(session),
        keeps_session_(nb::borrow(session.object)),
        program_(std::move(program)) {
    const InUse use(session_);
    session_.runtime();
    run_released([&] {
      oy_instance* made = nullptr;
      oy_error* outcome = oy_instance_new(program_.get(), &made);
      instance_.reset(made, oy_instance_free);
      return outcome;
    });
  }

  Runner sibling() const { return {session_, program_}; }

  nb::list paths(bool of_inputs) const {
    nb::list paths;
    for (const oy_program_value* value :
         of_inputs ? std::span(program_->inputs, program_->input_count)
                   : std::span(program_->outputs, program_->output_count)) {
      paths.append(to_str(value->path));
    }
    return paths;
  }

  // `inputs` holds pairs of a path and an object.
  nb::list run(const nb::tuple& inputs) const {
    const InUse use(session_);
    session_.runtime();
    std::vector<std::string> names;
    const Values given(inputs.size());
    for (const nb::handle pair : inputs) {
      oy_value& value = given[names.size()];
      names.push_back(to_text(pair[0]));
      read_input(names.back(), nb::object(pair[1]).ptr(), value);
    }
    std::vector<const char*> pointers;
    pointers.reserve(names.size());
    for (const std::string& name : names) pointers.push_back(name.c_str());
    const oy_run_options options{sizeof options, pointers.data()};
    const Values outputs(program_->output_count);
    run_released([&] {
      return oy_instance_run(instance_.get(), &options, given.data(), names.size(), outputs.data(),
                             program_->output_count);
    });
    nb::list results;
    for (const oy_value& output : outputs.all())
      results.append(to_python(output, nullptr, &session_));
    return results;
  }

 private:
  void read_input(const std::string& name, PyObject* object, oy_value& out) const {
    const std::span inputs(program_->inputs, program_->input_count);
    const auto input = std::ranges::find_if(inputs, [&](const oy_program_value* each) {
      return each->path == name || each->name == name;
    });
    const bool wants_number = input != inputs.end() && (*input)->tag != OY_TAG_TENSOR;
    const bool is_written = input != inputs.end() && ((*input)->flags & OY_PARAMETER_WRITTEN) != 0;
    for (const Kind kind : {wants_number ? Kind::Scalar : Kind::Tensor, Kind::None, Kind::String,
                            wants_number ? Kind::Tensor : Kind::Scalar}) {
      if (to_value(object, Type{kind}, {.may_copy = !is_written}, out)) return;
    }
    raise(PyExc_TypeError, "the input \"" + name + "\" is " + describe_type(object) +
                               ", which is neither an array nor a number.");
  }

  Session& session_;
  nb::object keeps_session_;
  std::shared_ptr<const oy_program> program_;
  std::shared_ptr<oy_instance> instance_;
};

Runner load(Session& session, const nb::bytes& path, nb::handle device, bool optimize,
            bool map_weights) {
  const InUse use(session);
  oy_runtime* runtime = session.runtime();
  oy_program_options options{sizeof options, {}, 0};
  if (!optimize) options.flags |= OY_PROGRAM_NO_OPTIMIZE;
  if (map_weights) options.flags |= OY_PROGRAM_MAP_WEIGHTS;
  oy_value named{};
  if (to_text(device) == "auto") {
    run_released([&] { return host->devices->choose(runtime, &options.device); });
  } else if (to_constant(device.ptr(), OY_TAG_DEVICE, true, named)) {
    options.device = named.as_device;
  } else {
    raise(PyExc_TypeError, "expected a device, but got " + describe_type(device.ptr()) + '.');
  }
  const char* file = path.c_str();
  std::shared_ptr<const oy_program> program;
  run_released([&] {
    const oy_program* loaded = nullptr;
    oy_error* outcome = oy_program_load(runtime, file, &options, &loaded);
    program.reset(loaded, oy_program_free);
    return outcome;
  });
  return {session, std::move(program)};
}

}  // namespace

void bind_program(nb::module_& module) {
  nb::class_<Runner>(module, "Runner")
      .def("sibling", &Runner::sibling)
      .def("paths", &Runner::paths)
      .def("run", &Runner::run);
  module.def("load_program", load);
}

}  // namespace opyard::python
