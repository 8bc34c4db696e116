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
  explicit JsonPrinter(base::LineBuffer& buffer) : out_(buffer.text()) {}

  /// Adds the host and the wall-clock time to each row.
  void name_hosts(std::function<std::string(trace::Origin)> host_of, int64_t clock_offset_ns);

  void print(const trace::Event& event);
  void print(const trace::Gap& gap);

 private:
  void renew_origin(trace::Origin origin);
  void start_line(uint64_t time, trace::Origin origin);
  void end_line(uint64_t time);
  void append_fields(const trace::Event& event, const LineStyle& style);

  std::string& out_;
  std::function<std::string(trace::Origin)> host_of_;
  std::optional<base::WallTime> wall_time_;
  trace::Origin origin_;
  std::string ids_;  ///< The pid and tid members, cached for `origin_`, as is `host_`.
  std::string host_;
  LineStyles styles_;
  std::string message_;
};

}  // namespace shmtrace::ctl
