// Reads a probe's values without trusting any pointer, and records them.
#if defined(__x86_64__)

#include "lib/patch/probes.h"

#include <sys/mman.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>

#include "lib/core/patch_support.h"
#include "lib/patch/slow_path.h"
#include "shm/bytes.h"

namespace shmtrace::lib {
namespace {

using shm::Operand;

constexpr uint64_t kPage = 4096;
constexpr char kBadPointer[] = "(bad pointer)";

// Has the kernel copy bytes from at most two pages. False if they cannot be read.
bool read_safely(char* out, uint64_t address, size_t size) {
  const iovec to{out, size};
  const iovec from{reinterpret_cast<void*>(address), size};
  const long copied = shm::sys(SYS_process_vm_readv, shm::sys(SYS_gettid), &to, 1, &from, 1, 0);
  if (copied >= 0 || copied == -EFAULT) return copied == static_cast<long>(size);
  // A sandbox may forbid that call. This invalid one reads a word before it fails for another reason.
  for (const uint64_t word : {address & ~uint64_t{7}, (address + size - 1) & ~uint64_t{7}}) {
    if (word == 0 || shm::sys(SYS_rt_sigprocmask, -1, word, nullptr, 8) != -EINVAL) return false;
  }
  for (size_t at = 0; at < size; ++at) out[at] = reinterpret_cast<const volatile char*>(address)[at];
  return true;
}

size_t rest_of_page(uint64_t address) { return kPage - address % kPage; }

uint64_t vector_register(uint8_t number) {
  uint64_t bits = 0;
  // A table of equal entries: a move of five bytes, and a jump of five.
  asm volatile(R"(
    lea 1f(%%rip), %0
    add %1, %0
    notrack jmp *%0
  1:
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movq %%xmm\n, %0
    .byte 0xe9
    .long 2f - . - 4
    .endr
  2:)"
               : "=&r"(bits)
               : "r"(uint64_t{number % 16U} * 10));
  return bits;
}

// The compiler describes a USDT argument such as `p->size` by its address, which the program itself may never
// read. So only what is surely mapped is read directly.
bool read_memory(const Operand& operand, uint64_t address, uint64_t stack, uint64_t& bits) {
  const bool is_indexed = operand.index != Operand::kNoRegister;
  const bool is_static = operand.place == Operand::kModule && operand.base == Operand::kNoRegister;
  if ((!is_indexed && (is_static || operand.base == Operand::kStackPointer)) ||
      ((address ^ stack) < kPage && rest_of_page(address) >= operand.size)) {
    const auto* at = reinterpret_cast<const char*>(address);
    bits = operand.size == 8   ? shm::get<uint64_t>(at)
           : operand.size == 4 ? shm::get<uint32_t>(at)
           : operand.size == 2 ? shm::get<uint16_t>(at)
                               : shm::get<uint8_t>(at);
    return true;
  }
  return read_safely(reinterpret_cast<char*>(&bits), address, operand.size);
}

// False if the value is in memory that cannot be read.
bool read_operand(const Operand& operand, const Registers& registers, uint64_t module_base, uint64_t& value) {
  const auto general = [&](uint8_t number) { return number < 16 ? registers.general[number] : 0; };
  uint64_t bits = 0;
  if (operand.place == Operand::kRegister) {
    bits = general(operand.base) >> operand.value;
  } else if (operand.place == Operand::kConstant) {
    bits = operand.value;
  } else if (operand.place == Operand::kVector) {
    bits = vector_register(operand.base);
  } else {
    const uint64_t address = (operand.place == Operand::kModule ? module_base : 0) + general(operand.base) +
                             general(operand.index) * operand.scale + operand.value;
    if (!read_memory(operand, address, general(Operand::kStackPointer), bits)) return false;
  }
  const unsigned unused = (64 - 8 * operand.size) % 64;
  value = operand.is_signed != 0 ? uint64_t(int64_t(bits << unused) >> unused) : bits << unused >> unused;
  return true;
}

// Holds copies of an event's strings: short ones on the stack, and long ones in memory of their own.
class StringCopies {
 public:
  StringCopies() {}  // NOLINT(modernize-use-equals-default): `near_` is left alone.
  ~StringCopies() {
    if (far_ != nullptr) shm::sys(SYS_munmap, far_, kFarSize);
  }
  StringCopies(const StringCopies&) = delete;
  StringCopies& operator=(const StringCopies&) = delete;

  shmtrace_value copy(uint64_t address, size_t field) {
    if (address == 0) return {0, 0};
    char* out = near_ + used_;
    size_t size = 0;
    if (!read_text(out, sizeof near_ - used_, address, size))
      return text(kBadPointer, sizeof kBadPointer - 1);
    if (size < sizeof near_ - used_) {
      used_ += size;
      return text(out, size);
    }
    if (far_ == nullptr)
      far_ = shm::map_memory(nullptr, kFarSize, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    if (far_ == nullptr) {
      used_ += size;
      return text(out, size);
    }
    out = far_ + field * kLongest;
    return read_text(out, kLongest, address, size) ? text(out, size)
                                                   : text(kBadPointer, sizeof kBadPointer - 1);
  }

 private:
  // More than a field holds, so that a longer string is marked as cut.
  static constexpr size_t kLongest = shm::kMaxFieldBytes + kPage;
  static constexpr size_t kFarSize = shm::kMaxSiteFields * kLongest;

  static shmtrace_value text(const char* data, size_t size) {
    return {reinterpret_cast<uint64_t>(data), size};
  }

  // Reads up to a NUL, the end of readable memory or `room` bytes. False if even the first cannot be read.
  static bool read_text(char* out, size_t room, uint64_t address, size_t& size) {
    for (size = 0; size < room;) {
      const size_t piece = std::min(room - size, rest_of_page(address + size));
      if (!read_safely(out + size, address + size, piece)) return size != 0;
      const size_t found = strnlen(out + size, piece);
      size += found;
      if (found < piece) break;
    }
    return true;
  }

  char near_[768];
  size_t used_ = 0;
  char* far_ = nullptr;
};

void emit(const shmtrace_site& site, const shmtrace_value* values) {
  auto* own = const_cast<shmtrace_site*>(&site);
  if (site.kind == SHMTRACE_I_KIND_BEGIN) return static_cast<void>(shmtrace_begin(own, values));
  site.kind == SHMTRACE_I_KIND_END ? shmtrace_end(own, values) : shmtrace_emit(own, values);
}

void emit_with_strings(const shmtrace_site& site, shmtrace_value* values) {
  StringCopies copies;
  for (size_t field = 0; field < site.field_count; ++field) {
    if (site.types[field] == SHMTRACE_I_TYPE_STRING) values[field] = copies.copy(values[field].bits, field);
  }
  emit(site, values);
}

void list_site(shmtrace_site& site, shm::MarkerKind kind, const char* name, const char* labels,
               std::span<const shm::FieldType> types) {
  const auto offset_of = [&](const char* text) {
    return static_cast<int32_t>(text - reinterpret_cast<char*>(&site));
  };
  site.flag = offsetof(shmtrace_site, unregistered);
  site.unregistered = 1;
  site.kind = uint8_t(kind);
  site.name = offset_of(name);
  site.labels = offset_of(labels);
  for (const shm::FieldType type : types) site.types[site.field_count++] = uint8_t(type);
  shmtrace_register_site(&site);
}

}  // namespace

void Probe::set_up(const shm::ProbePlan& from, uint64_t base) {
  constexpr char kEndLabels[] = "=ret\0=unwound";
  constexpr shm::FieldType kBool = shm::FieldType::kBool;
  plan = from;
  module_base = base;
  list_site(site, plan.kind, plan.name, plan.labels, {plan.types, plan.field_count});
  if (plan.is_function == 0) return;
  memcpy(end_labels, kEndLabels, sizeof kEndLabels);
  list_site(returned, shm::MarkerKind::kEnd, plan.name, end_labels,
            {&plan.result_type, plan.result_type != shm::FieldType{} ? 1U : 0U});
  list_site(unwound, shm::MarkerKind::kEnd, plan.name, end_labels + sizeof "=ret", {&kBool, 1});
}

void record_probe(const Probe& probe, const shmtrace_site& site, const Operand* operands,
                  const Registers& registers) {
  shmtrace_value values[shm::kMaxSiteFields];
  bool has_strings = false;
  for (size_t field = 0; field < site.field_count; ++field) {
    if (!read_operand(operands[field], registers, probe.module_base, values[field].bits)) [[unlikely]] {
      values[field].bits = 0;
      shmtrace_patched_miss();
    }
    has_strings |= site.types[field] == SHMTRACE_I_TYPE_STRING;
  }
  if (has_strings) return slowly([&] { emit_with_strings(site, values); });
  if (!shmtrace_patched_try_record(&site, values)) [[unlikely]]
    slowly([&] { emit(site, values); });
}

}  // namespace shmtrace::lib

#endif
