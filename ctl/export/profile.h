// Sums a weight over call paths, for a flame graph or folded stacks.
#pragma once

#include <array>
#include <unordered_map>

#include "ctl/export/exporter.h"

namespace shmtrace::ctl {

class Profile : public Exporter {
 public:
  /// Past either limit, a new path is counted as its longest known beginning.
  static constexpr size_t kMaxPaths = 2'000'000;
  static constexpr size_t kMaxDepth = 4096;

  enum class FrameKind : uint8_t { kProcess, kFunction, kSpan };
  struct Name {
    std::string text;
    FrameKind kind;
    auto operator<=>(const Name&) const = default;
  };
  struct Path {
    uint32_t parent = 0;
    uint32_t name = 0;
    uint64_t self = 0;
    uint64_t total = 0;
    uint32_t depth = 0;  ///< A process's is 1.
  };

  explicit Profile(Weight weight);

  void record(Thread& thread, const Event& event, const trace::TraceInfo& trace,
              std::optional<uint64_t> duration) final;
  void begin(Thread& thread, Slice& slice, const Edge& edge) final;
  void end(Thread& thread, Slice& slice, const Edge& edge) final;
  bool lacks_weight() const final;
  void finish() final;

 protected:
  /// `order` has the indices of all paths with weight, each before its children, and those by name. The first
  /// is the root, which has no name.
  virtual void write(const std::vector<Path>& paths, const std::vector<uint32_t>& order) = 0;
  const Name& name_of(const Path& path) const { return *names_[path.name]; }
  Weight weight() const { return weight_; }

 private:
  struct KnownStack {
    uint32_t root = 0;
    const trace::Stack* stack = nullptr;
    uint32_t path = 0;
  };

  uint32_t name_id(Name name);
  uint32_t name_id(const void* owner, const std::string& text, FrameKind kind);
  uint32_t& slot_of(uint32_t parent, uint32_t name);
  uint32_t child(uint32_t parent, uint32_t name);
  uint32_t root_of(const Process& process);
  uint32_t path_of(const Process& process, const trace::Stack* stack);
  std::vector<uint32_t> sorted_paths() const;

  Weight weight_;
  std::vector<Path> paths_;
  std::vector<uint32_t> slots_;  ///< A hash table of indices into `paths_`, by parent and name.
  std::map<Name, uint32_t> name_ids_;
  std::vector<const Name*> names_;
  std::unordered_map<const void*, uint32_t> names_by_owner_;
  std::array<KnownStack, 4096> known_stacks_{};
  std::string root_name_;
  uint32_t root_ = 0;
  bool hit_limit_ = false;
};

}  // namespace shmtrace::ctl
