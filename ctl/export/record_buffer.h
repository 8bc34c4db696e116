// Gathers an export's records through a plain pointer. Most are a few dozen bytes in a dozen pieces, and
// std::string's calls would take longer than all the rest.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "ctl/output/destination.h"
#include "trace/ctf/byte_buffer.h"

namespace shmtrace::ctl {

/// Returns the end. std::ranges::copy would go byte by byte.
inline char* put_text(char* out, std::string_view text) { return std::copy(text.begin(), text.end(), out); }

class RecordBuffer {
 public:
  explicit RecordBuffer(OutputFile& file) : file_(file) { grow(kBatchBytes); }

  /// The end of the contents, with room for `size` more bytes. Write there, and then call end_at().
  char* room(size_t size) {
    if (size > size_t(limit_ - end_)) [[unlikely]]
      grow(size);
    return end_;
  }
  void end_at(char* end) { end_ = end; }
  void append(std::string_view bytes) { end_ = put_text(room(bytes.size()), bytes); }

  /// Unlike a pointer, an offset outlasts a call of room().
  size_t size() const { return size_t(end_ - bytes_.data()); }
  char* at(size_t offset) { return bytes_.data() + offset; }

  /// Call it between records.
  void spill() {
    if (size() >= kBatchBytes) flush();
  }
  void flush() {
    file_.text().append(bytes_.data(), size());
    end_ = bytes_.data();
    file_.spill();
  }

 private:
  static constexpr size_t kBatchBytes = size_t{16} * 1024;

  [[gnu::noinline]] void grow(size_t more) {
    const size_t kept = size();
    bytes_.reserve(kept + more, kept);
    end_ = at(kept);
    limit_ = at(bytes_.capacity());
  }

  OutputFile& file_;
  trace::ByteBuffer bytes_;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace shmtrace::ctl
