#include "program/run/weights.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>
#include <map>
#include <set>
#include <system_error>
#include <thread>

#include "core/device/memory.hpp"
#include "core/registry/look_up.hpp"
#include "core/support/fail.hpp"
#include "program/model/stored_bytes.hpp"

namespace opyard::core::graph {
namespace {

// On their way to a device, weights pass through the host in batches of this size, or one by one.
constexpr size_t kBatchBytes = size_t{32} << 20U;
constexpr size_t kBytesWorthAThread = size_t{8} << 20U;
constexpr size_t kMostReaders = 4;  // about as many as the memory's bandwidth can feed

using Storages = std::span<const Weight* const>;  // one weight for each

size_t storage_bytes(const Weight* weight) { return weight->tensor.get()->storage->bytes; }

// The largest first, so that readers finish together.
std::vector<const Weight*> one_for_each_storage(std::span<const Weight> weights) {
  std::vector<const Weight*> found;
  std::set<const oy_storage*> seen;
  for (const Weight& weight : weights) {
    if (seen.insert(weight.tensor.get()->storage).second) found.push_back(&weight);
  }
  std::ranges::stable_sort(found, std::greater(), storage_bytes);
  return found;
}

size_t memory_needed(Storages storages) {
  size_t bytes = 0;
  for (const Weight* each : storages) bytes += each->stored ? each->stored->memory_needed() : 0;
  return bytes;
}

// The system would grant the memory, and kill the process as it is filled.
void require_memory(size_t bytes) {
  struct sysinfo system{};
  if (bytes < kBatchBytes || sysinfo(&system) != 0) return;
  const size_t memory = (system.totalram + system.totalswap) * system.mem_unit;
  if (bytes <= memory) return;
  fail(OY_OUT_OF_MEMORY,
       "the weights need {} bytes, and this machine's memory has {}. Map them instead, from a file "
       "as torch.export.save() wrote it: with --map-weights, map_weights=True or "
       "OY_PROGRAM_MAP_WEIGHTS.",
       bytes, memory);
}

size_t reader_count(size_t storages, size_t bytes) {
  cpu_set_t allowed{};
  if (bytes < kBytesWorthAThread || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return std::min({static_cast<size_t>(CPU_COUNT(&allowed)), bytes / kBytesWorthAThread, storages,
                   kMostReaders});
}

// Gives a tensor on cpu over each storage.
std::vector<Tensor> read_storages(Storages storages) {
  const size_t bytes = memory_needed(storages);
  require_memory(bytes);
  std::vector<Tensor> tensors(storages.size());
  std::vector<std::exception_ptr> failures(storages.size());
  std::atomic<size_t> next = 0;
  const auto read_some = [&] {
    for (size_t i = next++; i < storages.size(); i = next++) {
      try {
        tensors[i] = storages[i]->stored ? storages[i]->stored->read() : storages[i]->tensor;
      } catch (...) {
        failures[i] = std::current_exception();
        next = storages.size();
      }
    }
  };
  std::vector<std::jthread> helpers;
  for (size_t count = reader_count(storages.size(), bytes); count > 1; --count) {
    try {
      helpers.emplace_back(read_some);
    } catch (const std::system_error&) {
      break;  // fewer will do
    }
  }
  read_some();
  helpers.clear();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return tensors;
}

Storages first_batch(Storages storages) {
  size_t count = 1;
  size_t bytes = storage_bytes(storages.front());
  while (count < storages.size() && (bytes += storage_bytes(storages[count])) <= kBatchBytes) {
    ++count;
  }
  return storages.first(count);
}

}  // namespace

std::vector<Weight> place_weights(std::span<const Weight> weights, Runtime& runtime, Device device,
                                  Access access) {
  const bool copies = device != Device::cpu() || access == Access::Writable;
  const auto slot = find_device(&runtime, to_c(device));
  const std::vector<const Weight*> storages = one_for_each_storage(weights);
  std::map<const oy_storage*, Tensor> homes;
  for (Storages rest = storages; !rest.empty();) {
    const Storages batch = copies ? first_batch(rest) : rest;
    rest = rest.subspan(batch.size());
    const bool reads = device != Device::meta();
    const std::vector<Tensor> on_host = reads ? read_storages(batch) : std::vector<Tensor>();
    for (size_t i = 0; i < batch.size(); ++i) {
      const Tensor& source = reads ? on_host[i] : batch[i]->tensor;
      homes[batch[i]->tensor.get()->storage] =
          copies ? copy_storage(source.get(), to_c(device), slot) : source;
    }
  }
  std::vector<Weight> placed;
  placed.reserve(weights.size());
  for (const Weight& weight : weights) {
    oy_tensor_spec spec = spec_of(weight.tensor.get());
    spec.flags = access == Access::ReadOnly ? OY_TENSOR_READ_ONLY : 0;
    const Tensor& home = homes.at(weight.tensor.get()->storage);
    placed.push_back({weight.name, weight.value, Tensor::adopt(view_tensor(home.get(), spec))});
  }
  return placed;
}

// A private page that is given back reads as zeros, or as the file's own if it is mapped.
void release_zeros(std::span<const Weight> weights) {
  const auto page = static_cast<size_t>(getpagesize());
  for (const Weight* weight : one_for_each_storage(weights)) {
    const oy_storage& storage = *weight->tensor.get()->storage;
    char* const base = static_cast<char*>(storage.base);
    const size_t first = (page - (reinterpret_cast<uintptr_t>(base) % page)) % page;
    size_t zeros_from = first;
    for (size_t at = first; at <= storage.bytes; at += page) {
      const bool is_zero = at + page <= storage.bytes && base[at] == 0 &&
                           std::memcmp(base + at, base + at + 1, page - 1) == 0;
      if (is_zero) continue;
      if (at > zeros_from) madvise(base + zeros_from, at - zeros_from, MADV_DONTNEED);
      zeros_from = at + page;
    }
  }
}

}  // namespace opyard::core::graph
