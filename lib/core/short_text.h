// strnlen and memcpy for the event path. Most fields are short, and a call into libc would cost more than
// they do.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace shmtrace::lib {

inline constexpr size_t kShortText = 64;

/// The length of a C string; or more than kShortText, if it is long or `limit` may end it. Like libc's, it
/// reads whole aligned blocks, which cross into no other page.
[[gnu::always_inline]] inline size_t short_text_size(const char* text, size_t limit) {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  using Block [[gnu::vector_size(16), gnu::may_alias]] = char;
  const auto nuls_at = [](const char* block) {
    return static_cast<unsigned>(
        __builtin_ia32_pmovmskb128(static_cast<Block>(*reinterpret_cast<const Block*>(block) == 0)));
  };
  if (limit < kShortText + sizeof(Block)) return SIZE_MAX;
  const size_t skew = reinterpret_cast<uintptr_t>(text) % sizeof(Block);
  const char* first = text - skew;
  asm("" : "+r"(first));  // Or gcc works out each block's address from `text`.
  if (const unsigned nuls = nuls_at(first) >> skew) return static_cast<unsigned>(__builtin_ctz(nuls));
#pragma GCC unroll 4
  for (size_t block = sizeof(Block); block <= kShortText; block += sizeof(Block)) {
    if (const unsigned nuls = nuls_at(first + block))
      return block - skew + static_cast<unsigned>(__builtin_ctz(nuls));
  }
  return SIZE_MAX;
#else
  return strnlen(text, std::min(limit, kShortText + 1));
#endif
}

/// Copies the first and the last kSize bytes.
template <size_t kSize>
[[gnu::always_inline]] inline void copy_ends(char* out, const char* in, size_t size) {
  memcpy(out, in, kSize);
  memcpy(out + size - kSize, in + size - kSize, kSize);
}

/// For up to kShortText bytes. Returns the end of the copy.
[[gnu::always_inline]] inline char* copy_short(char* out, const char* in, size_t size) {
  if (size >= 16) {
    size <= 32 ? copy_ends<16>(out, in, size) : copy_ends<32>(out, in, size);
  } else if (size >= 4) {
    size >= 8 ? copy_ends<8>(out, in, size) : copy_ends<4>(out, in, size);
  } else if (size != 0) {
    copy_ends<1>(out, in, size);
    out[size / 2] = in[size / 2];
  }
  return out + size;
}

}  // namespace shmtrace::lib
