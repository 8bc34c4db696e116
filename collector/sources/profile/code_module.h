// An executable or shared object of a sampled process: where its code lies, and how to unwind from it.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "collector/sources/profile/unwind_rule.h"
#include "shm/catalogue.h"
#include "shm/system.h"
#include "shm/unwind/frame_rule.h"
#include "trace/symbols/loaded_module.h"

namespace shmtrace::collector {

class CodeModule;

/// A shm::FrameRule in which the frame is a register plus an offset, packed for a cache.
struct QuickStep {
  int32_t frame_offset = 0;
  int16_t return_offset = 0;                                ///< From the frame's address, as is the next.
  int16_t frame_pointer_offset = 0;                         ///< 0 if the frame pointer is unchanged.
  shm::FrameRule::Base base = shm::FrameRule::Base::kNone;  ///< kNone if the place needs its UnwindRule.
};

/// One instruction at which a thread was seen, or from which it made a call.
struct CodePlace {
  enum class Kind : uint8_t {
    kUndescribed,  ///< No table covers it, so it has no rule.
    kPlain,
    kThreadStart,
    kSignalReturn,  ///< Its "caller" was interrupted, and has made no call.
  };

  // These never change.
  CodeModule* module = nullptr;  ///< Null for generated code, and for a file that cannot be read.
  uint64_t address = 0;          ///< In the module's file.
  uint64_t function = 0;         ///< Where the code that its table describes begins; else `address`.
  QuickStep step{};
  Kind kind = Kind::kUndescribed;

  // Only the thread that writes the trace uses these: its frames in one chunk, as a call and as the
  // innermost.
  mutable uint64_t chunk = 0;
  mutable std::array<const std::vector<uint32_t>*, 2> frames{};
};

/// Only the sampling thread calls place_at() and rule_at(). The rest is constant once it has been read.
class CodeModule : public std::enable_shared_from_this<CodeModule> {
 public:
  /// These return null unless they find a module for this kind of processor. `path` is only its name.
  static std::shared_ptr<CodeModule> from_file(std::string path, shm::Fd file, int32_t tid);
  /// For a file that has been deleted. `start` is where its first byte is mapped.
  static std::shared_ptr<CodeModule> from_memory(std::string path, int32_t tid, uint64_t start);

  /// The address in the file of the code at `offset` in it; nothing if there is no code there.
  std::optional<uint64_t> address_of_code(uint64_t offset) const;
  const CodePlace& place_at(uint64_t address);
  /// Null if there is none that can be followed.
  const UnwindRule* rule_at(uint64_t address);

  const std::string& path() const { return path_; }
  /// A path that opens the very file, wherever it was; empty if the module was read from memory.
  std::string open_path() const;
  /// Its build, and a process that had it.
  const trace::LoadedModule& loaded() const { return loaded_; }
  /// The start of the PLT that holds `address`, if one does.
  std::optional<uint64_t> stubs_at(uint64_t address) const;

 private:
  class Bytes;

  bool read_headers(const shm::Fd& source, uint64_t start);
  void read_build_id(const Bytes& bytes);
  void read_tables(const Bytes& bytes);
  void read_sections();
  bool find_entry(uint64_t address, shm::FrameEntry& entry) const;

  std::string path_;
  shm::Fd file_;
  trace::LoadedModule loaded_;
  uint64_t entry_point_ = 0;
  std::vector<Elf64_Phdr> parts_;
  std::vector<std::pair<uint64_t, uint64_t>> stubs_;  // The address and size of each PLT.

  std::string table_bytes_;
  shm::FrameTables tables_{0, 0, 0};
  uint64_t index_ = 0;  // The place of .eh_frame_hdr in `table_bytes_`, or 0.
  // Without that index: where each function starts, and the place of its entry.
  std::vector<std::pair<uint64_t, uint64_t>> entries_;
  std::unordered_map<uint64_t, CodePlace> places_;
  std::unordered_map<uint64_t, std::optional<UnwindRule>> rules_;
};

}  // namespace shmtrace::collector
