// Where an export goes. It is written under another name and gets its own only when it is whole.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "ctl/output/compressor.h"

namespace shmtrace::ctl {

/// One file. Append to text(), and call spill() between records.
class OutputFile {
 public:
  /// Owns the descriptor. `name` is for messages.
  OutputFile(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Call it before anything is written.
  void compress_with(std::unique_ptr<Compressor> compressor) { compressor_ = std::move(compressor); }
  bool is_compressed() const { return compressor_ != nullptr; }

  std::string& text() { return text_; }
  void spill() {
    if (text_.size() >= kBufferBytes) flush();
  }
  void flush() { write_out(false); }
  /// Returns the file's size.
  uint64_t close();

 private:
  static constexpr size_t kBufferBytes = size_t{256} * 1024;

  void write_out(bool is_last);

  int descriptor_;
  std::string name_;
  std::string text_;
  std::unique_ptr<Compressor> compressor_;
  std::string compressed_;
  uint64_t size_ = 0;
};

/// Without commit(), what was written is removed: by the destructor, or by a signal that ends the command.
/// There can be one at a time.
class Destination {
 public:
  /// The path "-" is standard output. `force` allows replacing what is there.
  Destination(std::string path, bool force) : path_(std::move(path)), force_(force) {}
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination();

  bool is_standard() const { return path_ == "-" || path_ == "/dev/stdout"; }
  const std::string& path() const { return path_; }

  /// Makes the export one file. It is compressed if the path ends in `.gz` or `.zst`.
  OutputFile& as_file();
  /// The same, but throws if it would go to a terminal. `what` is like "a Perfetto trace".
  OutputFile& as_binary_file(const std::string& what);
  /// Closes the current file, and goes on in one with a number in its name. A pipe or a device stays the
  /// same.
  OutputFile& next_file();
  /// The name of such a file. They count from 1, which is `path()`.
  std::string numbered_path(size_t number) const;
  size_t file_count() const { return file_count_; }
  /// Without `force`, throws if an earlier export left a file with a higher number. Call it before commit().
  void refuse_further_files() const;
  /// With `force`, removes the files with higher numbers that an earlier export left. Call it after commit().
  void remove_further_files() const;

  /// Makes the export a directory. Even `force` replaces only one that `is_export` accepts, and only if it
  /// holds nothing but the names that are added here.
  void as_directory(const std::function<bool(const std::string& path)>& is_export);
  void add_folder(const std::string& name);
  OutputFile& add_file(const std::string& name);

  /// Returns the size in bytes.
  uint64_t commit();

 private:
  void choose_names();
  OutputFile& add_output(int descriptor, const std::string& name);
  void remove_earlier_export() const;
  void commit_numbered_files() const;
  [[noreturn]] static void refuse_to_replace(const std::string& path);

  std::string path_;
  bool force_;
  std::string target_;   ///< `path_`, with links followed.
  std::string staging_;  ///< Empty for a pipe or a device.
  bool is_directory_ = false;
  std::deque<std::string> members_;
  std::deque<OutputFile> files_;
  size_t file_count_ = 1;
  uint64_t closed_size_ = 0;
};

}  // namespace shmtrace::ctl
