// strnlen and memcpy for the event path. Most fields are short, and a call into libc would cost more than
// they do.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace shmtrace::lib {

/// Like libc's, it reads whole aligned blocks, which cross into no other page.
[[gnu::always_inline]] inline size_t text_size(const char* text, size_t limit) {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  constexpr size_t kInlined = 64;
  using Block [[gnu::vector_size(16), gnu::may_alias]] = char;
  const auto nuls_at = [](const char* block) {
    return static_cast<unsigned>(
        __builtin_ia32_pmovmskb128(static_cast<Block>(*reinterpret_cast<const Block*>(block) == 0)));
  };
  const size_t skew = reinterpret_cast<uintptr_t>(text) % sizeof(Block);
  if (limit < kInlined + sizeof(Block)) return strnlen(text, limit);
  if (const unsigned nuls = nuls_at(text - skew) >> skew) return std::countr_zero(nuls);
  size_t size = sizeof(Block) - skew;
  for (; size < kInlined; size += sizeof(Block)) {
    if (const unsigned nuls = nuls_at(text + size)) return size + std::countr_zero(nuls);
  }
  return size + strnlen(text + size, limit - size);
#else
  return strnlen(text, limit);
#endif
}

/// Copies the first and the last kSize bytes.
template <size_t kSize>
[[gnu::always_inline]] inline void copy_ends(char* out, const char* in, size_t size) {
  memcpy(out, in, kSize);
  memcpy(out + size - kSize, in + size - kSize, kSize);
}

/// Returns the end of the copy.
[[gnu::always_inline]] inline char* copy_bytes(char* out, const char* in, size_t size) {
  if (size - 16 <= 16) {
    copy_ends<16>(out, in, size);
  } else if (size - 8 < 8) {
    copy_ends<8>(out, in, size);
  } else if (size - 4 < 4) {
    copy_ends<4>(out, in, size);
  } else if (size - 32 <= 32) {
    copy_ends<32>(out, in, size);
  } else {
    memcpy(out, in, size);
  }
  return out + size;
}

}  // namespace shmtrace::lib
