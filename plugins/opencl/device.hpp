// OpenCL's objects: devices, their programs and queues.
#pragma once

#include <CL/cl.h>

#include <deque>
#include <initializer_list>
#include <map>
#include <memory>
#include <mutex>
#include <opyard/cxx/types.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace opyard::opencl {

// Throws unless `status` is CL_SUCCESS. `function` is the one that gave it.
void check_status(cl_int status, std::string_view function);

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

// CL_COMPLETE, a greater value for a command that is not done yet, or else why it failed.
cl_int state_of(cl_event event) noexcept;

struct Kernel {
  Owned<cl_kernel> handle{nullptr, clReleaseKernel};
  size_t group_size = 0;
  std::mutex mutex;  // a cl_kernel holds its arguments, from setting them until it is enqueued
};

// Any thread may use it. Its context and programs are made when they are first needed.
class ComputeDevice {
 public:
  explicit ComputeDevice(cl_device_id id);

  cl_device_id id() const { return id_; }
  const std::string& name() const { return name_; }
  uint64_t memory_bytes() const { return memory_bytes_; }
  bool computes_in(DType dtype) const;

  cl_context context();
  // A buffer whose memory the device has set aside. Throws OY_OUT_OF_MEMORY if it has too little.
  Owned<cl_mem> allocate(size_t bytes);
  // A function of kernels.cl, built for elements of that type.
  Kernel& kernel(std::string_view name, DType element);

 private:
  struct Program {
    Owned<cl_program> handle{nullptr, clReleaseProgram};
    std::map<std::string, Kernel, std::less<>> kernels;
  };

  std::string build_options(DType element) const;
  Owned<cl_program> build(DType element);

  cl_device_id id_;
  std::string name_;
  uint64_t memory_bytes_;
  uint64_t largest_buffer_;
  bool has_double_;
  bool can_round_division_;

  std::mutex context_mutex_;
  cl_context context_ = nullptr;
  // For allocate(), which must not wait behind the work of a stream.
  Owned<cl_command_queue> own_queue_{nullptr, clReleaseCommandQueue};
  std::mutex programs_mutex_;
  std::map<DType, Program> programs_;
};

// The usable devices of all platforms, with the CPUs last. Throws the reason if there is none.
std::vector<std::unique_ptr<ComputeDevice>> find_devices();

// A kernel's argument, borrowed until the launch returns.
struct Argument {
  template <class T>
  Argument(const T& value) : data(&value), size(sizeof value) {}
  Argument(const cl_mem& buffer) : data(&buffer), size(sizeof(cl_mem)) {}

  const void* data;
  size_t size;
};

// What the host knows as a stream. It leads to its device, so operators need no other state.
class Queue {
 public:
  explicit Queue(ComputeDevice& device);
  static Queue& of(void* stream) { return *static_cast<Queue*>(stream); }

  ComputeDevice& device() const { return device_; }
  cl_command_queue get() const { return handle_.get(); }

  // Calls `command(&event)`, which gives the status of `function`, and keeps the event: clFinish()
  // succeeds even if a command has failed, so only the command's event can tell.
  template <class Command>
  void enqueue(const char* function, const Command& command) const {
    cl_event event = nullptr;
    check_status(command(&event), function);
    watch({{event, clReleaseEvent}, function});
  }
  // Waits for all commands so far, and throws for the first that failed since the last time.
  void finish() const;

  // The kernel must ignore the work-items that fill up the last group.
  void launch(Kernel& kernel, int64_t work_items, std::initializer_list<Argument> arguments) const;
  // Without this, a driver may hold work back until someone waits for it.
  void flush() const { check_status(clFlush(get()), "clFlush"); }

 private:
  struct Pending {
    Owned<cl_event> event;
    const char* function;
  };

  void watch(Pending command) const;
  void drop_finished() const;

  ComputeDevice& device_;
  Owned<cl_command_queue> handle_;
  mutable std::mutex mutex_;  // guards the next two
  mutable std::deque<Pending> pending_;
  mutable std::string failure_;
};

}  // namespace opyard::opencl
