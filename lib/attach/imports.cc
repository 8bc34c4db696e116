// Finds a module's relocations and symbol versions through its dynamic section.
#include "lib/attach/imports.h"

#include <dlfcn.h>

#include <cstring>

#ifdef __x86_64__
// dlsym searches the scope of the module that it returns to. So this has it return to a `ret` in that module,
// and from there to us. A process with a shadow stack is never attached to.
extern "C" void* shmtrace_dlsym_through(void* handle, const char* name, const void* ret);
asm(R"(
  .pushsection .text
  .type shmtrace_dlsym_through, @function
shmtrace_dlsym_through:
  lea 1f(%rip), %rax
  push %rax
  push %rdx
  jmp *dlsym@GOTPCREL(%rip)
1:
  ret
  .size shmtrace_dlsym_through, . - shmtrace_dlsym_through
  .popsection
)");
#endif

namespace shmtrace::lib {

Imports::Imports(const LoadedModule& module) : base_(module.base) {
  const ElfW(Dyn)* dynamic = nullptr;
  for (const ElfW(Phdr) & header : module.headers) {
    if (header.p_type == PT_DYNAMIC) dynamic = reinterpret_cast<const ElfW(Dyn)*>(base_ + header.p_vaddr);
  }
  const auto number = [&](int64_t tag) -> uintptr_t {
    for (const ElfW(Dyn)* entry = dynamic; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  };
  // The loader relocates only some of these addresses, and only if the section is writable.
  const auto pointer = [&](int64_t tag) {
    const uintptr_t value = number(tag);
    return reinterpret_cast<const char*>(value == 0 || module.part_at(value) != nullptr ? value
                                                                                        : base_ + value);
  };
  const auto table = [&](int64_t tag, int64_t size_tag) {
    return std::span(reinterpret_cast<const ElfW(Rela)*>(pointer(tag)),
                     pointer(tag) != nullptr ? number(size_tag) / sizeof(ElfW(Rela)) : 0);
  };
  names_ = pointer(DT_STRTAB);
  symbols_ = reinterpret_cast<const ElfW(Sym)*>(pointer(DT_SYMTAB));
  if (names_ == nullptr || symbols_ == nullptr) return;
  versions_ = reinterpret_cast<const ElfW(Half)*>(pointer(DT_VERSYM));
  needed_versions_ = pointer(DT_VERNEED);
  calls_ = table(DT_JMPREL, DT_PLTRELSZ);
  others_ = table(DT_RELA, DT_RELASZ);
  // The relative relocations come first. They are most of the table, and name no symbol.
  if (const size_t relative = number(DT_RELACOUNT); relative <= others_.size())
    others_ = others_.subspan(relative);
}

std::string_view Imports::version_of(const Import& import) const {
  constexpr ElfW(Half) kIndexBits = 0x7fff;
  for (const char* file = versions_ != nullptr ? needed_versions_ : nullptr; file != nullptr;) {
    const auto& needed = *reinterpret_cast<const ElfW(Verneed)*>(file);
    const char* next = file + needed.vn_aux;
    for (unsigned i = 0; i < needed.vn_cnt; ++i) {
      const auto& version = *reinterpret_cast<const ElfW(Vernaux)*>(next);
      if (((version.vna_other ^ versions_[import.symbol]) & kIndexBits) == 0)
        return names_ + version.vna_name;
      next += version.vna_next;
    }
    file = needed.vn_next != 0 ? file + needed.vn_next : nullptr;
  }
  return {};
}

bool Imports::has_stand_in_for(const char* name) const {
  bool found = false;
  for_each([&](const Import& import) {
    const ElfW(Sym)& symbol = symbols_[import.symbol];
    found |= symbol.st_shndx == SHN_UNDEF && symbol.st_value != 0 && strcmp(import.name, name) == 0;
  });
  return found;
}

void* look_up_from([[maybe_unused]] const LoadedModule& module, [[maybe_unused]] const char* name,
                   [[maybe_unused]] void* handle) {
#ifdef __x86_64__
  constexpr int kRetOpcode = 0xc3;
  for (const ElfW(Phdr) & header : module.headers) {
    const uintptr_t start = module.base + header.p_vaddr;
    if (header.p_type != PT_LOAD || !module.has_code_at(start)) continue;
    if (const void* ret = memchr(reinterpret_cast<const void*>(start), kRetOpcode, header.p_filesz))
      return shmtrace_dlsym_through(handle, name, ret);
  }
#endif
  return nullptr;
}

}  // namespace shmtrace::lib
