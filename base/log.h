// A tool's messages, on standard error. Any thread may log, once the name and the file are set.
#pragma once

#include <string>
#include <string_view>

namespace shmtrace::base {

/// What each message starts with. run_main() sets it.
void set_log_name(const std::string& name);

/// From now on, appends messages to a file instead, each with the time. Throws if it cannot be opened.
void log_to_file(const std::string& path);

// Control characters but the newline are escaped, so a message may quote traced text.
void log_info(std::string_view message);     ///< `name: message`
void log_warning(std::string_view message);  ///< `name: warning: message`
void log_error(std::string_view message);    ///< `name: message`

}  // namespace shmtrace::base
