// Appends to the segment's catalogue. Callers hold the catalogue lock, or are still creating the segment.
// Each function returns an entry's offset, or 0 if there is no room.
#pragma once

#include "shm/catalogue.h"

namespace shmtrace::lib {

/// A NUL follows the text.
uint32_t add_text(std::string_view text);
/// Gives the entry of an equal marker if there is one, so reloading a plugin adds nothing.
uint32_t add_marker(const shm::MarkerShape& shape, std::string_view text);
/// Gives the entry of an equal file if there is one.
uint32_t add_module_file(const shm::ModuleFile& file, std::string_view path);
uint32_t add_module_load();

/// Backs room for about that many markers in one go, which is quicker than page by page.
void expect_markers(size_t count);

/// The end of the last entry. It is kept in private memory, so a fork child has its value at the fork.
uint32_t catalogue_end();

/// Readies the copy of its parent's catalogue that a fork child has.
void inherit_catalogue();

}  // namespace shmtrace::lib
