// Turns places in modules into functions, inlined calls and lines.
#include "collector/sources/profile/stack_namer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "collector/drain/stack_writer.h"
#include "trace/symbols/paths.h"

namespace shmtrace::collector {
namespace {

constexpr char kNoModuleFrame[] = "[unknown]";
constexpr char kSignalFrame[] = "[signal]";
constexpr char kUnseenFrame[] = "[not sampled]";

// Code with no symbol is named after the start of its function, so that its samples add up.
std::vector<trace::FunctionInfo> describe_place(trace::ModuleSymbols& symbols, const CodePlace& place,
                                                uint64_t address) {
  const bool has_symbol = symbols.has_symbol_at(place.address);
  if (const auto stubs = has_symbol ? std::nullopt : place.module->stubs_at(place.address))
    return {{fmt::format("{} [plt]", trace::name_part(symbols.path())), symbols.path(), *stubs}};
  std::vector<trace::FunctionInfo> frames = symbols.frames_at(address);
  if (!has_symbol)
    frames.back().name = fmt::format("{}+{:#x}", trace::name_part(symbols.path()), place.function);
  return frames;
}

}  // namespace

StackNamer::ModuleNames& StackNamer::names_of(CodeModule& module) {
  if (const auto known = modules_.find(&module); known != modules_.end() && !known->second.module.expired())
    return known->second;
  std::erase_if(modules_, [](const auto& entry) { return entry.second.module.expired(); });
  trace::ModuleFiles files(module.path(), trace::ModuleBuild::of(module.loaded().file));
  files.loaded = module.loaded();
  files.open_as = module.open_path();
  return modules_[&module] = {module.weak_from_this(),
                              std::make_unique<trace::ModuleSymbols>(std::move(files))};
}

const StackNamer::Frames& StackNamer::frame_named(trace::TraceWriter& writer, const char* name) {
  Frames& frames = special_frames_[name];
  if (frames.empty()) frames = {writer.declare(trace::FunctionInfo{name, ""})};
  return frames;
}

// A thread can be interrupted at any instruction, and a trace that listed each would be mostly that list. So
// the innermost frame has its line, if that is known, but the address of its function.
const StackNamer::Frames& StackNamer::look_up(trace::TraceWriter& writer, const CodePlace& place,
                                              bool is_innermost) {
  if (place.module == nullptr) return frame_named(writer, kNoModuleFrame);
  if (place.kind == CodePlace::Kind::kSignalReturn) return frame_named(writer, kSignalFrame);
  ModuleNames& names = names_of(*place.module);
  const trace::Symbol* symbol = is_innermost ? names.symbols->symbol_at(place.address) : nullptr;
  const uint64_t function = symbol != nullptr ? symbol->address : place.function;
  const uint64_t address = is_innermost && !names.symbols->has_lines() ? function : place.address;
  Frames& frames = (is_innermost ? names.innermost : names.calls)[address];
  if (!frames.empty()) return frames;
  for (trace::FunctionInfo& frame : describe_place(*names.symbols, place, address)) {
    if (is_innermost) frame.address = function;
    frames.push_back(writer.declare(frame));
  }
  if (const std::string warning = names.symbols->take_warning(); !warning.empty()) base::log_warning(warning);
  return frames;
}

const StackNamer::Frames& StackNamer::frames_of(trace::TraceWriter& writer, const CodePlace& place,
                                                bool is_innermost) {
  if (std::exchange(place.chunk, chunk_) != chunk_) place.frames = {};
  const Frames*& frames = place.frames[is_innermost ? 1 : 0];
  if (frames == nullptr) frames = &look_up(writer, place, is_innermost);
  return *frames;
}

uint32_t StackNamer::number_of(trace::TraceWriter& writer, const SampledStack& stack) {
  if (std::exchange(chunk_, writer.chunk()) != chunk_) {
    special_frames_.clear();
    for (auto& [module, names] : modules_) {
      names.calls.clear();
      names.innermost.clear();
    }
  }
  if (stack.callers == nullptr) return writer.declare_stack(frame_named(writer, kUnseenFrame));
  SampledCallers& callers = *stack.callers;
  if (std::exchange(callers.chunk, chunk_) != chunk_) callers.numbers.clear();
  const Frames* innermost = stack.innermost != nullptr ? &frames_of(writer, *stack.innermost, true) : nullptr;
  const auto known =
      std::ranges::lower_bound(callers.numbers, innermost, {}, [](const auto& each) { return each.first; });
  if (known != callers.numbers.end() && known->first == innermost) return known->second;

  const auto append = [&](const Frames& more) { frames_.insert(frames_.end(), more.begin(), more.end()); };
  const size_t most = writer.stack_count() < kMaxWholeStacks ? SIZE_MAX : kShortStack - 1;
  frames_.clear();
  if (callers.is_in_kernel) append(frame_named(writer, shm::names::kKernelFrame));
  if (innermost != nullptr) append(*innermost);
  for (size_t i = 0; i < std::min(most, callers.places.size()); ++i)
    append(frames_of(writer, *callers.places[i], false));
  if (callers.is_cut || callers.places.size() > most) append(frame_named(writer, shm::names::kCutFrame));
  return callers.numbers.emplace(known, innermost, writer.declare_stack(frames_))->second;
}

}  // namespace shmtrace::collector
