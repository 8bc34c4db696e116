// Prints events and gaps, one to a line, as text for people or as JSON Lines.
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/trace/event.h"
#include "ctl/print/call_tree.h"
#include "ctl/print/wall_time.h"

namespace shmtrace::ctl {

/// Events' classes must outlive it. It buffers its output. print() and flush() throw if the file cannot be
/// written; the destructor writes what is left, but cannot say that it failed.
class EventPrinter {
 public:
  EventPrinter(FILE* file, bool json);
  EventPrinter(const EventPrinter&) = delete;
  EventPrinter& operator=(const EventPrinter&) = delete;
  ~EventPrinter() { write_out(); }

  using HostOf = std::function<std::string(collector::Origin)>;
  /// JSON then has the host and the wall-clock time. Text gets a column for the host, unless `width` is 0.
  void name_hosts(HostOf host_of, size_t width, int64_t clock_offset_ns);

  /// Counts an event for the indents and durations of others, but does not show it.
  void pass_over(const collector::Event& event);
  void print(const collector::Event& event);
  void print(const collector::Gap& gap);
  /// At the end of a trace: shows, as guessed, the ends of the calls that are still open.
  void end_calls() { tree_.finish(); }
  void flush();

 private:
  /// What all lines of a class have in common, ready to be copied.
  struct Style {
    std::string head;  ///< The name, with what goes around it.
    size_t width = 0;  ///< Of that, in text.
    std::vector<std::string> labels;
    bool ends_image = false;
    bool only_integers = false;  ///< Plain ones, and few enough for append_integers().
  };
  struct RecentStyle {
    const collector::EventClass* type = nullptr;
    const Style* style = nullptr;
  };

  const Style& style_of(const collector::EventClass& type);
  Style text_style(const collector::EventClass& type) const;
  std::string painted(std::string_view colour, const std::string& text) const;
  void print_text(const collector::Event& event);
  void print_unseen_end(const CallTree::Slice& slice);
  void print_json(const collector::Event& event);
  void renew_columns(uint64_t second, collector::Origin origin);
  size_t start_text_line(uint64_t time, collector::Origin origin, const uint64_t* duration, size_t depth,
                         bool is_call);
  void start_json_line(uint64_t time, collector::Origin origin);
  void end_json_line(uint64_t time);
  void append_fields(const collector::Event& event, const Style& style);
  void append_integers(const collector::Event& event, const Style& style);
  const std::string& message(const collector::Event& event);
  bool write_out();

  FILE* file_;
  bool json_;
  bool colour_;
  std::string out_;
  HostOf host_of_;
  size_t host_width_ = 0;
  std::string json_host_;
  std::optional<WallTime> wall_time_;
  std::string columns_;  ///< Those that stay the same from line to line, for this origin and second.
  collector::Origin columns_origin_;
  uint64_t columns_second_ = UINT64_MAX;
  size_t nanoseconds_at_ = 0;
  std::unordered_map<const collector::EventClass*, Style> styles_;
  std::array<RecentStyle, 1024> recent_styles_{};
  std::string message_;
  CallTree tree_;
};

}  // namespace shmtrace::ctl
