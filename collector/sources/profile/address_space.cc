// Keeps a process's executable mappings, and finds their modules when they are first needed.
#include "collector/sources/profile/address_space.h"

#include <utility>

#include "collector/sources/perf/proc_files.h"
#include "shm/bytes.h"

namespace shmtrace::collector {

uint64_t AddressSpace::next_version() {
  static uint64_t versions = 0;
  return ++versions;
}

AddressSpace AddressSpace::forked(int32_t parent) const {
  AddressSpace child(*finder_, parent);
  child.areas_ = areas_;
  return child;
}

void AddressSpace::clear() { *this = AddressSpace(*finder_, relative_); }

void AddressSpace::add(CodeMapping mapping) {
  auto next = areas_.upper_bound(mapping.start);
  while (next != areas_.end() && next->second.mapping.start < mapping.end) {
    const Area old = std::move(next->second);
    next = areas_.erase(next);
    if (old.mapping.start < mapping.start) (areas_[mapping.start] = old).mapping.end = mapping.start;
    if (old.mapping.end > mapping.end) {
      CodeMapping& rest = (areas_[old.mapping.end] = old).mapping;
      rest.offset += mapping.end - std::exchange(rest.start, mapping.end);
    }
    // A JIT compiler changes its own memory all the time, and nothing is cached of that.
    if (old.module == nullptr) continue;
    version_ = next_version();
    constants_.clear();
  }
  const uint64_t end = mapping.end;
  areas_[end] = {std::move(mapping)};
}

void AddressSpace::reload(int32_t tid) {
  for (CodeMapping& mapping : read_mappings(tid, MappingsWanted::kExecutable)) {
    const Area* known = area_at(mapping.start);
    if (known == nullptr || known->mapping != mapping) add(std::move(mapping));
  }
}

AddressSpace::Area* AddressSpace::area_at(uint64_t address) {
  const auto found = areas_.upper_bound(address);
  return found != areas_.end() && found->second.mapping.start <= address ? &found->second : nullptr;
}

const CodePlace* AddressSpace::place_at(uint64_t address, int32_t tid) {
  Area* area = area_at(address);
  if (area == nullptr) return nullptr;
  if (!std::exchange(area->was_looked_up, true)) {
    std::shared_ptr<CodeModule> module = finder_->find(area->mapping, tid, relative_);
    if (const auto start = module != nullptr ? module->address_of_code(area->mapping.offset) : std::nullopt) {
      area->module = std::move(module);
      area->base = area->mapping.start - *start;
    }
  }
  return area->module != nullptr ? &area->module->place_at(address - area->base) : nullptr;
}

std::optional<uint64_t> AddressSpace::constant_at(uint64_t address, int32_t tid) {
  if (const auto known = constants_.find(address); known != constants_.end()) return known->second;
  const std::string bytes = bytes_at(open_proc_file(tid, "mem"), address, sizeof(uint64_t));
  if (bytes.size() != sizeof(uint64_t) || shm::get<uint64_t>(bytes.data()) == 0) return std::nullopt;
  return constants_[address] = shm::get<uint64_t>(bytes.data());
}

}  // namespace shmtrace::collector
