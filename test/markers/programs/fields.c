/* Every macro and every type of field that C and C++ share. It is compiled as both. */
#include <errno.h>
#include <shmtrace/shmtrace.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
#define CAST(type, value) static_cast<type>(value)
#define ADDRESS(type, value) reinterpret_cast<type>(value)
#define NO_TEXT static_cast<const char*>(nullptr)
#else
#define CAST(type, value) (type)(value)
#define ADDRESS(type, value) (type)(value)
#define NO_TEXT (const char*)NULL
#endif

enum Colour { kRed = -1, kGreen = 7 };

struct Bits {
  unsigned low : 3;
  signed int sign : 1;
  volatile unsigned shared : 9;
  bool set : 1;
};

struct __attribute__((packed)) Packed {
  char tag[3];
  int64_t wide;
  double real;
};

struct Packet {
  int len;
  char full[4];
  char after[8];
};

struct Opaque;

static void numbers(void) {
  const int8_t i8 = INT8_MIN;
  const int16_t i16 = INT16_MIN;
  const int32_t i32 = INT32_MIN;
  const int64_t i64 = INT64_MIN;
  const uint8_t u8 = UINT8_MAX;
  const uint16_t u16 = UINT16_MAX;
  const uint32_t u32 = UINT32_MAX;
  const uint64_t u64 = UINT64_MAX;
  const float f32 = 1.5F;
  const double f64 = -2.25;
  const long double wide = 0.125L;
  const bool yes = true;
  const char letter = 'A';
  const enum Colour colour = kRed;
  volatile int shared = 9;
  SHMTRACE_EVENT("number:none");
  /* Fields that fill two words, four words and more, with some astride two words. */
  SHMTRACE_EVENT("number:16_bytes", i8, i64, i16, f32, u8);
  SHMTRACE_EVENT("number:17_bytes", i8, i64, f64);
  SHMTRACE_EVENT("number:32_bytes", i8, u64, i32, f64, i16, i64, yes);
  SHMTRACE_EVENT("number:33_bytes", i8, u64, i64, f64, wide);
  SHMTRACE_EVENT("number:16_fields", i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, wide, yes, letter,
                 colour, shared, SHMTRACE_FIELD(last, -1));
}

static void members(void) {
  struct Bits bits = {5, -1, 300, true};
  struct Packed packed = {{'a', 'b', 'c'}, -3, 0.5};
  SHMTRACE_EVENT("member:bits", bits.low, bits.sign, bits.shared, bits.set);
  SHMTRACE_EVENT("member:packed", packed.tag, packed.wide, packed.real);
}

static void pointers(void) {
  const void* any = ADDRESS(const void*, 0x10);
  unsigned char* raw = ADDRESS(unsigned char*, 0x20);
  struct Opaque* opaque = ADDRESS(struct Opaque*, 0x30);
  void (*function)(void) = ADDRESS(void (*)(void), 0x40);
  SHMTRACE_EVENT("pointer:kinds", any, raw, opaque, function);
}

static void strings(void) {
  const struct Packet packet = {4, {'f', 'u', 'l', 'l'}, "overrun"};
  char buffer[32] = "short";
  char* changing = buffer;
  const char* const fixed = "fixed";
  const char* none = NO_TEXT;
  SHMTRACE_EVENT("string:kinds", packet.full, buffer, changing, fixed, none, SHMTRACE_FIELD(empty, ""));
  SHMTRACE_EVENT("string:bounded", SHMTRACE_STRING(part, fixed, 3), SHMTRACE_STRING(all, fixed, SIZE_MAX),
                 SHMTRACE_STRING(negative, fixed, -1), SHMTRACE_STRING(none, none, 3));
}

static void arrays(void) {
  const unsigned char data[] = {0, 1, 255};
  int16_t shorts[] = {-1, 2, -3};
  const double reals[] = {0.5, -1.5};
  const int16_t* items = shorts;
  const long negative = -2;
  SHMTRACE_EVENT("array:bytes", SHMTRACE_BYTES(head, data, sizeof data),
                 SHMTRACE_BYTES(negative, data, negative));
  SHMTRACE_EVENT("array:counted", SHMTRACE_ARRAY(two, items, 2), SHMTRACE_ARRAY(reals, reals, 2U),
                 SHMTRACE_ARRAY(negative, items, negative));
  SHMTRACE_EVENT("array:whole", shorts, reals, data);
}

#define LIMIT 12
#define minor(device) ((device) % 256)

static void names(void) {
  const struct Packet packet = {4, "", ""};
  const struct Packet* p = &packet;
  const int n = 3;
  const int minor = 2;
  errno = 5;
  SHMTRACE_EVENT("name:derived", p->len, errno, LIMIT, minor, (n), 1 + 1);
  SHMTRACE_EVENT("name:clashing", n, n, SHMTRACE_FIELD(n, n + 1));
  SHMTRACE_EVENT("name:given", SHMTRACE_FIELD(errno, (n + 1) * 2), SHMTRACE_FIELD(struct, CAST(char, n)),
                 SHMTRACE_FIELD(size, strlen("a,\"b)")));
}

#define TWO_SCOPES_ON_ONE_LINE         \
  SHMTRACE_SCOPE("span:outer", depth); \
  SHMTRACE_SCOPE("span:inner", path)

static int spans(int depth) {
  const char* path = "/etc";
  TWO_SCOPES_ON_ONE_LINE;
  SHMTRACE_BEGIN("span:manual", path);
  SHMTRACE_END("span:manual", depth);
  SHMTRACE_BEGIN("span:bare");
  SHMTRACE_END("span:bare");
  {
    SHMTRACE_SCOPE("span:block");
    if (depth > 0) {
      return depth;
    }
  }
  SHMTRACE_EVENT("span:not_reached");
  return 0;
}

static void others(int fd) {
  const double load = 0.75;
  const char* peer = "db1";
  if (SHMTRACE_ENABLED("other:count"))
    SHMTRACE_COUNTER("other:count", fd);
  else
    SHMTRACE_EVENT("other:not_reached");
  SHMTRACE_COUNTER("other:load", load);
  SHMTRACE_PRINTF("other:plain", "100%% plain");
  SHMTRACE_PRINTF("other:log", "retry %d of %s at %.2f", fd, peer, load);
  SHMTRACE_STATE("other:open", fd, peer);
  SHMTRACE_STATE_CLEAR("other:open", fd);
}

int main(void) {
  numbers();
  members();
  pointers();
  strings();
  arrays();
  names();
  others(spans(3));
  return 0;
}
