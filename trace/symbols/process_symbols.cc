#include "trace/symbols/process_symbols.h"

namespace shmtrace::trace {

bool ProcessSymbols::refresh() {
  const uint64_t changes = file_.header().module_changes.load();
  if (std::exchange(changes_, changes) == changes) return false;
  modules_ = catalogue_.modules();
  return true;
}

std::shared_ptr<ModuleSymbols> ProcessSymbols::symbols_of(const shm::Module& module) {
  auto& symbols = by_file_[module.file_offset];
  if (symbols == nullptr)
    symbols = ModuleSymbols::of(module, file_.alive_when_opened() ? file_.find_pid() : 0);
  return symbols;
}

std::shared_ptr<ModuleSymbols> ProcessSymbols::module_with(uint32_t file) {
  // Not from `modules_`: a process may ask before it has announced the change.
  for (const shm::Module& module : catalogue_.modules()) {
    if (module.file_offset == file) return symbols_of(module);
  }
  return nullptr;
}

// A load may be noticed late, but an unload never early: so it is the first module there that was not yet
// unloaded.
ProcessSymbols::Place ProcessSymbols::place_of(uint64_t address, uint64_t time) {
  const shm::Module* found = nullptr;
  bool settled = true;
  for (const shm::Module& module : modules_) {
    if (address - module.base >= module.file.memory_size) continue;
    settled &= found == nullptr || (found->file_offset == module.file_offset && found->base == module.base);
    if (found == nullptr || (found->unloaded != 0 && found->unloaded_ns < time)) found = &module;
  }
  if (found == nullptr) return {nullptr, address, false};
  return {symbols_of(*found), address - found->base, settled};
}

std::vector<FunctionInfo> ProcessSymbols::frames_at(const Place& place) {
  if (place.module != nullptr) return place.module->frames_at(place.address);
  return {{hex_number(place.address), "", place.address}};
}

FunctionInfo ProcessSymbols::describe(const Place& place) {
  if (place.module == nullptr) return frames_at(place)[0];
  FunctionInfo function{place.module->name_at(place.address), place.module->path(), place.address};
  if (std::string problem = place.module->take_problem(); !problem.empty())
    warnings_.push_back(std::move(problem));
  return function;
}

}  // namespace shmtrace::trace
