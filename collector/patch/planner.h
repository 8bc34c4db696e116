// Chooses what to trace in a module, by the user's patterns and probes.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "collector/patch/plan_builder.h"
#include "collector/patch/probe_spec.h"
#include "trace/symbols/function_patterns.h"

namespace shmtrace::collector {

struct PatchRequest {
  std::vector<std::string> patterns;  ///< Of --patch.
  std::vector<ProbeSpec> probes;
  std::vector<ProbeSpec> usdts;
  bool records_hooks = false;  ///< Calls of -finstrument-functions are recorded too, so they need no patch.

  bool catches_exits() const { return !patterns.empty() || !probes.empty(); }
};

/// What the plan depends on, besides the module.
struct PatchConditions {
  bool is_running = false;  ///< A thread may be in the module.
  bool is_late = false;     ///< It was loaded after the process started a thread.
  bool has_bad_unwinder = false;
  bool is_attached = false;

  auto operator<=>(const PatchConditions&) const = default;
};

struct PlannedModule {
  std::string path;
  std::string plan;  ///< See build_plan().
  std::vector<Tap> taps;
  std::vector<std::string>
      names;  ///< For each probe and USDT site, which come first: its function's, or "PROVIDER:NAME".
  std::shared_ptr<trace::ModuleSymbols> symbols{};  ///< Set if a tap is a call.
};

class Planner {
 public:
  explicit Planner(PatchRequest request);

  const PatchRequest& request() const { return request_; }
  /// Applies --hide and --functions. Call it before plan().
  void narrow(const std::vector<std::string>& hidden, bool records_hooks);
  /// `pid` is a process that has the module, or 0.
  PlannedModule plan(const shm::Module& module, int32_t pid, PatchConditions conditions);

  /// Warnings about the patterns and probes that have matched nothing or may mislead.
  std::vector<std::string> complaints() const;

 private:
  class Module;

  void add_calls(Module& module, PlannedModule& planned);
  void add_probes(Module& module, size_t index, PlannedModule& planned);
  void add_usdts(Module& module, PlannedModule& planned);
  static void add_helpers(Module& module, PlannedModule& planned);
  std::set<uint64_t> exports_named(Module& module, std::string_view name, const std::string& given);

  PatchRequest request_;
  trace::FunctionPatterns patterns_;
  std::vector<trace::FunctionPatterns> probe_patterns_;
  std::set<std::string> matched_;  // As given, besides what the FunctionPatterns have noted.
  std::set<std::string> usdt_names_;
  std::set<std::string> doubts_;
};

}  // namespace shmtrace::collector
