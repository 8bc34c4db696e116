// Prints events and gaps, one to a line, in the form that --json chooses.
#pragma once

#include <cstdio>

#include "base/terminal.h"
#include "ctl/print/json_printer.h"
#include "ctl/print/text_printer.h"

namespace shmtrace::ctl {

/// Events' classes must outlive it. Its output goes through a LineBuffer.
class EventPrinter {
 public:
  EventPrinter(FILE* file, bool json)
      : is_json_(json), buffer_(file), text_(buffer_, base::wants_colour(fileno(file))), json_(buffer_) {}

  using HostOf = std::function<std::string(trace::Origin)>;
  /// JSON then has the host and the wall-clock time. Text gets a column for the host, unless `width` is 0.
  void name_hosts(const HostOf& host_of, size_t width, int64_t clock_offset_ns) {
    is_json_ ? json_.name_hosts(host_of, clock_offset_ns) : text_.name_hosts(host_of, width);
  }

  /// Counts an event for the indents and durations of others, but does not show it.
  void pass_over(const trace::Event& event) {
    if (!is_json_) text_.pass_over(event);
  }
  void print(const trace::Event& event) {
    is_json_ ? json_.print(event) : text_.print(event);
    buffer_.spill();
  }
  void print(const trace::Gap& gap) {
    is_json_ ? json_.print(gap) : text_.print(gap);
    buffer_.spill();
  }
  /// At the end of a trace: shows, as guessed, the ends of the calls that are still open.
  void end_calls() { text_.end_calls(); }
  void flush() { buffer_.flush(); }

 private:
  bool is_json_;
  base::LineBuffer buffer_;
  TextPrinter text_;
  JsonPrinter json_;
};

}  // namespace shmtrace::ctl
