// Events and gaps as lines for people, indented by their threads' open spans and calls.
#pragma once

#include <functional>
#include <string>

#include "base/line_buffer.h"
#include "ctl/print/line_style.h"
#include "trace/model/call_tree.h"

namespace shmtrace::ctl {

class TextPrinter {
 public:
  TextPrinter(base::LineBuffer& buffer, bool colour);
  TextPrinter(const TextPrinter&) = delete;
  TextPrinter& operator=(const TextPrinter&) = delete;

  /// Adds a column for the host, unless `width` is 0.
  void name_hosts(std::function<std::string(trace::Origin)> host_of, size_t width);

  void pass_over(const trace::Event& event) { tree_.add(event); }
  void print(const trace::Event& event);
  void print(const trace::Gap& gap);
  void end_calls() { tree_.finish(); }

 private:
  LineStyle make_style(const trace::EventClass& type) const;
  std::string painted(std::string_view colour, const std::string& text) const;
  void print_unseen_end(const trace::CallTree::Slice& slice);
  void renew_columns(uint64_t second, trace::Origin origin);
  size_t start_line(uint64_t time, trace::Origin origin, const uint64_t* duration, size_t depth,
                    bool is_call);
  void append_fields(const trace::Event& event, const LineStyle& style);

  base::LineBuffer& buffer_;
  std::string& out_;
  bool colour_;
  std::function<std::string(trace::Origin)> host_of_;
  size_t host_width_ = 0;
  std::string columns_;  ///< The leading columns, cached for one origin and second.
  trace::Origin columns_origin_;
  uint64_t columns_second_ = UINT64_MAX;
  size_t nanoseconds_at_ = 0;
  LineStyles styles_;
  std::string message_;
  trace::CallTree tree_;
};

}  // namespace shmtrace::ctl
