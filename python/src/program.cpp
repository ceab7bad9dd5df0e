#include "python/src/program.hpp"

#include <opyard/program.h>

#include <memory>
#include <span>
#include <string>

#include "python/src/devices.hpp"
#include "python/src/session.hpp"
#include "python/src/signals.hpp"
#include "python/src/values.hpp"
#include "python/src/written_arrays.hpp"

namespace opyard::python {
namespace {

// An int that does not fit 64 bits goes as a string of its digits.
bool read_digits(PyObject* object, oy_value& out) {
  int overflow = 0;
  if (PyLong_Check(object)) PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow != 0 &&
         to_value(checked(PyNumber_ToBase(object, 10)).ptr(), Type{Kind::String}, {}, out);
}

// The run refuses what is of the wrong kind, and lists what it takes.
void read_input(const oy_program_value& input, PyObject* object, WrittenArrays& written,
                oy_value& out) {
  if (object == Py_Ellipsis || (input.tag != OY_TAG_TENSOR && read_digits(object, out))) return;
  const Kind wanted = input.tag == OY_TAG_TENSOR                             ? Kind::Tensor
                      : input.tag == OY_TAG_INT && input.constant == nullptr ? Kind::Int
                                                                             : Kind::Scalar;
  const bool is_written = (input.flags & OY_PARAMETER_WRITTEN) != 0;
  const Destination destination{input.path, written};
  const Leeway leeway{.may_copy = !is_written, .destination = is_written ? &destination : nullptr};
  for (const Kind kind : {wanted, Kind::None, Kind::String, Kind::Scalar, Kind::Tensor}) {
    if (to_value(object, Type{kind}, leeway, out)) return;
  }
  raise(PyExc_TypeError, "the input \"" + std::string(input.path) + "\" is " +
                             describe_type(object) + ", which is neither an array nor a number.");
}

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

  nb::str call_structure() const { return to_str(program_->call_structure); }

  // `inputs` has an object for each of the program's, or Ellipsis for one that is left out.
  nb::list run(const nb::tuple& inputs) const {
    const InUse use(session_);
    oy_runtime* runtime = session_.runtime();
    const size_t count = program_->input_count;
    if (inputs.size() != count) raise(PyExc_TypeError, "expected an object for each input.");
    const Values given(count);
    WrittenArrays written;
    for (size_t i = 0; i < count; ++i) {
      read_input(*program_->inputs[i], PyTuple_GET_ITEM(inputs.ptr(), i), written, given[i]);
    }
    written.tell_lenders();  // a run that fails may have written too
    const Values outputs(program_->output_count);
    oy_run_options options{.struct_size = sizeof options, .flags = OY_RUN_IN_LISTED_ORDER};
    SignalWatch watch(runtime, was_brief_);
    watch.attach(options);
    watch.run([&] {
      return oy_instance_run(instance_.get(), &options, given.data(), count, outputs.data(),
                             program_->output_count);
    });
    written.require_complete();
    nb::list results;
    for (size_t i = 0; i < program_->output_count; ++i) {
      const nb::object result = to_python(outputs[i], nullptr, &session_);
      const bool is_digits =
          outputs[i].tag == OY_TAG_STRING && program_->outputs[i]->tag == OY_TAG_INT;
      results.append(is_digits ? checked(PyNumber_Long(result.ptr())) : result);
    }
    return results;
  }

 private:
  Session& session_;
  nb::object keeps_session_;
  std::shared_ptr<const oy_program> program_;
  std::shared_ptr<oy_instance> instance_;
  mutable bool was_brief_ = false;  // its last run on the main thread
};

// `read` is a function of <opyard/program.h> with its source bound.
template <class Read>
Runner load_with(Session& session, nb::handle device, bool optimize, bool map_weights,
                 const Read& read) {
  const InUse use(session);
  oy_runtime* runtime = session.runtime();
  oy_program_options options{.struct_size = sizeof options};
  if (!optimize) options.flags |= OY_PROGRAM_NO_OPTIMIZE;
  if (map_weights) options.flags |= OY_PROGRAM_MAP_WEIGHTS;
  options.device = to_device(session, device);
  std::shared_ptr<const oy_program> program;
  bool is_brief = false;
  SignalWatch watch(runtime, is_brief);
  watch.attach(options);
  watch.run([&] {
    const oy_program* loaded = nullptr;
    oy_error* outcome = read(runtime, &options, &loaded);
    program.reset(loaded, oy_program_free);
    return outcome;
  });
  return {session, std::move(program)};
}

Runner load(Session& session, const nb::bytes& path, nb::handle device, bool optimize,
            bool map_weights) {
  return load_with(session, device, optimize, map_weights,
                   [file = path.c_str()](oy_runtime* runtime, auto... rest) {
                     return oy_program_load(runtime, file, rest...);
                   });
}

Runner load_bytes(Session& session, nb::handle content, nb::handle device, bool optimize,
                  bool map_weights) {
  Py_buffer view{};
  if (PyObject_GetBuffer(content.ptr(), &view, PyBUF_SIMPLE) != 0) nb::raise_python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> held(&view, PyBuffer_Release);
  return load_with(session, device, optimize, map_weights, [&](oy_runtime* runtime, auto... rest) {
    return oy_program_load_bytes(runtime, view.buf, static_cast<size_t>(view.len), rest...);
  });
}

}  // namespace

void bind_program(nb::module_& module) {
  nb::class_<Runner>(module, "Runner")
      .def("sibling", &Runner::sibling)
      .def("paths", &Runner::paths)
      .def("call_structure", &Runner::call_structure)
      .def("run", &Runner::run);
  module.def("load_program", load);
  module.def("load_program_bytes", load_bytes);
  prepare_signal_watches();
}

}  // namespace opyard::python
