// What the HTML reports share. Each is one file, which loads nothing else.
#pragma once

#include <string>
#include <string_view>

namespace opyard::cli {

// All text that is not the page's own goes through this, and never into its script or style.
std::string escaped(std::string_view raw);

// `title` is plain text.
std::string html_page(std::string_view title, std::string_view body);

}  // namespace opyard::cli
