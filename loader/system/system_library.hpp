#pragma once

#include <opyard/plugin.h>

#include <memory>
#include <string>

namespace boost::dll {
class shared_library;
}

namespace opyard::loader {

// A library of the system that is loaded only when it is needed, and then stays for good.
class SystemLibrary {
 public:
  // A failure, here or in function(), is thrown with `code` as "PROBLEM: why. ADVICE".
  SystemLibrary(const std::string& soname, oy_code code, const char* problem, const char* advice);

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;
  [[noreturn]] void refuse(const std::string& why) const;

  oy_code code_;
  const char* problem_;
  const char* advice_;
  std::shared_ptr<boost::dll::shared_library> library_;
};

}  // namespace opyard::loader
