#include "tests/plugins/cuda/stand_in/ptx/spaces.hpp"

#include <algorithm>
#include <cstring>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"

namespace opyard::ptx {
namespace {

Space space_of(uint64_t generic) {
  for (const Space space : {Space::Shared, Space::Local, Space::Param}) {
    if (generic >> kWindowBits == window_of(space) >> kWindowBits) return space;
  }
  return Space::Global;
}

size_t offset_in(const Layout& layout, const char* space, uint64_t address, size_t bytes,
                 int thread) {
  if (const std::optional<size_t> offset = layout.find(address, bytes)) return *offset;
  fail(FaultKind::IllegalAddress, thread, "{} bytes at {:#x} are outside every {}", bytes, address,
       space);
}

// A copy of a known size needs no call.
void copy_bytes(void* to, const void* from, size_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 16) {
    std::memcpy(to, from, 16);
  } else {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace

Spaces::Spaces(const Program& program, const Launch& launch, GlobalMemory& memory)
    : program_(program),
      memory_(memory),
      device_(launch.device),
      shared_layout_(program.shared_layout),
      local_(program.local_layout.storage_bytes() * count_of(launch.block)),
      parameters_(launch.parameters),
      tables_(program.tables) {
  if (program.dynamic_shared) {
    shared_layout_.place(*program.dynamic_shared, launch.dynamic_shared_bytes);
  }
  shared_.resize(shared_layout_.storage_bytes());
}

void Spaces::start_block() {
  timeline().start_block();
  std::ranges::fill(shared_, kPoison);
  std::ranges::fill(local_, kPoison);
}

inline Spaces::Place Spaces::locate_global(const Access& access, uint64_t address, int thread) {
  const size_t offset = GlobalMemory::offset_of(address);
  Allocation* allocation = memory_.find(address, access.bytes);
  if (allocation != nullptr && allocation->device() == device_) {
    return {allocation->data(offset, access.bytes), Space::Global, offset, &allocation->shadow()};
  }
  if (const auto found = program_.table_layout.find(address - kTableWindow, access.bytes)) {
    return {&tables_[*found], Space::Constant};
  }
  if (allocation != nullptr) {
    fail(FaultKind::IllegalAddress, thread, "{:#x} is in the memory of another GPU", address);
  }
  if (const Allocation* near = memory_.find(address - offset, 0)) {
    fail(FaultKind::IllegalAddress, thread,
         "{} bytes at offset {} are outside an allocation of {} bytes", access.bytes, offset,
         near->bytes());
  }
  fail(FaultKind::IllegalAddress, thread,
       "{:#x} is in no allocation: it is before one, in one that was freed, or the host's",
       address);
}

inline Spaces::Place Spaces::locate(const Access& access, uint64_t address, int thread) {
  const size_t bytes = access.bytes;
  if ((address & (bytes - 1)) != 0) {
    fail(FaultKind::Misaligned, thread, "the address {:#x} is not aligned to {} bytes", address,
         bytes);
  }
  Space space = access.space;
  if (space == Space::Generic) {
    space = space_of(address);
    address -= window_of(space);
  }
  if (space == Space::Shared) {
    const size_t offset = offset_in(shared_layout_, "variable in shared memory",
                                    static_cast<uint32_t>(address), bytes, thread);
    return {&shared_[offset], space, offset, &shared_shadow_};
  }
  if (space == Space::Local) {
    const Layout& layout = program_.local_layout;
    const size_t offset = offset_in(layout, "variable in local memory", address, bytes, thread);
    return {&local_[thread * layout.storage_bytes() + offset], space};
  }
  if (space == Space::Param) {
    return {&parameters_[offset_in(program_.parameter_layout, "parameter", address, bytes, thread)],
            space};
  }
  return locate_global(access, address, thread);
}

inline Touch Spaces::touch(const Place& place, const Access& access, int thread) {
  Timeline& times = timeline();
  if (access.is_atomic && place.space == Space::Global) times.note_atomic();
  const uint64_t horizon =
      place.space == Space::Shared ? times.block_start() : times.launch_start();
  return {times, horizon, place.offset, access.bytes, thread, access.is_atomic};
}

const std::byte* Spaces::read(const Access& access, uint64_t address, int thread) {
  const Place place = locate(access, address, thread);
  if (place.shadow == nullptr) return place.data;
  if (access.is_cached) {
    place.shadow->read_through_cache(touch(place, access, thread));
  } else {
    place.shadow->read(touch(place, access, thread));
  }
  return place.data;
}

void Spaces::write(const Access& access, uint64_t address, int thread, const void* data) {
  const Place place = locate(access, address, thread);
  if (place.space == Space::Param || place.space == Space::Constant) {
    fail(FaultKind::IllegalAddress, thread,
         "it writes to a parameter or to a variable of the module, which are read-only here");
  }
  if (place.shadow != nullptr) {
    place.shadow->write(touch(place, access, thread), place.data,
                        static_cast<const std::byte*>(data));
  }
  copy_bytes(place.data, data, access.bytes);
}

void Spaces::start_copy(size_t bytes, uint64_t address, int thread) {
  const Access access = {Space::Shared, bytes};
  shared_shadow_.start_copy(touch(locate(access, address, thread), access, thread));
}

void Spaces::finish_copy(size_t bytes, uint64_t address, int thread, const void* data) {
  const Access access = {Space::Shared, bytes};
  const Place place = locate(access, address, thread);
  shared_shadow_.finish_copy(touch(place, access, thread));
  copy_bytes(place.data, data, bytes);
}

}  // namespace opyard::ptx
