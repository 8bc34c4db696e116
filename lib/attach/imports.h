// The words through which a module reaches other modules' functions, and what the loader would bind them to.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "lib/attach/loaded_modules.h"

namespace shmtrace::lib {

/// A word that the loader fills with a symbol's address: in the GOT, or an initialised pointer.
struct Import {
  const char* name;
  void** slot;
  bool may_be_lazy;  ///< Until its first call, it may lead into the module's own PLT.
  uint32_t symbol;
};

/// Reads a module's dynamic section.
class Imports {
 public:
  explicit Imports(const LoadedModule& module);

  template <class Visit>
  void for_each(Visit visit) const {
    for (const std::span<const ElfW(Rela)> table : {calls_, others_}) {
      for (const ElfW(Rela) & relocation : table) {
        const auto type = ELF64_R_TYPE(relocation.r_info);
        const auto symbol = static_cast<uint32_t>(ELF64_R_SYM(relocation.r_info));
        const uintptr_t slot = base_ + relocation.r_offset;
        const bool is_address =
            type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
        if (is_address && relocation.r_addend == 0 && slot % sizeof(void*) == 0) {
          visit(Import{names_ + symbols_[symbol].st_name, reinterpret_cast<void**>(slot),
                       type == R_X86_64_JUMP_SLOT, symbol});
        }
      }
    }
  }

  /// Like "GLIBC_2.3.2"; empty if the import asks for no version.
  std::string_view version_of(const Import& import) const;
  /// Whether the module only imports `name`, and yet gives it an address. A non-PIE executable does so for a
  /// function whose address it takes: its PLT entry then stands for the function everywhere.
  bool has_stand_in_for(const char* name) const;

 private:
  uintptr_t base_;
  const char* names_ = nullptr;
  const ElfW(Sym) * symbols_ = nullptr;
  const ElfW(Half) * versions_ = nullptr;
  const char* needed_versions_ = nullptr;
  std::span<const ElfW(Rela)> calls_;
  std::span<const ElfW(Rela)> others_;
};

/// What dlsym would give if `module` called it. For RTLD_DEFAULT, that differs from what we get if the module
/// was loaded with RTLD_DEEPBIND.
void* look_up_from(const LoadedModule& module, const char* name, void* handle);

}  // namespace shmtrace::lib
