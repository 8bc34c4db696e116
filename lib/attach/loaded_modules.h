// The process's modules, and writing to their protected pages. The caller holds the loader's lock.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace shmtrace::lib {

struct LoadedModule {
  uintptr_t base;  ///< What the loader added to the addresses in the file.
  const char* path;
  std::span<const ElfW(Phdr)> headers;

  /// The program header of that type which covers `address`, or null.
  const ElfW(Phdr) * part_at(uintptr_t address, uint32_t type = PT_LOAD) const;
  bool has_code_at(uintptr_t address) const;
  bool holds(const void* pointer) const { return part_at(reinterpret_cast<uintptr_t>(pointer)) != nullptr; }
};

struct LoadedModules {
  std::span<const LoadedModule> all;  ///< In the loader's order, so the executable is first.
  uint64_t loads = 0;                 ///< How many the loader has ever loaded.
};

/// The result is valid until the next call.
LoadedModules list_modules();

/// Asks the kernel, since a program may have changed the protection that a module's file gives a page.
bool is_writable(uintptr_t address);

/// Makes one page at a time writable, and then gives it its protection back.
class PageOpener {
 public:
  /// `protection` is what a page has if it is not writable.
  explicit PageOpener(int protection) : protection_(protection) {}
  ~PageOpener() { close(); }
  PageOpener(const PageOpener&) = delete;
  PageOpener& operator=(const PageOpener&) = delete;

  /// False if the kernel refuses.
  bool open(uintptr_t address);

 private:
  void close();

  int protection_;
  uintptr_t page_ = 0;  // The one that we have made writable.
};

}  // namespace shmtrace::lib
