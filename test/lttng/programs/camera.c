/* Makes a request with Debian's libcamera, which fires a tracepoint for it, after a line of input. The
 * machine has no camera, so it passes one of which every pointer leads to zeroes. */
#include <stdint.h>
#include <stdio.h>

void construct_request(void* request, void* camera,
                       uint64_t cookie) __asm__("_ZN9libcamera7RequestC1EPNS_6CameraEm");

int main(void) {
  static void* zeroes[512];
  static void* camera[64];
  static void* request[64];
  for (int i = 0; i < 64; ++i) camera[i] = zeroes;
  puts("ready");
  fflush(stdout);
  getchar();
  construct_request(request, camera, 4242);
  return 0;
}
