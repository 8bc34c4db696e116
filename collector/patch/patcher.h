// The tool's side of shm/patch_mailbox.h: sends each process the plans for its modules, and counts the
// outcomes.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>

#include "collector/drain/heartbeat.h"
#include "collector/patch/module_rules.h"
#include "collector/patch/patch_tally.h"
#include "collector/patch/planner.h"
#include "shm/view/segment_file.h"

namespace shmtrace::collector {

class Patcher {
 public:
  explicit Patcher(PatchRequest request) : planner_(std::move(request)) {}

  /// For processes that are already running: from now on plans have one-byte jumps, which the library leaves
  /// unwritten.
  void make_live() { is_live_ = true; }
  /// Plans these ahead of time, so that answer() only has to copy. `pid` is a process that has them.
  void prepare(std::span<const shm::Module> modules, int32_t pid);
  /// Answers without being asked, for every module that is loaded. Throws if the process is busy with another
  /// tool.
  void answer(const shm::SegmentFile& file);

  /// Reads the outcomes of the last answer if they have come, and answers if the process asks `session`.
  void serve(const shm::SegmentFile& file, uint64_t session = 0, Heartbeat* heartbeat = nullptr);
  /// Call it when the process will not be served again.
  void forget(const shm::SegmentFile& file);

  /// Adds those, each as "NAME=value", that make a command ask `session`.
  void add_variables(uint64_t session, std::vector<std::string>& environment) const;

  bool has_served() const { return has_served_; }
  Planner& planner() { return planner_; }
  const Planner& planner() const { return planner_; }
  const PatchTally& tally() const { return tally_; }

 private:
  struct Sent {
    const PlannedModule* module;
    uint64_t offset;  // Of its plan, in the segment.
  };
  struct Client {
    std::set<uint64_t> loads;  // Those that have been planned, by shm::Module::loaded.
    std::vector<Sent> unconfirmed;
    StackHazards hazards;  // Those that it has been told of.
    bool owes_outcomes = false;
    uint64_t room_offset = 0;
    uint64_t room_size = 0;
    uint64_t missed_before = 0;
  };

  const PlannedModule& planned(const shm::Module& module, int32_t pid, PatchConditions conditions);
  StackHazards hazards_in(std::span<const shm::Module> modules, int32_t pid);
  void count_unasked(const shm::SegmentFile& file, const Client& client);
  void send(const shm::SegmentFile& file, bool was_asked);
  void read_outcomes(const shm::SegmentFile& file, Client& client);

  Planner planner_;
  PatchTally tally_;
  std::map<std::pair<std::string, PatchConditions>, PlannedModule> planned_;
  std::map<std::string, StackHazards> hazards_;
  std::map<uint64_t, Client> clients_;  // By the segment's id.
  bool is_live_ = false;
  bool has_served_ = false;
};

}  // namespace shmtrace::collector
