// Sends a tool's messages through spdlog.
#include "base/log.h"

#include <fmt/core.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/printable.h"
#include "base/terminal.h"

namespace shmtrace::base {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

/// spdlog's own file sink would create directories, and leak its descriptor into the commands that we start.
spdlog::logger make_logger(FILE* file, const char* pattern) {
  spdlog::logger logger(
      "", std::make_shared<spdlog::sinks::stdout_sink_base<spdlog::details::console_mutex>>(file));
  logger.set_pattern(pattern);
  return logger;
}

struct Log {
  std::string name = "shmtrace";
  File file{nullptr, std::fclose};
  spdlog::logger logger = make_logger(stderr, "%v");
};

Log& the_log() {
  static Log log;
  return log;
}

void write(spdlog::level::level_enum level, const char* label, std::string_view message) {
  ProgressLine::erase();
  std::string text = fmt::format("{}: {}", the_log().name,
                                 the_log().file ? label : paint(STDERR_FILENO, colour::kYellow, label));
  for (size_t end = message.find('\n'); end != std::string_view::npos; end = message.find('\n')) {
    text += printable(message.substr(0, end)) + '\n';
    message.remove_prefix(end + 1);
  }
  text += printable(message);
  the_log().logger.log(spdlog::source_loc(), level, spdlog::string_view_t(text));
}

}  // namespace

void set_log_name(const std::string& name) { the_log().name = name; }

void log_to_file(const std::string& path) {
  File file(std::fopen(path.c_str(), "ae"), std::fclose);
  if (!file)
    throw std::system_error(errno, std::generic_category(), fmt::format("cannot open the log file {}", path));
  the_log().logger = make_logger(file.get(), "%Y-%m-%d %H:%M:%S.%e %v");
  the_log().file = std::move(file);
}

void log_info(std::string_view message) { write(spdlog::level::info, "", message); }
void log_warning(std::string_view message) { write(spdlog::level::warn, "warning: ", message); }
void log_error(std::string_view message) { write(spdlog::level::err, "", message); }

}  // namespace shmtrace::base
