#include "cli/report/html_page.hpp"

#include <fmt/core.h>

#include <map>

#include "cli/report/page.hpp"
#include "core/support/text.hpp"

namespace opyard::cli {

std::string escaped(std::string_view raw) {
  static const std::map<char, std::string_view> entities = {
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}};
  std::string html;
  for (const char c : core::printable(raw)) {
    const auto entity = entities.find(c);
    html += entity != entities.end() ? entity->second : std::string_view(&c, 1);
  }
  return html;
}

std::string html_page(std::string_view title, std::string_view body) {
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>
{1}</style>
</head>
<body>
<h1>{0}</h1>
{2}</body>
</html>
)",
      escaped(title), kPageStyle, body);
}

}  // namespace opyard::cli
