// Finds the module behind a mapping, also in another mount namespace or after its file was deleted.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "collector/sources/profile/code_mapping.h"
#include "collector/sources/profile/code_module.h"

namespace shmtrace::collector {

/// Processes with the same file share one module.
class ModuleFinder {
 public:
  /// Null for memory that is not a module's. `tid` has the mapping. `relative` is a process that probably
  /// sees the same files, in case that thread has ended.
  std::shared_ptr<CodeModule> find(const CodeMapping& mapping, int32_t tid, int32_t relative);

 private:
  using Key = std::tuple<std::string, uint64_t, int64_t, int64_t>;  // The path, inode, size and time.

  template <class Read>
  std::shared_ptr<CodeModule> find_or_read(Key key, Read read);

  std::map<Key, std::shared_ptr<CodeModule>> known_;
};

}  // namespace shmtrace::collector
