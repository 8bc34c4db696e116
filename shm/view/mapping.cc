#include "shm/view/mapping.h"

#include <sys/mman.h>

#include <boost/interprocess/mapped_region.hpp>
#include <set>
#include <stdexcept>
#include <string>

#include "shm/system.h"

namespace shmtrace::shm {
namespace {

namespace ipc = boost::interprocess;

// Stands in for ipc::file_mapping, which opens by path, follows symlinks and leaks its descriptor across
// exec.
struct OpenFile {
  int fd;
  ipc::mapping_handle_t get_mapping_handle() const { return {fd, false}; }
};

// The handler may read this: no fault can happen while it is being changed.
std::set<Mapping*>* guarded = nullptr;

}  // namespace

struct Mapping::Region {
  ipc::mapped_region mapped;
};

Mapping::Mapping(int fd, uint64_t size, bool writable) : size_(size) {
  try {
    region_ = std::make_unique<Region>(
        Region{ipc::mapped_region(OpenFile{fd}, writable ? ipc::read_write : ipc::read_only, 0, size)});
  } catch (const ipc::interprocess_exception& error) {
    throw std::runtime_error(std::string("cannot be mapped: ") + error.what());
  }
  base_ = static_cast<char*>(region_->mapped.get_address());
  if (guarded != nullptr) guarded->insert(this);
}

Mapping::~Mapping() {
  if (guarded != nullptr) guarded->erase(this);
}

void Mapping::on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  for (Mapping* mapping : *guarded) {
    const uint64_t offset =
        (address - reinterpret_cast<uintptr_t>(mapping->base_)) / page_size() * page_size();
    if (info->si_code <= 0 || offset >= mapping->size_) continue;
    mapping->faulted_ = 1;
    constexpr int kZeroes = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    if (map_memory(mapping->base_ + offset, mapping->size_ - offset, PROT_READ | PROT_WRITE, kZeroes) !=
        nullptr)
      return;
  }
  ::signal(signal, SIG_DFL);
  raise(signal);
}

void guard_mappings() {
  static std::set<Mapping*> mappings;
  guarded = &mappings;
  struct sigaction action {};
  action.sa_sigaction = Mapping::on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

bool mappings_are_guarded() { return guarded != nullptr; }

}  // namespace shmtrace::shm
