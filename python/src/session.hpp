// A runtime as Python holds it. The GIL guards every member.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "python/src/errors.hpp"
#include "python/src/signature.hpp"

namespace opyard::python {

struct Overload {
  const oy_operator* op;
  const Signature* signature;
};

// What a path such as "aten", "aten::add" or "aten::add.Tensor" stands for; "" is the root.
struct Name {
  enum class Level { Namespace, Group, Operator };

  std::string path;
  Level level = Level::Namespace;
  uint64_t generation = 0;  // the session's, when the next two were found
  bool exists = false;
  std::vector<Overload> overloads;  // in the order in which a call tries them
  PyObject* node = nullptr;         // borrowed: the object in `ops`, while there is one
};

class Session {
 public:
  explicit Session(oy_runtime* runtime);
  Session(const Session&) = delete;
  ~Session();

  // That of opyard.default_runtime(), which is loaded when it is first asked for.
  static Session& standard();

  bool is_open() const { return runtime_ != nullptr; }
  // Throws once it is closed. To keep it open while Python code runs, hold an InUse.
  oy_runtime* runtime() const;
  void close();
  static void close_all_at_exit();
  // For a forked child, which lacks the threads that were using the sessions.
  static void forget_other_threads();

  Name& name(const std::string& path);
  void forget_names() { ++generation_; }
  uint64_t generation() const { return generation_; }
  bool is_current(const Name& name) const { return name.generation == generation_; }
  void refresh(Name& name);
  std::vector<const oy_operator*> operators(const std::string& prefix) const;

  // Valid for as long as the session.
  const Signature& signature_of(const oy_schema& schema);

  PyObject* object = nullptr;         // borrowed: the Python object that owns this
  size_t callbacks = 0;               // the Python functions that the runtime holds
  std::array<Name*, 5> arithmetic{};  // the operators behind a tensor's +, -, *, / and @

 private:
  friend class InUse;

  oy_runtime* runtime_;
  std::vector<const void*> users_;  // the thread of each InUse
  uint64_t generation_ = 1;
  std::map<std::string, Name> names_;
  std::unordered_map<const oy_schema*, Signature> signatures_;
};

class InUse {
 public:
  explicit InUse(Session& session) : session_(session) {
    session_.users_.push_back(__builtin_thread_pointer());
  }
  InUse(const InUse&) = delete;
  ~InUse() {
    std::vector<const void*>& users = session_.users_;
    *std::find(users.rbegin(), users.rend(), __builtin_thread_pointer()) = users.back();
    users.pop_back();
  }

 private:
  Session& session_;
};

// "aten::relu.default" for "aten::relu".
std::string path_of(const oy_operator* op);

void bind_session(nb::module_& module);

}  // namespace opyard::python
