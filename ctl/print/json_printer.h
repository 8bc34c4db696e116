// Events and gaps as JSON Lines.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/line_buffer.h"
#include "base/wall_time.h"
#include "ctl/print/line_style.h"

namespace shmtrace::ctl {

class JsonPrinter {
 public:
  explicit JsonPrinter(LineBuffer& buffer) : out_(buffer.text()) {}

  /// Adds the host and the wall-clock time to each row.
  void name_hosts(std::function<std::string(collector::Origin)> host_of, int64_t clock_offset_ns);

  void print(const collector::Event& event);
  void print(const collector::Gap& gap);

 private:
  void renew_origin(collector::Origin origin);
  void start_line(uint64_t time, collector::Origin origin);
  void end_line(uint64_t time);
  void append_fields(const collector::Event& event, const LineStyle& style);

  std::string& out_;
  std::function<std::string(collector::Origin)> host_of_;
  std::optional<WallTime> wall_time_;
  collector::Origin origin_;
  std::string ids_;  ///< These two stay the same from line to line, for that origin.
  std::string host_;
  LineStyles styles_;
  std::string message_;
};

}  // namespace shmtrace::ctl
