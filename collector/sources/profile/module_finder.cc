// Tries each way to a mapped file, and never takes another file of the same name for it.
#include "collector/sources/profile/module_finder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <utility>

#include "shm/bytes.h"

namespace shmtrace::collector {
namespace {

constexpr char kVdsoPath[] = "[vdso]";
// A cached module holds a descriptor and its unwind tables, so unused ones are dropped past this many.
constexpr size_t kMostIdleModules = 128;

// Every process has the same vDSO as we do.
std::shared_ptr<CodeModule> read_own_vdso() {
  const auto* image = reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR));
  shm::Fd copy(memfd_create("vdso", MFD_CLOEXEC));
  if (image == nullptr || !copy) return nullptr;
  const auto header = shm::get<Elf64_Ehdr>(image);
  shm::write_at(copy.get(), image, header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize, 0);
  return CodeModule::from_file(kVdsoPath, std::move(copy), 0);
}

// Where the mapping's file has its first byte; 0 if that is not mapped.
uint64_t start_of_mapped_file(const CodeMapping& code, int32_t tid) {
  uint64_t start = 0;
  for (const CodeMapping& each : read_mappings(tid, MappingsWanted::kAll)) {
    if (each.inode == code.inode && each.offset == 0 && each.start <= code.start) start = each.start;
  }
  return start;
}

}  // namespace

template <class Read>
std::shared_ptr<CodeModule> ModuleFinder::find_or_read(Key key, Read read) {
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  if (known_.size() >= kMostIdleModules)
    std::erase_if(known_, [](const auto& entry) { return entry.second.use_count() == 1; });
  std::shared_ptr<CodeModule> module = read();
  if (module != nullptr) known_.emplace(std::move(key), module);
  return module;
}

std::shared_ptr<CodeModule> ModuleFinder::find(const CodeMapping& mapping, int32_t tid, int32_t relative) {
  if (mapping.path == kVdsoPath) return find_or_read({kVdsoPath, 0, 0, 0}, read_own_vdso);
  if (mapping.inode == 0) return nullptr;
  std::string path = mapping.path;
  if (constexpr std::string_view kDeleted = " (deleted)"; path.ends_with(kDeleted))
    path.resize(path.size() - kDeleted.size());

  for (const std::string& place :
       {fmt::format("/proc/{}/root{}", tid, path), path, fmt::format("/proc/{}/root{}", relative, path),
        fmt::format("/proc/{}/exe", tid),
        fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapping.start, mapping.end)}) {
    struct stat status {};
    if (stat(place.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_ino != mapping.inode)
      continue;
    const auto read = [&] {
      return CodeModule::from_file(path, shm::Fd(open(place.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)),
                                   tid);
    };
    const int64_t mtime_ns = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
    if (auto module = find_or_read({path, mapping.inode, status.st_size, mtime_ns}, read)) return module;
  }
  // The file cannot be opened, so read it from the process. An inode's number may be reused once the file is
  // unmapped, so the cache's key has the address too.
  return find_or_read({path, mapping.inode, -1, static_cast<int64_t>(mapping.start)},
                      [&] { return CodeModule::from_memory(path, tid, start_of_mapped_file(mapping, tid)); });
}

}  // namespace shmtrace::collector
