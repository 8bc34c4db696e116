// Groups encoded spans by their process, and writes them as requests of a limited size, each in a file.
#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ctl/output/destination.h"
#include "trace/model/process.h"

namespace shmtrace::ctl::otlp {

class Requests {
 public:
  Requests(Destination& output, uint64_t max_bytes);

  /// Takes the note of a process's start.
  void describe(const trace::Process& process, const trace::Event& start);
  void forget(const trace::Process& process) {
    resources_.erase(process.shown_pid);
    last_owner_ = {};
  }
  /// `span` is a Span message.
  void add(const trace::Process& process, std::string_view span);
  void finish();

 private:
  struct Resource {
    std::string attributes;
    uint64_t request = 0;  ///< The number of the request in which `batch` counts.
    size_t batch = 0;
  };
  struct Batch {
    std::string resource;
    std::string spans;
  };

  void write_request();

  Destination& output_;
  OutputFile* file_;
  uint64_t max_bytes_;
  std::string scope_;
  std::unordered_map<int32_t, Resource> resources_;  ///< By shown pid.
  std::pair<int32_t, Resource*> last_owner_;         ///< A cache of `resources_`.
  std::vector<Batch> batches_;
  std::string spare_;  ///< The memory of an earlier batch's spans.
  uint64_t request_ = 1;
  uint64_t bytes_ = 0;  ///< The most that the batches will take.
  uint64_t too_large_ = 0;
};

}  // namespace shmtrace::ctl::otlp
