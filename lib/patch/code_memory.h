// Maps the memory that patches need, and writes into code.
#pragma once

#include <cstdint>

namespace shmtrace::lib {

inline constexpr uint64_t kCodePage = 4096;

/// Writable memory from which a 32-bit displacement reaches all from `begin` to `end`. Null if there is none.
char* map_near(uint64_t begin, uint64_t end, uint64_t size);

/// Makes whole pages executable and, if asked, writable. They stay executable throughout.
bool protect_code(uint64_t begin, uint64_t end, bool writable);

/// Writes a five-byte jump.
void write_jump(uint64_t address, uint64_t target);

/// Puts a jump to `pad` where a one-byte jump at `site` will land. False if that place cannot be had.
bool add_landing(uint64_t site, uint64_t landing, uint64_t pad);

/// Frees the landings of sites that are gone: those from `begin` to `end`.
void forget_landings(uint64_t begin, uint64_t end);

}  // namespace shmtrace::lib
