#include "program/formats/archive.hpp"

#include <isa-l/crc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "core/support/cancellation.hpp"
#include "core/support/fail.hpp"
#include "loader/system/file_kind.hpp"
#include "program/formats/zip_reader.hpp"

namespace opyard::loader {
namespace {

constexpr size_t kMaxMembers = 1'000'000;
// All members together may unpack to the larger of these. That also bounds those that overlap.
constexpr uint64_t kMaxGrowth = 100;
constexpr uint64_t kAlwaysUnpacked = uint64_t{64} << 20U;
// A piece is still in the processor's cache when its checksum is computed.
constexpr size_t kPieceBytes = size_t{256} << 10U;
constexpr std::string_view kZipAsPyTorchDoes =
    "Zip it without compression, as torch.export.save() does.";

// libzip holds a whole directory in memory before it can be asked for its length. Only zip64 can
// count past 65,535, and the record that does so lies directly before its locator.
uint64_t members_claimed_by_zip64(const ArchiveFile& file) {
  constexpr uint64_t kLongestEnd = 66'000;  // with a comment
  constexpr size_t kRecordBytes = 56;
  constexpr size_t kCountOffset = 32;
  const std::string end =
      file.text_at(file.size() - std::min(file.size(), kLongestEnd), kLongestEnd);
  const size_t locator = end.rfind("PK\6\7");
  if (locator == std::string::npos || locator < kRecordBytes) return 0;
  const std::string_view record = std::string_view(end).substr(locator - kRecordBytes);
  uint64_t count = 0;
  if (record.starts_with("PK\6\6")) std::memcpy(&count, &record[kCountOffset], sizeof count);
  return count;
}

bool is_clutter(std::string_view name) {
  const std::string_view last = name.substr(name.rfind('/') + 1);
  return last.empty() || last.starts_with("._") || name.starts_with("__MACOSX/");
}

void drop_pages(std::string_view bytes) {
  const size_t before = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<char*>(bytes.data()) - before, bytes.size() + before, MADV_DONTNEED);
}

uint32_t extend_checksum(uint32_t checksum, std::span<const char> bytes) {
  return crc32_gzip_refl(checksum, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

uint32_t read_with_checksum(const ArchiveFile& file, uint64_t offset, std::span<char> into) {
  uint32_t checksum = 0;
  for (size_t done = 0; done < into.size(); done += kPieceBytes) {
    const std::span<char> piece = into.subspan(done, std::min(kPieceBytes, into.size() - done));
    core::stop_if_cancelled();
    file.read(offset + done, piece);
    checksum = extend_checksum(checksum, piece);
  }
  return checksum;
}

}  // namespace

Archive::Archive(std::filesystem::path path, WeightMode mode) : file_(std::move(path)) {
  open();
  if (mode == WeightMode::Mapped) mapping_ = file_.map();
}

Archive::Archive(std::shared_ptr<const LentBytes> memory) : file_(std::move(memory)) { open(); }

void Archive::open() {
  require_few_members(members_claimed_by_zip64(file_));
  zip_ = std::make_unique<const ZipReader>(file_);
  if (!zip_->is_open()) refuse_unopened();
  list_members();
}

Archive::~Archive() = default;

void Archive::require_few_members(uint64_t count) const {
  if (count <= kMaxMembers) return;
  refuse(fmt::format("the archive has {} members, and the limit is {}.", count, kMaxMembers));
}

void Archive::refuse_unopened() const {
  const std::optional<FileKind> kind = kind_of_file(file_.text_at(0, kBytesThatTellAKind));
  if (!kind) refuse(fmt::format("it is not a zip archive, as a .pt2 file is. {}", kHowToExport));
  if (kind->family == FileKind::Family::Zip) {
    file_.refuse_as_damaged("the file is truncated or damaged: its zip directory is missing.");
  }
  refuse(fmt::format("it is {}, and not a .pt2 file. {}", kind->name,
                     kind->remedy.empty() ? kHowToExport : kind->remedy));
}

void Archive::list_members() {
  const uint64_t count = zip_->member_count();
  require_few_members(count);
  const uint64_t most_unpacked = std::max(kAlwaysUnpacked, kMaxGrowth * file_.size());
  uint64_t unpacked = 0;
  for (uint64_t index = 0; index < count; ++index) {
    const auto damage = [&] {
      return fmt::format("the archive is damaged at its member {}.", index + 1);
    };
    const std::optional<zip_stat_t> entry = zip_->describe(index);
    if (!entry) file_.refuse_as_damaged(damage());
    std::string name = entry->name;
    std::ranges::replace(name, '\\', '/');
    if (is_clutter(name)) continue;
    if (entry->encryption_method != ZIP_EM_NONE) {
      refuse("the archive is encrypted. Unzip it, and zip it again without a password.");
    }
    if (!zip_->can_unpack(*entry)) {
      refuse(fmt::format("{} is compressed by method {}, which libzip cannot unpack. {}", name,
                         entry->comp_method, kZipAsPyTorchDoes));
    }
    const Member member{index, entry->size, entry->crc, entry->comp_method != ZIP_CM_STORE};
    const bool fits = entry->comp_size <= file_.size() &&
                      (member.is_compressed || member.size == entry->comp_size);
    if (!fits || !members_.emplace(name, member).second) file_.refuse_as_damaged(damage());
    unpacked += std::min(member.size, UINT64_MAX - unpacked);
    if (unpacked > most_unpacked) {
      refuse(
          fmt::format("up to {}, its members unpack to {} bytes, and the limit for a file of its "
                      "size is {}. {}",
                      name, unpacked, most_unpacked, kZipAsPyTorchDoes));
    }
  }
}

const Archive::Member& Archive::find(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) file_.refuse_as_damaged(fmt::format("the archive lacks {}.", name));
  return found->second;
}

// libzip could read a stored member too, but on one thread, and with a far slower checksum.
SharedBytes Archive::read(const std::string& name) const {
  const Member& member = find(name);
  Buffer buffer(member.size);
  const std::span<char> bytes = buffer.bytes();
  uint32_t checksum = 0;
  if (const auto offset = member.is_compressed ? std::nullopt : zip_->locate(member.index)) {
    checksum = read_with_checksum(file_, *offset, bytes);
  } else if (zip_->unpack(member.index, bytes)) {
    checksum = extend_checksum(0, bytes);
  } else {
    file_.refuse_as_damaged(fmt::format("{} is damaged: it does not unpack.", name));
  }
  if (member.checksum == 0) {
    file_.require_unchanged();  // PyTorch can be told to leave the checksums 0
  } else if (member.checksum != checksum) {
    file_.refuse_as_damaged(fmt::format("{} is damaged: its checksum is wrong.", name));
  }
  return std::move(buffer).share();
}

SharedBytes Archive::read_weight(const std::string& name) const {
  const Member& member = find(name);
  const std::optional<uint64_t> offset = maps(member) ? zip_->locate(member.index) : std::nullopt;
  if (!offset || *offset % alignof(std::max_align_t) != 0 || member.size > file_.size() - *offset) {
    return read(name);
  }
  const std::string_view bytes = mapping_.bytes.substr(*offset, member.size);
  const auto release = [bytes, mapping = mapping_.owner](const void*) { drop_pages(bytes); };
  return {bytes, std::shared_ptr<const void>(&bytes.front(), release)};
}

}  // namespace opyard::loader
