/* calls_stb SIDE: encodes a square image as PNG with the stb codecs, and decodes it again. */

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

int main(int argc, char** argv) {
  int side = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
  const size_t size = (size_t)side * (size_t)side * 3;
  unsigned char* pixels = malloc(size);
  if (pixels == NULL) return 1;
  for (size_t i = 0; i < size; ++i) pixels[i] = (unsigned char)(i * i / 9973 + i / 3);
  int length = 0;
  int channels = 0;
  unsigned char* png = stbi_write_png_to_mem(pixels, 0, side, side, 3, &length);
  unsigned char* decoded = stbi_load_from_memory(png, length, &side, &side, &channels, 3);
  const int same = decoded != NULL && memcmp(pixels, decoded, size) == 0;
  free(decoded);
  free(png);
  free(pixels);
  return same ? 0 : 1;
}
