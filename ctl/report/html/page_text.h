// The fixed parts of the page. The build makes them from the files in page/.
#pragma once

#include <string_view>

namespace shmtrace::ctl::html {

extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;

}  // namespace shmtrace::ctl::html
