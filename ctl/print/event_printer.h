// Prints events and gaps, one to a line, as text for people or as JSON Lines.
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "collector/trace/event.h"
#include "ctl/print/call_tree.h"

namespace shmtrace::ctl {

/// Events' classes must outlive it. It buffers its output. print() and flush() throw if the file cannot be
/// written; the destructor writes what is left, but cannot say that it failed.
class EventPrinter {
 public:
  EventPrinter(FILE* file, bool json)
      : file_(file), json_(json), tree_([this](const CallTree::Stay& stay) { print_unseen_end(stay); }) {}
  EventPrinter(const EventPrinter&) = delete;
  EventPrinter& operator=(const EventPrinter&) = delete;
  ~EventPrinter() { write_out(); }

  void print(const collector::Event& event);
  void print(const collector::Gap& gap);
  /// At the end of a trace: shows, as guessed, the ends of the calls that are still open.
  void end_calls() { tree_.finish(); }
  void flush();

 private:
  void print_text(const collector::Event& event);
  void print_unseen_end(const CallTree::Stay& stay);
  void print_json(const collector::Event& event);
  void start_text_line(uint64_t time, collector::Origin origin, std::optional<uint64_t> duration);
  void append_fields(const collector::Event& event);
  const std::string& message(const collector::Event& event);
  bool write_out();

  FILE* file_;
  bool json_;
  std::string out_;
  std::string message_;
  CallTree tree_;
};

}  // namespace shmtrace::ctl
