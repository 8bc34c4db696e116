// Encodes and decodes a picture in each of stb's formats.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { kSide = 96 };
static unsigned char pixels[kSide * kSide * 3];
static unsigned char file[1 << 20];
static int size;

static void append(void* context, void* bytes, int count) {
  (void)context;
  memcpy(file + size, bytes, count);
  size += count;
}

static void decode(void) {
  int width = 0, height = 0, channels = 0;
  unsigned char* decoded = stbi_load_from_memory(file, size, &width, &height, &channels, 3);
  if (decoded == NULL || width != kSide) exit(1);
  stbi_image_free(decoded);
  size = 0;
}

int main(void) {
  for (unsigned i = 0; i < sizeof pixels; ++i) pixels[i] = i * i / 97 % 251;
  stbi_write_png_to_func(append, NULL, kSide, kSide, 3, pixels, 0);
  decode();
  stbi_write_jpg_to_func(append, NULL, kSide, kSide, 3, pixels, 90);
  decode();
  stbi_write_bmp_to_func(append, NULL, kSide, kSide, 3, pixels);
  decode();
  stbi_write_tga_to_func(append, NULL, kSide, kSide, 3, pixels);
  decode();
}
