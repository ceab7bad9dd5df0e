#include "device.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <bit>

namespace opyard::opencl {
namespace {

constexpr std::string_view kKernelSource =
#include "kernels.cl.inc"
    ;

// One size for all launches, because PoCL compiles a kernel anew for each. MAX_GROUP in kernels.cl.
constexpr size_t kGroupSize = 64;

// Those that a correct program can meet.
std::string status_name(cl_int status) {
#define OPYARD_NAME(constant) \
  if (status == (constant)) return #constant
  OPYARD_NAME(CL_DEVICE_NOT_AVAILABLE);
  OPYARD_NAME(CL_COMPILER_NOT_AVAILABLE);
  OPYARD_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
  OPYARD_NAME(CL_OUT_OF_RESOURCES);
  OPYARD_NAME(CL_OUT_OF_HOST_MEMORY);
  OPYARD_NAME(CL_BUILD_PROGRAM_FAILURE);
  OPYARD_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  OPYARD_NAME(CL_INVALID_BUILD_OPTIONS);
  OPYARD_NAME(CL_INVALID_COMMAND_QUEUE);
  OPYARD_NAME(CL_INVALID_WORK_GROUP_SIZE);
#undef OPYARD_NAME
  return "status " + std::to_string(status);
}

// OpenCL gives a list or a text in two calls: its length, and then its content.
template <class Item, class Size, class Query>
std::vector<Item> list_from(std::string_view function, Query query) {
  Size count = 0;
  const cl_int status = query(0, nullptr, &count);
  if (status == CL_PLATFORM_NOT_FOUND_KHR || status == CL_DEVICE_NOT_FOUND) return {};
  check_status(status, function);
  std::vector<Item> items(count);
  if (count > 0) check_status(query(count, items.data(), nullptr), function);
  return items;
}

template <class Query, class... Subject>
std::string text_from(std::string_view function, Query query, Subject... subject) {
  const auto bytes = list_from<char, size_t>(function, [&](size_t size, char* to, size_t* needed) {
    return query(subject..., size, to, needed);
  });
  return {bytes.begin(), std::ranges::find(bytes, '\0')};
}

template <class T>
T property(cl_device_id device, cl_device_info name) {
  T value{};
  check_status(clGetDeviceInfo(device, name, sizeof value, &value, nullptr), "clGetDeviceInfo");
  return value;
}

bool is_cpu(cl_device_id device) {
  return (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
}

std::vector<cl_device_id> usable_devices(cl_platform_id platform) {
  auto devices = list_from<cl_device_id, cl_uint>(
      "clGetDeviceIDs", [&](cl_uint count, cl_device_id* to, cl_uint* found) {
        return clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, to, found);
      });
  std::erase_if(devices, [](cl_device_id device) {
    return property<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_FALSE ||
           property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE;
  });
  return devices;
}

const char* element_macros(DType element) {
  if (element == DType::Float32) {
    return "-DELEMENT=float -DWRAPPING=float -DFLOATING -cl-single-precision-constant";
  }
  if (element == DType::Float64) return "-DELEMENT=double -DWRAPPING=double -DFLOATING";
  if (element == DType::Int64) return "-DELEMENT=long -DWRAPPING=ulong";
  if (element == DType::Int32) return "-DELEMENT=int -DWRAPPING=uint";
  if (element == DType::Int16) return "-DELEMENT=short -DWRAPPING=uint";
  if (element == DType::Int8) return "-DELEMENT=char -DWRAPPING=uint";
  throw Error(OY_INTERNAL, "there are no OpenCL kernels for " + to_string(element));
}

Owned<cl_command_queue> new_queue(cl_context context, cl_device_id device) {
  cl_int status = CL_SUCCESS;
  Owned<cl_command_queue> queue(clCreateCommandQueue(context, device, 0, &status),
                                clReleaseCommandQueue);
  check_status(status, "clCreateCommandQueue");
  return queue;
}

// Drivers differ in which of the two they give when the device is full.
void check_allocation(cl_int status, std::string_view function) {
  check_status(status == CL_OUT_OF_RESOURCES ? CL_MEM_OBJECT_ALLOCATION_FAILURE : status, function);
}

// CLBlast's cache keeps each context alive that it has seen, so all runtimes share one.
cl_context lasting_context(cl_device_id device) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<cl_device_id, cl_context>;
  const std::lock_guard lock(mutex);
  cl_context& context = contexts[device];
  if (context != nullptr) return context;
  cl_int status = CL_SUCCESS;
  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check_status(status, "clCreateContext");
  return context;
}

}  // namespace

cl_int state_of(cl_event event) noexcept {
  cl_int state = CL_QUEUED;
  const cl_int status =
      clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
  return status != CL_SUCCESS ? status : state;
}

void check_status(cl_int status, std::string_view function) {
  if (status == CL_SUCCESS) return;
  const bool lacks_memory =
      status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
  throw Error(lacks_memory ? OY_OUT_OF_MEMORY : OY_KERNEL_FAILED,
              std::string(function) + " failed with " + status_name(status));
}

ComputeDevice::ComputeDevice(cl_device_id id)
    : id_(id),
      name_(text_from("clGetDeviceInfo", clGetDeviceInfo, id, CL_DEVICE_NAME)),
      memory_bytes_(property<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE)),
      largest_buffer_(property<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      has_double_(property<cl_uint>(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE) != 0),
      can_round_division_((property<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) &
                           CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {}

bool ComputeDevice::computes_in(DType dtype) const {
  return dtype == DType::Float32 || dtype == DType::Int32 || dtype == DType::Int64 ||
         (dtype == DType::Float64 && has_double_);
}

cl_context ComputeDevice::context() {
  const std::lock_guard lock(context_mutex_);
  if (context_ == nullptr) context_ = lasting_context(id_);
  if (own_queue_ == nullptr) own_queue_ = new_queue(context_, id_);
  return context_;
}

// Most drivers take a buffer's memory only at its first use, when it is too late for the host to
// make room. So this uses it, by writing one byte.
Owned<cl_mem> ComputeDevice::allocate(size_t bytes) {
  if (bytes > largest_buffer_) {
    throw Error(OY_OUT_OF_MEMORY, "one OpenCL buffer of this device holds at most " +
                                      std::to_string(largest_buffer_) + " bytes");
  }
  // PoCL aborts if a first use finds no memory. With this flag, it takes the memory at once.
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (is_cpu(id_) ? CL_MEM_ALLOC_HOST_PTR : 0);
  cl_int status = CL_SUCCESS;
  Owned<cl_mem> buffer(clCreateBuffer(context(), flags, bytes, nullptr, &status),
                       clReleaseMemObject);
  check_allocation(status, "clCreateBuffer");
  const cl_uchar zero = 0;
  cl_event event = nullptr;
  check_allocation(
      clEnqueueFillBuffer(own_queue_.get(), buffer.get(), &zero, 1, 0, 1, 0, nullptr, &event),
      "clEnqueueFillBuffer");
  const Owned<cl_event> filled(event, clReleaseEvent);
  status = clWaitForEvents(1, &event);
  check_allocation(
      status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST ? state_of(event) : status,
      "the first write to a new buffer");
  return buffer;
}

std::string ComputeDevice::build_options(DType element) const {
  // Some compilers print their warnings on the program's stderr.
  std::string options = std::string("-w ") + element_macros(element);
  if (has_double_) options += " -DHAS_DOUBLE";
  if (can_round_division_) options += " -cl-fp32-correctly-rounded-divide-sqrt";
  return options;
}

Owned<cl_program> ComputeDevice::build(DType element) {
  const char* text = kKernelSource.data();
  const size_t length = kKernelSource.size();
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(clCreateProgramWithSource(context(), 1, &text, &length, &status),
                            clReleaseProgram);
  check_status(status, "clCreateProgramWithSource");
  status = clBuildProgram(program.get(), 1, &id_, build_options(element).c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    throw Error(OY_KERNEL_FAILED,
                "the OpenCL compiler of \"" + name_ + "\" cannot build the " + to_string(element) +
                    " kernels. To run an operator on the CPU instead, list it in this plugin's "
                    "`exclude`. The compiler says:\n" +
                    text_from("clGetProgramBuildInfo", clGetProgramBuildInfo, program.get(), id_,
                              CL_PROGRAM_BUILD_LOG));
  }
  check_status(status, "clBuildProgram");
  return program;
}

Kernel& ComputeDevice::kernel(std::string_view name, DType element) {
  const std::lock_guard lock(programs_mutex_);
  Program& program = programs_[element];
  if (const auto found = program.kernels.find(name); found != program.kernels.end()) {
    return found->second;
  }
  if (program.handle == nullptr) program.handle = build(element);

  const std::string key(name);
  cl_int status = CL_SUCCESS;
  Owned<cl_kernel> handle(clCreateKernel(program.handle.get(), key.c_str(), &status),
                          clReleaseKernel);
  check_status(status, "clCreateKernel");
  size_t limit = 0;
  check_status(clGetKernelWorkGroupInfo(handle.get(), id_, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit,
                                        &limit, nullptr),
               "clGetKernelWorkGroupInfo");
  Kernel& kernel = program.kernels[key];
  kernel.handle = std::move(handle);
  kernel.group_size = std::bit_floor(std::min(limit, kGroupSize));
  return kernel;
}

std::vector<std::unique_ptr<ComputeDevice>> find_devices() {
  const auto platforms = list_from<cl_platform_id, cl_uint>("clGetPlatformIDs", clGetPlatformIDs);
  if (platforms.empty()) {
    throw Error(OY_NOT_FOUND,
                "no OpenCL platform is installed. Install your device's OpenCL driver, or PoCL "
                "(pocl-opencl-icd) for the CPU. Drivers are listed in /etc/OpenCL/vendors, or in "
                "$OCL_ICD_VENDORS if that is set");
  }
  std::vector<cl_device_id> ids;
  std::string reasons;
  for (cl_platform_id platform : platforms) {
    std::string reason = "it has no available device with a compiler";
    try {
      for (cl_device_id id : usable_devices(platform)) ids.push_back(id);
    } catch (const Error& error) {
      reason = error.what();  // one broken driver must not hide the others' devices
    }
    reasons += "\n  " +
               text_from("clGetPlatformInfo", clGetPlatformInfo, platform, CL_PLATFORM_NAME) +
               ": " + reason;
  }
  if (ids.empty()) throw Error(OY_NOT_FOUND, "no OpenCL platform has a usable device:" + reasons);

  std::stable_partition(ids.begin(), ids.end(), [](cl_device_id id) { return !is_cpu(id); });
  std::vector<std::unique_ptr<ComputeDevice>> devices;
  devices.reserve(ids.size());
  for (cl_device_id id : ids) devices.push_back(std::make_unique<ComputeDevice>(id));
  return devices;
}

Queue::Queue(ComputeDevice& device)
    : device_(device), handle_(new_queue(device.context(), device.id())) {}

void Queue::watch(Pending command) const {
  const std::lock_guard lock(mutex_);
  drop_finished();
  pending_.push_back(std::move(command));
}

void Queue::drop_finished() const {
  for (; !pending_.empty(); pending_.pop_front()) {
    const cl_int state = state_of(pending_.front().event.get());
    if (state > CL_COMPLETE) return;
    if (state == CL_COMPLETE || !failure_.empty()) continue;
    failure_ = std::string("a command of ") + pending_.front().function +
               " failed on the device with " + status_name(state) +
               ". Its results, and those of later work on this stream, are undefined: compute them "
               "again, or restart the process if the device keeps failing";
  }
}

void Queue::finish() const {
  const cl_int status = clFinish(get());
  const std::lock_guard lock(mutex_);
  drop_finished();
  if (!failure_.empty()) throw Error(OY_KERNEL_FAILED, std::exchange(failure_, {}));
  check_status(status, "clFinish");
}

void Queue::launch(Kernel& kernel, int64_t work_items,
                   std::initializer_list<Argument> arguments) const {
  if (work_items == 0) return;
  const size_t group = kernel.group_size;
  const size_t total = (static_cast<size_t>(work_items) + group - 1) / group * group;
  {
    const std::lock_guard lock(kernel.mutex);
    cl_uint index = 0;
    for (const Argument& argument : arguments) {
      check_status(clSetKernelArg(kernel.handle.get(), index++, argument.size, argument.data),
                   "clSetKernelArg");
    }
    enqueue("clEnqueueNDRangeKernel", [&](cl_event* event) {
      return clEnqueueNDRangeKernel(get(), kernel.handle.get(), 1, nullptr, &total, &group, 0,
                                    nullptr, event);
    });
  }
  flush();
}

}  // namespace opyard::opencl
