// Names the frames of sampled stacks, and gives each distinct stack a number in the trace.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/sources/profile/sampled_callers.h"
#include "trace/ctf/trace_writer.h"
#include "trace/symbols/module_symbols.h"

namespace shmtrace::collector {

class StackNamer {
 public:
  uint32_t number_of(trace::TraceWriter& writer, const SampledStack& stack);

 private:
  using Frames = std::vector<uint32_t>;  ///< Functions' numbers in the current chunk.
  struct ModuleNames {
    std::weak_ptr<CodeModule> module;
    std::unique_ptr<trace::ModuleSymbols> symbols;
    std::unordered_map<uint64_t, Frames> calls{};      ///< By address.
    std::unordered_map<uint64_t, Frames> innermost{};  ///< By address or, where no lines are known, function.
  };

  ModuleNames& names_of(CodeModule& module);
  const Frames& frames_of(trace::TraceWriter& writer, const CodePlace& place, bool is_innermost);
  const Frames& look_up(trace::TraceWriter& writer, const CodePlace& place, bool is_innermost);
  const Frames& frame_named(trace::TraceWriter& writer, const char* name);

  uint64_t chunk_ = 0;
  std::unordered_map<const CodeModule*, ModuleNames> modules_;
  std::map<const char*, Frames> special_frames_;
  Frames frames_;
};

}  // namespace shmtrace::collector
