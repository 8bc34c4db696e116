// Functions with arguments of every kind, and no markers. The argument picks what it calls.
#include <sys/mman.h>
#include <unistd.h>

#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <string>

#if defined(__clang__)
#define APART __attribute__((noinline, used))
#else
#define APART __attribute__((noipa))
#endif

static volatile int64_t sink;
static jmp_buf target;

extern "C" {
APART int16_t numbers(int8_t a, uint8_t b, int32_t c, double x, uint32_t d, int64_t e, void* f, double y,
                      int16_t g, uint64_t h) {
  sink = a + b + c + d + e + reinterpret_cast<int64_t>(f) + h + static_cast<int64_t>(x + y);
  return g;
}
APART double half(double x) {
  sink = 0;
  return x / 2;
}
APART const char* echo(const char* text) {
  asm volatile("" : "+r"(text));
  return text;
}
APART int serve(const char* route, int microseconds) {
  sink = static_cast<unsigned char>(route[0]);
  if (microseconds != 0) usleep(microseconds);
  return microseconds != 0 ? 503 : 200;
}
// With constant arguments, clang would call a specialised copy.
static void serve_slowly(int microseconds) {
  volatile int hidden = microseconds;
  const char* volatile route = "/slow";
  serve(route, hidden);
}
APART int forward(const char* route) { return serve(route, 0); }
APART int fail(int how) {
  if (how == 1) throw how;
  if (how == 2) longjmp(target, 1);
  return how;
}
APART int dive(int depth) {
  volatile char large[10000];
  large[0] = 0;
  return (depth == 0 ? fail(2) : dive(depth - 1)) + large[0];
}
APART void call_half() { sink = static_cast<int64_t>(half(1)); }
}

namespace shop {
struct Cart {
  APART int add(int items) { return count += items; }
  int count = 0;
};
}  // namespace shop

__attribute__((noinline)) static int square(int /*unused*/, int n) { return n * n; }

static void pass_strings() {
  char* pages =
      static_cast<char*>(mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + 4096, 4096, PROT_NONE);
  memcpy(pages + 4092, "edge", 4);  // With no NUL before the end of readable memory.
  for (const char* text : {"plain", "", static_cast<const char*>(nullptr), reinterpret_cast<const char*>(1),
                           static_cast<const char*>(pages + 4096), static_cast<const char*>(pages + 4092)}) {
    echo(text);
  }
  echo(std::string(5000, 'x').c_str());
}

static void fail_in_each_way() {
  try {
    fail(1);
  } catch (int) {
    half(1);
  }
  if (setjmp(target) == 0) fail(2);
  fail(3);
  sink = 0;
}

int main(int argc, char** argv) {
  const std::string scenario = argv[1];
  if (scenario == "numbers") {
    sink = numbers(-1, 200, -3, 1.5, 4000000000, -5000000000, reinterpret_cast<void*>(0x1234), 2.5, -7,
                   UINT64_MAX);
    sink = static_cast<int64_t>(half(5));
    sink = shop::Cart().add(3);
  }
  if (scenario == "strings") pass_strings();
  if (scenario == "failures") fail_in_each_way();
  if (scenario == "dive") {
    if (setjmp(target) == 0) sink = dive(99);
    if (setjmp(target) == 0) sink = fail(2);
    call_half();
  }
  if (scenario == "square") sink = square(argc, argc + 1) + square(argc, argc);
  if (scenario == "forward") sink = forward("/on");
  if (scenario == "requests") {
    for (int turn = 0; turn < 100; ++turn) serve(turn % 2 == 0 ? "/a" : "/b", 0);
    serve_slowly(200000);
  }
  // Serves a slow request for each byte of input.
  for (char byte = 0; scenario == "server" && write(1, "up\n", 3) == 3 && read(0, &byte, 1) == 1;)
    serve_slowly(20000);
  if (scenario == "write") return write(1, "hello\n", 6) != 6;
}
