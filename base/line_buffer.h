// Gathers lines, and writes them to a file in large pieces.
#pragma once

#include <cerrno>
#include <cstdio>
#include <string>
#include <system_error>

namespace shmtrace::base {

/// spill() and flush() throw if the file cannot be written. The destructor writes what is left, but cannot
/// say that it failed.
class LineBuffer {
 public:
  explicit LineBuffer(FILE* file) : file_(file) {}
  LineBuffer(const LineBuffer&) = delete;
  LineBuffer& operator=(const LineBuffer&) = delete;
  ~LineBuffer() { write_out(); }

  std::string& text() { return text_; }
  /// Flushes if the buffer is full.
  void spill() {
    if (text_.size() >= kBufferBytes) flush();
  }
  void flush() {
    if (!write_out()) throw std::system_error(errno, std::generic_category(), "cannot write the events");
  }

 private:
  static constexpr size_t kBufferBytes = size_t{64} * 1024;

  bool write_out() {
    if (text_.empty()) return true;
    const bool written =
        std::fwrite(text_.data(), 1, text_.size(), file_) == text_.size() && std::fflush(file_) == 0;
    text_.clear();
    return written;
  }

  FILE* file_;
  std::string text_;
};

}  // namespace shmtrace::base
