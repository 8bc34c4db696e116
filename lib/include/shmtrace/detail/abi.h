/* The binary interface between the marker macros and libshmtrace. Programs do not use it directly, but
 * compiled programs depend on it: it may grow, and must never change. */
#ifndef SHMTRACE_DETAIL_ABI_H
#define SHMTRACE_DETAIL_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Which macro made a site. */
enum {
  SHMTRACE_I_KIND_EVENT = 0,
  SHMTRACE_I_KIND_BEGIN = 1,
  SHMTRACE_I_KIND_END = 2,
  SHMTRACE_I_KIND_COUNTER = 3,
  SHMTRACE_I_KIND_PRINTF = 4,
  SHMTRACE_I_KIND_STATE = 5,
  SHMTRACE_I_KIND_STATE_CLEAR = 6,
  SHMTRACE_I_KIND_SCOPE = 7,
  SHMTRACE_I_KIND_QUERY = 8
};

/* The type of a field. */
enum {
  SHMTRACE_I_TYPE_I8 = 1,
  SHMTRACE_I_TYPE_I16 = 2,
  SHMTRACE_I_TYPE_I32 = 3,
  SHMTRACE_I_TYPE_I64 = 4,
  SHMTRACE_I_TYPE_U8 = 5,
  SHMTRACE_I_TYPE_U16 = 6,
  SHMTRACE_I_TYPE_U32 = 7,
  SHMTRACE_I_TYPE_U64 = 8,
  SHMTRACE_I_TYPE_BOOL = 9,
  SHMTRACE_I_TYPE_F32 = 10,
  SHMTRACE_I_TYPE_F64 = 11,
  SHMTRACE_I_TYPE_POINTER = 12,
  SHMTRACE_I_TYPE_STRING = 13,  /* Exactly `size` bytes. */
  SHMTRACE_I_TYPE_BYTES = 14,   /* Exactly `size` bytes. */
  SHMTRACE_I_TYPE_CSTRING = 15, /* Up to the first NUL, and at most `size` bytes. */
  SHMTRACE_I_TYPE_ARRAY = 32    /* Or-ed with a scalar type: `size` elements of it. */
};

/* The byte after a listed site's flag is nonzero while a filter or a sample picks among its events. */

/* One use of a marker macro. A module's sites lie side by side in its `shmtrace_sites` section. The texts
 * are found by offsets from the start of the site, so a site needs no relocation; 0 means none. */
struct shmtrace_site {
  int64_t flag;         /* Offset from the site to its flag byte. Starts as 8, which is `unregistered`. */
  uint8_t unregistered; /* 1, so a marker that runs before its module's constructor registers; then 2. */
  uint8_t kind;
  uint8_t field_count;
  uint8_t level;  /* 0: none. */
  int32_t name;   /* "group:name" */
  int32_t format; /* SHMTRACE_PRINTF's format; or for an EVENT, that it is async or a flow. */
  int32_t source; /* All of the macro's arguments as they were typed, before any macro in them expanded. */
  int32_t labels; /* A NUL-ended text per field: '=' and its given name, or else its expanded expression. */
  uint8_t types[16];
  /* The rest starts as zero. */
  uint32_t record;    /* Runtime. */
  uint64_t step;      /* Runtime. */
  uint32_t name_hash; /* Runtime. */
  uint32_t traits;    /* Runtime. */
};

/* A field's value. Integers are extended to 64 bits by their own sign, floats are their bit patterns (F32 in
 * the low half), and the rest are addresses. `size` is UINT64_MAX for a pointer or an unbounded C string. */
struct shmtrace_value {
  uint64_t bits;
  uint64_t size;
};

#if defined(__GNUC__) && !defined(__clang__)
#define SHMTRACE_I_API __attribute__((visibility("default"), nothrow, noplt))
#else
#define SHMTRACE_I_API __attribute__((visibility("default"), nothrow))
#endif

/* Lists a module's sites. A repeated call is cheap, and an empty range is fine. */
SHMTRACE_I_API void shmtrace_register_module(struct shmtrace_site* begin, struct shmtrace_site* end);
/* Lists one site whose `unregistered` is still 1. Returns nonzero if it is on. */
SHMTRACE_I_API int shmtrace_register_site(struct shmtrace_site* site);

/* EVENT, COUNTER and PRINTF. The numbered forms take scalar fields of at most 16 or 32 bytes in all, packed
 * without padding into little-endian words. A PRINTF with a pointer among its fields must use the last form,
 * since its format decides whether that is a string. */
SHMTRACE_I_API void shmtrace_emit2(struct shmtrace_site* site, uint64_t w0, uint64_t w1);
SHMTRACE_I_API void shmtrace_emit4(struct shmtrace_site* site, uint64_t w0, uint64_t w1, uint64_t w2,
                                   uint64_t w3);
SHMTRACE_I_API void shmtrace_emit(struct shmtrace_site* site, const struct shmtrace_value* values);

/* BEGIN and SCOPE. A SCOPE hands a nonzero result to shmtrace_close() at the end of its block. Programs built
 * with release 0.1 hand its low half to shmtrace_leave(). */
SHMTRACE_I_API uint64_t shmtrace_begin2(struct shmtrace_site* site, uint64_t w0, uint64_t w1);
SHMTRACE_I_API uint64_t shmtrace_begin(struct shmtrace_site* site, const struct shmtrace_value* values);
SHMTRACE_I_API void shmtrace_close(struct shmtrace_site* site, uint64_t token);
SHMTRACE_I_API void shmtrace_leave(struct shmtrace_site* site, uint32_t token);
/* END. `values` may be null if there are no fields, here and above. */
SHMTRACE_I_API void shmtrace_end(struct shmtrace_site* site, const struct shmtrace_value* values);

/* STATE and STATE_CLEAR. Called whether or not the site is on or registered. */
SHMTRACE_I_API void shmtrace_state(struct shmtrace_site* site, const struct shmtrace_value* values);

/* The rest serves the headers in shmtrace-lttng/. Their sites are plain data, which the runtime fills in. */

enum { SHMTRACE_I_LTTNG_MAX_FIELDS = 56, SHMTRACE_I_LTTNG_LEVELS = 15 };

/* The bits of a field's style. */
enum {
  SHMTRACE_I_LTTNG_HEX = 1,
  SHMTRACE_I_LTTNG_FIXED = 2,     /* An array that always has `length` elements. */
  SHMTRACE_I_LTTNG_COUNTED = 4,   /* A sequence. */
  SHMTRACE_I_LTTNG_NETWORK = 8,   /* Its elements are big-endian. */
  SHMTRACE_I_LTTNG_UNWRITTEN = 16 /* Only filters see it. */
};

/* Names the values from `first` to `last`. A list of them ends with a null `text`. */
struct shmtrace_lttng_label {
  const char* text;
  uint64_t first;
  uint64_t last;
  uint8_t follows; /* Instead, the one value after the previous label's. */
};

/* A list of them ends with a null `name`. */
struct shmtrace_lttng_field {
  const char* name;
  const struct shmtrace_lttng_label* labels;
  uint32_t length;
  uint8_t type;
  uint8_t style;
};

struct shmtrace_lttng_class {
  void (*probe)(void); /* Really takes a shmtrace_lttng_event*, and then the tracepoint's arguments. */
  const struct shmtrace_lttng_field* fields;
};

/* A tracepoint in its provider. */
struct shmtrace_lttng_event {
  struct shmtrace_site site;
  /* Runtime: the class's. It starts as null, or as the address of the module's own copy of the class, since
   * the loader may have pointed `type` at another module's. */
  void (*probe)(void);
  const struct shmtrace_lttng_class* type;
  const char* name;
  const char* signature; /* The text of its TP_ARGS. */
  const uint8_t* level;  /* LTTng's number. This and `uri` may be null. */
  const char* uri;
};

/* Events with one name and signature, from several providers, form a ring. The link lies in `format` and
 * `source` of each one's site, which have no other use there. It is null for an event that is alone. */
typedef struct shmtrace_lttng_event* __attribute__((__may_alias__)) shmtrace_lttng_link;

/* A tracepoint as its callers see it, who may be there before its provider, or without it. */
struct shmtrace_lttng_point {
  int64_t flag;                        /* Runtime: the offset to its flag byte. 0 leads to a zero. */
  struct shmtrace_lttng_event* bound;  /* Runtime. */
  struct shmtrace_lttng_event* linked; /* If null, any loaded event with this name and signature serves. */
  const char* name;
  const char* signature;
};

/* An executable's or a shared object's events and points. */
struct shmtrace_lttng_module {
  struct shmtrace_lttng_event** events;
  struct shmtrace_lttng_event** events_end;
  struct shmtrace_lttng_point** points;
  struct shmtrace_lttng_point** points_end;
  struct shmtrace_lttng_module* next;            /* Runtime. */
  void (*remove)(struct shmtrace_lttng_module*); /* Runtime. If set, to be called before unloading. */
};

/* Lists the events and binds the points. A repeated call is cheap, here and in the next. */
SHMTRACE_I_API void shmtrace_lttng_add_module(struct shmtrace_lttng_module* module);
/* Binds one point to tracef's event, or one for each level to tracelog's. */
SHMTRACE_I_API void shmtrace_lttng_add_messages(struct shmtrace_lttng_point* points, int with_levels);

/* A probe whose fields are at most 16 scalars of at most 32 bytes in all must call shmtrace_emit2() or
 * shmtrace_emit4(), with those that are UNWRITTEN packed last. Any other calls shmtrace_emit(); or this, if
 * it has more than 16 fields, or one that is NETWORK or UNWRITTEN. */
SHMTRACE_I_API void shmtrace_lttng_emit(struct shmtrace_lttng_event* event,
                                        const struct shmtrace_value* values);

/* Counts an event that there was no memory to put together. */
SHMTRACE_I_API void shmtrace_lttng_lose(const struct shmtrace_site* site);

SHMTRACE_I_API void shmtrace_lttng_print(const struct shmtrace_lttng_point* point, int line, const char* file,
                                         const char* function, const char* format, ...)
    __attribute__((__format__(__printf__, 5, 6)));
SHMTRACE_I_API void shmtrace_lttng_vprint(const struct shmtrace_lttng_point* point, int line,
                                          const char* file, const char* function, const char* format,
                                          __builtin_va_list arguments)
    __attribute__((__format__(__printf__, 5, 0)));

#ifdef __cplusplus
}
#endif

#endif
