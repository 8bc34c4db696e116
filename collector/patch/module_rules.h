// Knows the modules that must not be patched at all.
#pragma once

#include <span>
#include <string_view>

#include "collector/patch/refusal.h"
#include "trace/symbols/symbol_table.h"

namespace shmtrace::collector {

/// Why none of the module's functions may be patched, or kNone.
Refusal refusal_of_module(std::string_view path, const trace::ElfFile& file,
                          std::span<const trace::Symbol> symbols);

/// Whether a function that libc exports may be patched when the user names it.
bool is_public_libc_name(std::string_view name);

/// What one module means for the patches in all the others of its process.
struct StackHazards {
  bool has_bad_unwinder = false;  ///< It cannot get past a return stub.
  bool walks_stacks = false;      ///< Its runtime looks up return addresses.

  bool operator==(const StackHazards&) const = default;
};
StackHazards hazards_of_module(std::string_view path, const trace::ElfFile* file);

}  // namespace shmtrace::collector
