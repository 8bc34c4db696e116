// Maps file ranges through Boost.Interprocess, and replaces the missing end of a truncated file with zeroes.
#include "shm/view/mapping.h"

#include <sys/mman.h>

#include <boost/interprocess/mapped_region.hpp>
#include <set>
#include <stdexcept>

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

// The SIGBUS handler can read this safely: the code that changes it touches no mapping, and so cannot fault.
std::set<Mapping*>* guarded = nullptr;

}  // namespace

struct Mapping::Region {
  ipc::mapped_region mapped;
};

Mapping::Mapping(int fd, uint64_t offset, uint64_t size, bool writable, std::atomic<bool>* truncated)
    : size_(size), truncated_(truncated) {
  try {
    region_ = std::make_unique<Region>(
        Region{ipc::mapped_region(OpenFile{fd}, writable ? ipc::read_write : ipc::read_only,
                                  static_cast<ipc::offset_t>(offset), size)});
  } catch (const ipc::interprocess_exception& error) {
    throw std::runtime_error(error.what());
  }
  base_ = static_cast<char*>(region_->mapped.get_address());
  if (guarded != nullptr) guarded->insert(this);
}

// Given an old size of zero, mremap leaves the old mapping in place and makes a second one.
Mapping::Mapping(const Mapping& other, uint64_t size) : size_(size), truncated_(other.truncated_) {
  void* address = mremap(other.base_, 0, size, MREMAP_MAYMOVE);
  if (address == MAP_FAILED) throw std::runtime_error(strerror(errno));
  base_ = static_cast<char*>(address);
  if (guarded != nullptr) guarded->insert(this);
}

Mapping::~Mapping() {
  if (guarded != nullptr) guarded->erase(this);
  if (region_ == nullptr) munmap(base_, size_);
}

void Mapping::on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
  for (Mapping* mapping : *guarded) {
    const uint64_t offset = address - reinterpret_cast<uintptr_t>(mapping->base_);
    if (info->si_code <= 0 || offset >= mapping->size_) continue;
    if (mapping->truncated_ != nullptr) mapping->truncated_->store(true);
    const uint64_t in_page = address % page_size();
    // Shared, because private writable memory would count against `ulimit -d`.
    constexpr int kZeroes = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    if (map_memory(static_cast<char*>(info->si_addr) - in_page, mapping->size_ - offset + in_page,
                   PROT_READ | PROT_WRITE, kZeroes) != nullptr)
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
