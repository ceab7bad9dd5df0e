#include "python/src/errors.hpp"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace opyard::python {
namespace {

// A kernel in C may wrap an error, or swallow it; all that is sure to survive is the message.
struct KeptException {
  uint64_t number;
  std::thread::id thread;
  PyObject* exception;

  std::string mark() const { return "(Python exception " + std::to_string(number) + ')'; }
};

// Bounds those that were swallowed on threads which never return to Python.
constexpr size_t kMostKept = 256;

struct Message {
  std::thread::id thread;  // none if it is not a Python thread, and so for anyone to deliver
  oy_log_level level;
  std::string text;
};

// Never destroyed: a daemon thread may outlive the static objects.
auto& kept = *new std::vector<KeptException>;
auto& messages = *new std::vector<Message>;
std::mutex messages_mutex;

// They are the parent's to deliver, and a thread that the child lacks may be adding one.
[[gnu::constructor]] void drop_messages_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    std::construct_at(&messages);
    std::construct_at(&messages_mutex);
    has_messages = false;
  });
}

auto& classes = *new std::vector<std::pair<oy_code, PyObject*>>;

PyObject* class_for(oy_code code) {
  const auto found = std::ranges::find(classes, code, &std::pair<oy_code, PyObject*>::first);
  return found != classes.end() ? found->second : PyExc_RuntimeError;
}

oy_code code_for(const nb::python_error& error) {
  for (const auto& [code, type] : classes) {
    if (error.matches(type)) return code;
  }
  return OY_KERNEL_FAILED;
}

void set_error(PyObject* type, std::string_view message) noexcept {
  PyObject* text =
      PyUnicode_DecodeUTF8(message.data(), static_cast<Py_ssize_t>(message.size()), "replace");
  if (text != nullptr) PyErr_SetObject(type, text);
  Py_XDECREF(text);
}

oy_error* keep(const nb::python_error& error) {
  std::string text = Py_TYPE(error.value().ptr())->tp_name;
  const nb::object words =
      nb::steal(surviving_exit([&] { return PyObject_Str(error.value().ptr()); }));
  const char* bytes = words.is_valid() ? PyUnicode_AsUTF8(words.ptr()) : nullptr;
  PyErr_Clear();
  if (bytes != nullptr && *bytes != '\0') text.append(": ").append(bytes);

  nb::object oldest;
  if (kept.size() == kMostKept) {
    oldest = nb::steal(kept.front().exception);
    kept.erase(kept.begin());
  }
  kept.push_back({++exceptions_kept, std::this_thread::get_id(), error.value().inc_ref().ptr()});
  // The mark comes first, in case a kernel cuts the message short.
  return host->error_new(code_for(error), (kept.back().mark() + ' ' + text).c_str());
}

// Gives the exception that the message stands for, and forgets those that this errand swallowed.
nb::object claim(std::string_view message, uint64_t kept_before) {
  nb::object cause;
  std::vector<nb::object> swallowed;
  std::erase_if(kept, [&](const KeptException& each) {
    if (each.number <= kept_before) return false;
    if (!cause.is_valid() && message.find(each.mark()) != std::string_view::npos) {
      cause = nb::steal(each.exception);
    } else if (each.thread == std::this_thread::get_id()) {
      swallowed.push_back(nb::steal(each.exception));
    } else {
      return false;
    }
    return true;
  });
  return cause;
}

std::optional<Message> next_message() {
  const std::lock_guard lock(messages_mutex);
  const auto found = std::ranges::find_if(messages, [](const Message& each) {
    return each.thread == std::thread::id() || each.thread == std::this_thread::get_id();
  });
  if (found == messages.end()) return std::nullopt;
  Message message = std::move(*found);
  messages.erase(found);
  has_messages = !messages.empty();
  return message;
}

// All are delivered, even if one becomes an exception: the others belong to no later call.
void deliver_messages() {
  std::exception_ptr first;
  while (const std::optional<Message> message = next_message()) {
    try {
      surviving_exit([&] {
        return helper("opyard._messages", "deliver")(message->level, to_str(message->text));
      });
    } catch (const nb::python_error&) {
      if (!first && Py_IsInitialized() != 0) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace

void raise(PyObject* type, const std::string& message) {
  set_error(type, message);
  nb::raise_python_error();
}

void set_python_error() noexcept {
  sweep();
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    set_error(class_for(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    set_error(PyExc_RuntimeError, error.what());
  }
}

oy_error* caught_in_kernel() noexcept {
  try {
    try {
      throw;
    } catch (const nb::python_error& error) {
      return keep(error);
    }
  } catch (...) {
    return opyard::detail::caught_error(host, OY_KERNEL_FAILED);
  }
}

void queue_message(void* /*context*/, oy_log_level level, const char* message) noexcept {
  const bool is_python_thread = PyGILState_GetThisThreadState() != nullptr;
  const std::lock_guard lock(messages_mutex);
  messages.push_back(
      {is_python_thread ? std::this_thread::get_id() : std::thread::id(), level, message});
  has_messages = true;
}

void Errand::finish_slowly(oy_error* outcome) const {
  const std::unique_ptr<oy_error, void (*)(oy_error*)> error(outcome, host->error_free);
  nb::object cause = claim(error != nullptr ? error->message : "", kept_before_);
  try {
    deliver_messages();
  } catch (const nb::python_error&) {
    if (error == nullptr) throw;
  }
  if (error == nullptr) return;
  if (!cause.is_valid()) raise(class_for(error->code), error->message);
  // Unlike `raise`, this leaves its __context__ alone.
  PyObject* type = cause.type().inc_ref().ptr();
  PyObject* traceback = PyException_GetTraceback(cause.ptr());
  PyErr_Restore(type, cause.release().ptr(), traceback);
  nb::raise_python_error();
}

void bind_errors() {
  const auto own = [](const char* name) { return helper("opyard._errors", name).release().ptr(); };
  // Subclasses come before their bases.
  classes = {{OY_BAD_MANIFEST, own("ManifestError")},
             {OY_PLUGIN_FAILED, own("PluginError")},
             {OY_DATA_DEPENDENT, own("DataDependentError")},
             {OY_NOT_FOUND, own("NotFoundError")},
             {OY_INVALID_ARGUMENT, PyExc_ValueError},
             {OY_TYPE_MISMATCH, PyExc_TypeError},
             {OY_OUT_OF_RANGE, PyExc_IndexError},
             {OY_NOT_IMPLEMENTED, PyExc_NotImplementedError},
             {OY_OUT_OF_MEMORY, PyExc_MemoryError},
             {OY_IO_ERROR, PyExc_OSError}};
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*unused*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
      set_python_error();
    }
  });
}

}  // namespace opyard::python
