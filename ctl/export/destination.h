// Where an export goes. It is written under another name and gets its own only when it is whole.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>

namespace shmtrace::ctl {

/// One file. Append to text(), and call spill() between records.
class OutputFile {
 public:
  /// Owns the descriptor. `name` is for messages.
  OutputFile(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  std::string& text() { return text_; }
  void spill() {
    if (text_.size() >= kBufferBytes) flush();
  }
  void flush();
  /// Returns the file's size.
  uint64_t close();

 private:
  static constexpr size_t kBufferBytes = size_t{256} * 1024;

  int descriptor_;
  std::string name_;
  std::string text_;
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

  /// Makes the export one file.
  OutputFile& as_file();

  /// Makes the export a directory. Even `force` replaces only one that `is_export` accepts, and only if it
  /// holds nothing but the names that are added here.
  void as_directory(const std::function<bool(const std::string& path)>& is_export);
  void add_folder(const std::string& name);
  OutputFile& add_file(const std::string& name);

  /// Returns the size in bytes.
  uint64_t commit();

 private:
  void choose_names();
  void remove_earlier_export() const;
  [[noreturn]] void refuse_to_replace() const;

  std::string path_;
  bool force_;
  std::string target_;   ///< `path_`, with links followed.
  std::string staging_;  ///< Empty for a pipe or a device.
  bool is_directory_ = false;
  std::deque<std::string> members_;
  std::deque<OutputFile> files_;
};

}  // namespace shmtrace::ctl
