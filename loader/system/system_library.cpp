#include "loader/system/system_library.hpp"

#include <dlfcn.h>

#include <boost/dll/shared_library.hpp>

#include "core/support/fail.hpp"
#include "core/support/forks.hpp"

namespace opyard::loader {

SystemLibrary::SystemLibrary(const std::string& soname, oy_code code, const char* problem,
                             const char* advice)
    : code_(code), problem_(problem), advice_(advice) {
  namespace mode = boost::dll::load_mode;
  const core::ForkDelay mapping;
  std::error_code error;
  library_ = std::make_shared<boost::dll::shared_library>(
      soname, error, mode::search_system_folders | static_cast<mode::type>(RTLD_NODELETE));
  if (!error) return;
  const char* why = dlerror();
  refuse(why != nullptr ? why : error.message());
}

void* SystemLibrary::address_of(const char* name) const {
  if (!library_->has(name)) refuse(fmt::format("{} lacks {}", library_->location().string(), name));
  return &library_->get<char>(name);
}

void SystemLibrary::refuse(const std::string& why) const {
  core::fail(code_, "{}: {}. {}", problem_, why, advice_);
}

}  // namespace opyard::loader
