#include "loader/program/archive.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unzip.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <vector>

#include "core/support/fail.hpp"
#include "loader/system/descriptor.hpp"

namespace opyard::loader {
namespace {

constexpr uint64_t kBestDeflateRatio = 1032;
constexpr size_t kMaxMembers = 1'000'000;
// All members together may unpack to the larger of these. That also bounds those that overlap.
constexpr uint64_t kMaxGrowth = 100;
constexpr uint64_t kAlwaysUnpacked = uint64_t{64} << 20U;
constexpr std::string_view kAdvice = "Copy or save it again.";

// minizip reads the mapping through these, so that both see one and the same file.
struct Cursor {
  std::string_view file;
  uint64_t position = 0;
};

zlib_filefunc64_def functions_over(Cursor& cursor) {
  zlib_filefunc64_def functions{};
  functions.opaque = &cursor;
  functions.zopen64_file = [](void* self, const void*, int) { return self; };
  functions.zread_file = [](void* self, void*, void* buffer, uLong size) -> uLong {
    auto& [file, position] = *static_cast<Cursor*>(self);
    const size_t count = file.copy(static_cast<char*>(buffer), size, position);
    position += count;
    return count;
  };
  functions.ztell64_file = [](void* self, void*) -> ZPOS64_T {
    return static_cast<Cursor*>(self)->position;
  };
  functions.zseek64_file = [](void* self, void*, ZPOS64_T offset, int origin) -> long {
    auto& [file, position] = *static_cast<Cursor*>(self);
    if (origin != ZLIB_FILEFUNC_SEEK_SET) {
      offset += origin == ZLIB_FILEFUNC_SEEK_END ? file.size() : position;
    }
    if (offset > file.size()) return -1;
    position = offset;
    return 0;
  };
  functions.zclose_file = [](void*, void*) { return 0; };
  functions.zerror_file = functions.zclose_file;
  return functions;
}

bool inflate_into(std::string_view stored, std::vector<char>& bytes) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  char spare = 0;  // zlib wants somewhere to write, even for nothing
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(stored.data()));
  stream.next_out = reinterpret_cast<Bytef*>(bytes.empty() ? &spare : bytes.data());
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = std::min<uint64_t>(stored.size() - stream.total_in, UINT32_MAX);
    stream.avail_out = std::min<uint64_t>(bytes.size() - stream.total_out, UINT32_MAX);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool is_whole = status == Z_STREAM_END && stream.total_out == bytes.size();
  inflateEnd(&stream);
  return is_whole;
}

void drop_pages(std::string_view bytes) {
  const size_t before = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<char*>(bytes.data()) - before, bytes.size() + before, MADV_DONTNEED);
}

}  // namespace

Archive::Archive(std::filesystem::path path) : path_(std::move(path)) {
  map_file();
  list_members();
}

void Archive::refuse(std::string_view problem) const {
  core::fail(OY_IO_ERROR, "{}: {}", path_.string(), problem);
}

void Archive::map_file() {
  const auto refuse_errno = [&] { refuse(fmt::format("cannot read it: {}.", errno_text(errno))); };
  // Look first: opening a pipe blocks, and opening a device may set it going.
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) refuse_errno();
  if (S_ISDIR(status.st_mode)) refuse("it is a folder. Name the .pt2 file itself.");
  if (!S_ISREG(status.st_mode)) refuse("it is no regular file, so it cannot be mapped.");
  const Descriptor descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor || fstat(descriptor.get(), &status) != 0) refuse_errno();
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) refuse(fmt::format("the file is empty. {}", kAdvice));
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
  if (start == MAP_FAILED) refuse_errno();
  file_ = {{static_cast<const char*>(start), size},
           std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); })};
}

void Archive::list_members() {
  Cursor cursor{file_.bytes};
  zlib_filefunc64_def functions = functions_over(cursor);
  const std::unique_ptr<void, int (*)(unzFile)> zip(unzOpen2_64("", &functions), unzClose);
  if (zip == nullptr) {
    refuse(file_.bytes.starts_with("PK")
               ? fmt::format("the file is truncated or damaged: its zip directory is missing. {}",
                             kAdvice)
               : "it is not a zip archive, as the files of torch.export.save() are.");
  }
  unz_global_info64 directory{};
  if (unzGetGlobalInfo64(zip.get(), &directory) == UNZ_OK && directory.number_entry > kMaxMembers) {
    refuse(fmt::format("the archive has {} members, and the limit is {}.", directory.number_entry,
                       kMaxMembers));
  }
  const uint64_t most_unpacked = std::max(kAlwaysUnpacked, kMaxGrowth * file_.bytes.size());
  uint64_t unpacked = 0;
  std::string name(UINT16_MAX + 1, '\0');
  int status = unzGoToFirstFile(zip.get());
  for (; status == UNZ_OK && members_.size() < kMaxMembers; status = unzGoToNextFile(zip.get())) {
    unz_file_info64 info{};
    // Opening it raw reads the local header, whose length says where the data starts.
    if (unzGetCurrentFileInfo64(zip.get(), &info, name.data(), name.size(), nullptr, 0, nullptr,
                                0) != UNZ_OK ||
        unzOpenCurrentFile2(zip.get(), nullptr, nullptr, 1) != UNZ_OK) {
      break;
    }
    const Member member{unzGetCurrentFileZStreamPos64(zip.get()), info.compressed_size,
                        info.uncompressed_size, static_cast<uint32_t>(info.crc),
                        info.compression_method != 0};
    unzCloseCurrentFile(zip.get());
    if ((info.flag & 1U) != 0) refuse("the archive is encrypted.");
    const bool lies_within = member.offset <= file_.bytes.size() &&
                             member.stored_size <= file_.bytes.size() - member.offset;
    const bool has_its_size = member.is_deflated
                                  ? member.size / kBestDeflateRatio <= member.stored_size
                                  : member.size == member.stored_size;
    if (!lies_within || !has_its_size || !members_.emplace(name.c_str(), member).second) break;
    unpacked += member.size;
    if (unpacked > most_unpacked) {
      refuse(
          fmt::format("up to {}, its members unpack to {} bytes, and the limit for a file of its "
                      "size is {}. Zip it without compression, as torch.export.save() does.",
                      name.c_str(), unpacked, most_unpacked));
    }
  }
  if (status != UNZ_END_OF_LIST_OF_FILE) {
    refuse(
        fmt::format("the archive is damaged at its member {}. {}", members_.size() + 1, kAdvice));
  }
}

const Archive::Member& Archive::find(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) refuse(fmt::format("the archive lacks {}. {}", name, kAdvice));
  return found->second;
}

// PyTorch can be told to leave the checksums 0.
void Archive::verify(const std::string& name, const Member& member, std::string_view bytes) const {
  const auto* first = reinterpret_cast<const Bytef*>(bytes.data());
  if (member.checksum == 0 || member.checksum == crc32_z(0, first, bytes.size())) return;
  refuse(fmt::format("{} is damaged: its checksum is wrong. {}", name, kAdvice));
}

SharedBytes Archive::unpack(const std::string& name, const Member& member) const {
  const std::string_view stored = file_.bytes.substr(member.offset, member.stored_size);
  const auto bytes = std::make_shared<std::vector<char>>(member.size);
  if (!member.is_deflated) {
    std::ranges::copy(stored, bytes->begin());
  } else if (!inflate_into(stored, *bytes)) {
    refuse(fmt::format("{} is damaged: it does not decompress. {}", name, kAdvice));
  }
  drop_pages(stored);
  verify(name, member, {bytes->data(), bytes->size()});
  return {{bytes->data(), bytes->size()}, bytes};
}

SharedBytes Archive::map(const std::string& name) const {
  const Member& member = find(name);
  if (member.is_deflated || member.offset % alignof(std::max_align_t) != 0) {
    return unpack(name, member);
  }
  return {file_.bytes.substr(member.offset, member.size), file_.owner};
}

SharedBytes Archive::read(const std::string& name) const {
  const Member& member = find(name);
  if (member.is_deflated) return unpack(name, member);
  const std::string_view bytes = file_.bytes.substr(member.offset, member.size);
  verify(name, member, bytes);
  return {bytes,
          std::shared_ptr<const void>(
              // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is never read
              bytes.data(), [bytes, file = file_.owner](const void*) { drop_pages(bytes); })};
}

}  // namespace opyard::loader
