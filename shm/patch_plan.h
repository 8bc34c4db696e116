// The plan for patching one module on x86-64, which a tool makes and libshmtrace-patch.so applies.
//
//   | ModulePlan | PatchSite ... | fixups ... | pads | ProbePlan ... |     Each part starts at a multiple
//   of 8.
//
// A site is a place in the module that gets a jump to a pad. The pad enters the library, then runs the
// instructions that the jump displaced, and jumps back. The library copies the pads to within 2 GiB of the
// module. A fixup is the 32-bit offset, in the pads, of a displacement that leads into the module. The tool
// writes each as if the pads lay at the module's base. With kAbsoluteFixup, it is the offset of a 64-bit
// address in the module's file. The pads end with an unwind table for themselves.
//
// A wide jump replaces five bytes, which is safe only in code that no thread can be running. A one-byte jump
// writes just its opcode. The four bytes after it stay as they are, and so decide where it lands. The library
// maps a page there, with a second jump to the pad.
#pragma once

#include <cstdint>
#include <span>

#include "shm/catalogue.h"
#include "shm/field.h"
#include "shm/system.h"

namespace shmtrace::shm {

inline constexpr char kPatchLibrary[] = "libshmtrace-patch.so";
/// Holds the id, in decimal, of the session whose tool sends plans to a command.
inline constexpr char kPatchVariable[] = "SHMTRACE_PATCH_SESSION";
/// "1" if the library is to keep the hooks of -finstrument-functions from recording.
inline constexpr char kMuteHooksVariable[] = "SHMTRACE_PATCH_MUTES_HOOKS";
/// The library's `int (uint64_t session)`, for a tool to call in a running process after it has answered. It
/// applies the plans, returns 0 or an error number, and from then on asks that session about new modules.
inline constexpr char kPatchAttachFunction[] = "shmtrace_patch_attach";

inline constexpr uint8_t kJumpOpcode = 0xe9;
inline constexpr uint32_t kJumpSize = 5;
inline constexpr uint32_t kAbsoluteFixup = 1U << 31;

enum class PatchOutcome : uint8_t {
  kPending = 0,
  kDone,
  kBytesDiffer,  ///< The code is not what the file has: a debugger or another tracer has changed it.
  kNoLanding,    ///< A one-byte jump would land on memory that is in use, or that must stay free.
  kNoMemory,     ///< There is no room for the pads near the module.
  kNotWritable,  ///< The kernel does not let the process make or change code.
  kShadowStack,  ///< The processor would not allow a return through a stub.
};

struct PatchSite {
  uint64_t address;    ///< In the module's file, as are all addresses in a plan.
  uint64_t semaphore;  ///< A USDT probe's 16-bit counter, to be raised by one; or 0.
  uint32_t pad;        ///< An offset in the pads.
  uint8_t is_wide;
  uint8_t catches_exit;  ///< It is a function's entry, and not a USDT site.
  PatchOutcome outcome;  ///< Process.
  uint8_t size;          ///< Of `bytes`: at least kJumpSize.
  uint8_t bytes[24];     ///< What the file has there, as far as the pad depends on it.
};
static_assert(sizeof(PatchSite) == 48);

/// Where a probe finds a value.
struct Operand {
  enum Place : uint8_t {
    kNowhere = 0,
    kConstant,  ///< `value`.
    kRegister,  ///< `base`, shifted right by `value` bits, which is 8 for a register such as %ah.
    kVector,    ///< The low half of the xmm register `base`.
    kMemory,    ///< At `base` + `index` * `scale` + `value`.
    kModule,    ///< The same, plus the module's base: `value` is an address in its file.
  };
  /// Registers have the processor's numbers: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, and r8 to r15.
  static constexpr uint8_t kNoRegister = 0xff;
  static constexpr uint8_t kStackPointer = 4;

  int64_t value = 0;
  Place place = kNowhere;
  uint8_t base = kNoRegister;
  uint8_t index = kNoRegister;
  uint8_t scale = 1;
  uint8_t size = 8;  ///< In bytes. The value is extended from there to 64 bits.
  uint8_t is_signed = 0;
  uint8_t unused[2] = {};
};
static_assert(sizeof(Operand) == 16);

/// The pads begin with the addresses of the library's entry points, which it fills in.
enum class PadEntry : uint8_t {
  kCall,  ///< Jumped to with %rax pushed, and set to the code that goes on with the function. The 32-bit word
          ///< before that code is the distance from there to the function.
  kProbe,   ///< The same, but the 64-bit word before that code is the probe's `place`.
  kUsdt,    ///< Called below the red zone with %rax pushed, and set to the address of the probe's `place`.
  kCatch,   ///< As kCall, at __cxa_begin_catch. It records nothing, but ends the calls that the exception
            ///< left.
  kLoader,  ///< As kCall, at dlopen and its kin. It gives them the real return address in place of a stub's.
};
inline constexpr uint32_t kPadEntries = 5;
inline constexpr uint32_t kRedZone = 128;

/// A marker that a pad records. A function's probe is a kBegin, and its return makes the end.
struct ProbePlan {
  uint32_t place;  ///< The offset in the pads of a word for the library's own use.
  MarkerKind kind;
  uint8_t field_count;
  FieldType result_type;  ///< 0 if the end has no field.
  uint8_t is_function;
  FieldType types[kMaxSiteFields];
  Operand operands[kMaxSiteFields];  ///< For a string, its address.
  Operand result;
  char name[kMaxMarkerName + 8];
  char labels[kMaxSiteFields * (kMaxFieldName + 2)];  ///< For each field: '=', its name and a NUL.
};
static_assert(sizeof(ProbePlan) % 8 == 0);

struct ModulePlan {
  uint64_t base;   ///< What the loader added to the addresses in the module's file.
  uint64_t begin;  ///< The lowest of those addresses.
  uint64_t end;    ///< The highest.
  uint32_t site_count;
  uint32_t fixup_count;
  uint32_t pads_size;
  uint32_t probe_count;
  /// The module is running. The library then changes neither code nor semaphores: it makes the pads and the
  /// landings, and libshmtrace-attach.so writes the opcodes.
  uint8_t is_live;
  /// The process has an unwinder that cannot pass a return stub, so no more exits may be caught.
  uint8_t bans_stubs;
  /// The module has just been loaded, so the pads of any that had its addresses can be freed.
  uint8_t is_new;
  /// The process has a runtime that looks up return addresses, so a caller with no unwind table may be its.
  uint8_t doubts_callers;
  uint32_t unwind_index;  ///< The offset in the pads of their .eh_frame_hdr.

  uint64_t fixups_offset() const { return sizeof *this + uint64_t{site_count} * sizeof(PatchSite); }
  uint64_t pads_offset() const { return round_up(fixups_offset() + uint64_t{fixup_count} * 4, 8); }
  uint64_t probes_offset() const { return round_up(pads_offset() + pads_size, 8); }
  uint64_t size() const { return round_up(probes_offset() + uint64_t{probe_count} * sizeof(ProbePlan), 8); }

  char* at(uint64_t offset) { return reinterpret_cast<char*>(this) + offset; }
  /// In rising order of address.
  std::span<PatchSite> sites() { return {reinterpret_cast<PatchSite*>(at(sizeof *this)), site_count}; }
  std::span<uint32_t> fixups() { return {reinterpret_cast<uint32_t*>(at(fixups_offset())), fixup_count}; }
  std::span<ProbePlan> probes() { return {reinterpret_cast<ProbePlan*>(at(probes_offset())), probe_count}; }
};
static_assert(sizeof(ModulePlan) == 48);

}  // namespace shmtrace::shm
