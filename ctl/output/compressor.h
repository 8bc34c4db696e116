// Compresses an output file as it is written.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace shmtrace::ctl {

class Compressor {
 public:
  virtual ~Compressor() = default;
  /// Appends to `out` what is ready. `is_last` ends the stream.
  virtual void compress(std::string_view bytes, bool is_last, std::string& out) = 0;
};

std::unique_ptr<Compressor> make_gzip();
/// By the path's ending, `.gz` or `.zst`; null for any other.
std::unique_ptr<Compressor> compressor_for(std::string_view path);
/// The path without such an ending.
std::string_view without_compression(std::string_view path);

}  // namespace shmtrace::ctl
