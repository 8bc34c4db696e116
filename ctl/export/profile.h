// Sums a weight over call paths, for a flame graph or folded stacks.
#pragma once

#include <array>
#include <set>
#include <unordered_map>

#include "ctl/export/format.h"
#include "trace/query/path_tree.h"

namespace shmtrace::ctl {

class Profile : public Exporter {
 public:
  enum class FrameKind : uint8_t { kProcess, kFunction, kSpan };
  struct Name {
    std::string text;
    FrameKind kind;
    std::string module{};  ///< These three are set only with Detail::kLines, in a frame of a call stack.
    std::string file{};
    uint32_t line = 0;
    auto operator<=>(const Name&) const = default;
  };
  using Path = trace::PathTree::Path;  ///< Its first name is a process's.

  /// What tells two frames apart.
  enum class Detail : uint8_t { kNames, kLines };

  explicit Profile(Weight weight, Detail detail = Detail::kNames);

  void record(Thread& thread, const Event& event, const trace::TraceInfo& trace,
              const trace::CallTree::Slice* ended) final;
  void sample(Thread& thread, const Event& event, const Sample& sample) final;
  void begin(Thread& thread, Slice& slice, const Edge& edge) final;
  void end(Thread& thread, Slice& slice, const Edge& edge) final;
  void end_aside(Thread& thread, Slice& slice, uint32_t track, const Edge& edge) final;
  void end_async(Thread& thread, uint32_t track, const EventClass& type, const Edge& edge) final;
  void add_stack(const std::string& process, const trace::Stack* stack, uint64_t bytes,
                 bool is_estimate) final;
  bool lacks_weight() const final;
  void finish() final;

 protected:
  /// `order` lists the paths that have weight, depth first, with siblings sorted by name. It starts with the
  /// root.
  virtual void write(const std::vector<Path>& paths, const std::vector<uint32_t>& order) = 0;
  const Name& name_of(const Path& path) const { return *names_[path.name]; }
  /// How many samples, allocations or waits make up a path's `self`.
  double count_of(uint32_t path) const { return path < counts_.size() ? counts_[path] : 0; }
  /// The times of the first and the last event. If none was replayed, the first is the greater.
  uint64_t first_time() const { return first_time_; }
  uint64_t last_time() const { return last_time_; }
  Weight weight() const { return weight_; }
  /// Whether some of the weights come from samples.
  bool is_estimate() const { return is_estimate_; }

 private:
  struct KnownStack {
    uint32_t root = 0;
    const trace::Stack* stack = nullptr;
    uint32_t path = 0;
  };

  uint32_t name_id(Name name);
  uint32_t name_id(const void* owner, const std::string& text, FrameKind kind);
  uint32_t name_id(const trace::FunctionInfo& frame);
  void add_count(uint32_t path, double count);
  uint32_t root_of(const std::string& process);
  uint32_t path_of(const std::string& process, const trace::Stack* stack);

  Weight weight_;
  Detail detail_;
  uint64_t first_time_ = UINT64_MAX;
  uint64_t last_time_ = 0;
  std::vector<double> counts_;  ///< By path, and only with Detail::kLines.
  bool is_estimate_ = false;
  std::set<trace::ImageKey> exact_heaps_;  ///< The images that have allocations other than samples.
  trace::PathTree paths_;
  std::map<Name, uint32_t> name_ids_;
  std::vector<const Name*> names_;
  std::unordered_map<const void*, uint32_t> names_by_owner_;
  std::array<KnownStack, 4096> known_stacks_{};
  std::string root_name_;
  uint32_t root_ = 0;
};

}  // namespace shmtrace::ctl
