// Finds the module that an address was in, in one process at one time.
#include "trace/symbols/process_symbols.h"

#include "shm/clock.h"

namespace shmtrace::trace {

bool ProcessSymbols::refresh() {
  const uint64_t changes = file_.header().module_changes.load();
  if (std::exchange(changes_, changes) == changes) return false;
  modules_ = catalogue_.modules();
  // Each change has a number, so the first that no module has is where the history begins to have gaps.
  std::vector<bool> remembered(2 * modules_.size() + 2);
  for (const shm::Module& module : modules_) {
    for (const uint64_t change : {module.loaded, module.unloaded}) {
      if (change < remembered.size()) remembered[change] = true;
    }
  }
  first_forgotten_ = 1;
  while (first_forgotten_ < remembered.size() && remembered[first_forgotten_]) ++first_forgotten_;
  has_gaps_ = first_forgotten_ <= changes;
  return true;
}

std::shared_ptr<ModuleSymbols> ProcessSymbols::symbols_of(const shm::Module& module) {
  auto& symbols = by_file_[module.file_offset];
  if (symbols == nullptr)
    symbols = ModuleSymbols::of(module, file_.alive_when_opened() ? file_.find_pid() : 0,
                                module.base == 0 ? catalogue_.modules() : std::vector<shm::Module>());
  return symbols;
}

std::shared_ptr<ModuleSymbols> ProcessSymbols::module_with(uint32_t file) {
  // Read the catalogue afresh: a process may ask for a module's table before it has counted the load.
  for (const shm::Module& module : catalogue_.modules()) {
    if (module.file_offset == file) return symbols_of(module);
  }
  return nullptr;
}

// A process may record a load late, but never records an unload early. So of the modules that have been at
// the address, the answer is the first that was not yet unloaded at `time`.
ProcessSymbols::Place ProcessSymbols::place_of(uint64_t address, uint64_t time) {
  const shm::Module* found = nullptr;
  bool settled = true;
  bool still_there = false;
  for (const shm::Module& module : modules_) {
    if (address - module.base >= module.file.memory_size) continue;
    settled &= found == nullptr || (found->file_offset == module.file_offset && found->base == module.base);
    still_there |= module.unloaded == 0;
    if (found == nullptr || (found->unloaded != 0 && found->unloaded_ns < time)) found = &module;
  }
  if (found == nullptr) return {nullptr, address, false};
  // Another module may have been there after an unload, or before a load that follows a gap in the history.
  const bool follows_gap = has_gaps_ && found->loaded > first_forgotten_;
  const bool too_late = found->unloaded != 0 && found->unloaded_ns < time;
  const bool too_early = (follows_gap || found->after_unseen) && time < found->loaded_ns;
  if (too_late || too_early) return {nullptr, address, false, true};
  // A dlopen that fails also sets `after_unseen`, and must not keep callers from caching for ever.
  const bool just_loaded = found->after_unseen && time - found->loaded_ns < shm::kSecond;
  settled &= still_there && !follows_gap && !just_loaded && !(has_gaps_ && found->unloaded != 0);
  return {symbols_of(*found), address - found->base, settled};
}

std::vector<FunctionInfo> ProcessSymbols::frames_at(const Place& place) {
  if (place.module != nullptr) return place.module->frames_at(place.address);
  return {{hex_number(place.address), "", place.address}};
}

FunctionInfo ProcessSymbols::describe(const Place& place) {
  return place.module != nullptr ? place.module->function_at(place.address) : frames_at(place)[0];
}

std::vector<std::string> ProcessSymbols::take_warnings() {
  std::vector<std::string> warnings;
  for (const auto& [file, module] : by_file_) {
    if (std::string warning = module->take_warning(); !warning.empty())
      warnings.push_back(std::move(warning));
  }
  return warnings;
}

}  // namespace shmtrace::trace
