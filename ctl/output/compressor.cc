// gzip through zlib, and Zstandard through libzstd, each at its fastest ordinary level.
#include "ctl/output/compressor.h"

#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <new>
#include <stdexcept>

namespace shmtrace::ctl {
namespace {

constexpr size_t kOutputStep = size_t{64} * 1024;

class Gzip final : public Compressor {
 public:
  Gzip() {
    constexpr int kWithGzipHeader = 16;
    constexpr int kUsualMemory = 8;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, kUsualMemory,
                     Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() override { deflateEnd(&stream_); }

  void compress(std::string_view bytes, bool is_last, std::string& out) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = uInt(bytes.size());
    do {
      out.resize(out.size() + kOutputStep);
      stream_.next_out = reinterpret_cast<Bytef*>(out.data() + out.size() - kOutputStep);
      stream_.avail_out = kOutputStep;
      if (deflate(&stream_, is_last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR)
        throw std::runtime_error("cannot compress: zlib refused its input");
      out.resize(out.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
  }

 private:
  z_stream stream_{};
};

class Zstandard final : public Compressor {
 public:
  Zstandard() {
    if (context_ == nullptr) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  void compress(std::string_view bytes, bool is_last, std::string& out) override {
    ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
    size_t unwritten = 0;
    do {
      out.resize(out.size() + kOutputStep);
      ZSTD_outBuffer output{out.data(), out.size(), out.size() - kOutputStep};
      unwritten =
          ZSTD_compressStream2(context_.get(), &output, &input, is_last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(unwritten) != 0)
        throw std::runtime_error(fmt::format("cannot compress: {}", ZSTD_getErrorName(unwritten)));
      out.resize(output.pos);
    } while (is_last ? unwritten != 0 : input.pos != input.size);
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

}  // namespace

std::unique_ptr<Compressor> make_gzip() { return std::make_unique<Gzip>(); }

std::unique_ptr<Compressor> compressor_for(std::string_view path) {
  if (path.ends_with(".zst")) return std::make_unique<Zstandard>();
  return path.ends_with(".gz") ? make_gzip() : nullptr;
}

std::string_view without_compression(std::string_view path) {
  return path.ends_with(".zst") || path.ends_with(".gz") ? path.substr(0, path.rfind('.')) : path;
}

}  // namespace shmtrace::ctl
