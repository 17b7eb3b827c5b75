/* Arithmetic on vectors of 16 floats, each made of parts that fit a register. With gcc and clang a
 * part has 4, 8 or 16 floats. Any other compiler, or -DPSIFORGE_WIDTH=1, takes one at a time. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Build this without -ffast-math: the validity flag depends on NaN, and exp on rounding."
#endif

#ifndef PSIFORGE_WIDTH
#if !defined(__GNUC__)
#define PSIFORGE_WIDTH 1
#elif defined(__AVX512F__)
#define PSIFORGE_WIDTH 16
#elif defined(__AVX2__)
#define PSIFORGE_WIDTH 8
#else
#define PSIFORGE_WIDTH 4
#endif
#endif
#define PARTS (16 / PSIFORGE_WIDTH)

/* Each step is compiled apart. If gcc 12 may look into one, it can drop a call that is needed. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
#define STEP __attribute__((noipa)) static void
#elif defined(__GNUC__)
#define STEP __attribute__((noinline)) static void
#else
#define STEP static void
#endif
#if defined(__GNUC__)
#define ALIGNED __attribute__((aligned(64)))
#else
#define ALIGNED
#endif
#if defined(__has_feature) && !defined(__SANITIZE_ADDRESS__)
#if __has_feature(address_sanitizer)
#define SANITISED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(SANITISED) /* which takes minutes over inlined code */
#define INLINE __attribute__((noinline, unused)) static
#elif defined(__GNUC__) && defined(__OPTIMIZE__) && PSIFORGE_WIDTH > 1
#define INLINE __attribute__((always_inline, unused)) static inline
#elif defined(__GNUC__)
#define INLINE __attribute__((unused)) static inline
#else
#define INLINE static inline
#endif

#if PSIFORGE_WIDTH > 1
typedef float part __attribute__((vector_size(4 * PSIFORGE_WIDTH)));
typedef uint32_t word __attribute__((vector_size(4 * PSIFORGE_WIDTH)));
typedef float in_memory __attribute__((vector_size(4 * PSIFORGE_WIDTH), aligned(4), may_alias));
#define BITS(x) ((word)(x))
#define FLOATS(x) ((part)(x))
#define MASK(x) ((part)(x))
#else
typedef float part, in_memory;
typedef union {
  float value;
  uint32_t bits;
} both;
#define BITS(x) (((both){.value = (x)}).bits)
#define FLOATS(x) (((both){.bits = (x)}).value)
#define MASK(x) FLOATS(0u - (uint32_t)(x))
#endif
typedef struct {
  part p[PARTS];
} vec;

#if PARTS == 1
#define EACH(statement) { enum { k = 0 }; statement; }
#elif PARTS == 2
#define EACH(statement) { enum { k = 0 }; statement; } { enum { k = 1 }; statement; }
#elif PARTS == 4
#define EACH(statement) { enum { k = 0 }; statement; } { enum { k = 1 }; statement; } \
                        { enum { k = 2 }; statement; } { enum { k = 3 }; statement; }
#else
#define EACH(statement) for (int k = 0; k < PARTS; k++) { statement; }
#endif
#define A a.p[k]
#define B b.p[k]
#define C c.p[k]
#define BODY(value) { vec r; EACH(r.p[k] = value) return r; }
#define UNARY(name, value) INLINE vec v_##name(vec a) BODY(value)
#define BINARY(name, value) INLINE vec v_##name(vec a, vec b) BODY(value)
#define TERNARY(name, value) INLINE vec v_##name(vec a, vec b, vec c) BODY(value)

INLINE vec splat(float x) BODY(x - (part){0})
INLINE vec load(const float *from) BODY(((const in_memory *)from)[k])
INLINE void store(float *to, vec a) { EACH(((in_memory *)to)[k] = A) }
INLINE long at_most(long index, long last) { return index < last ? index : last; }

#if PSIFORGE_WIDTH > 1
INLINE vec splat_bits(uint32_t bits) BODY(FLOATS(bits | (word){0}))
#define LANE(a, n) a.p[(n) / PSIFORGE_WIDTH][(n) % PSIFORGE_WIDTH]
#else
INLINE vec splat_bits(uint32_t bits) BODY(FLOATS(bits))
#define LANE(a, n) a.p[n]
#endif

INLINE vec load_some(const float *from, int count) {
  float lanes[16] = {0};
  for (int n = 0; n < count; n++) lanes[n] = from[n];
  return load(lanes);
}

INLINE void store_some(float *to, vec a, int count) {
  for (int n = 0; n < count; n++) to[n] = LANE(a, n);
}

BINARY(add, A + B)
BINARY(subtract, A - B)
BINARY(multiply, A * B)
BINARY(divide, A / B)
BINARY(less, MASK(A < B))
BINARY(less_equal, MASK(A <= B))
BINARY(equal, MASK(A == B))
BINARY(unequal, MASK(A != B))
BINARY(bits_and, FLOATS(BITS(A) & BITS(B)))
BINARY(bits_or, FLOATS(BITS(A) | BITS(B)))
BINARY(bits_xor, FLOATS(BITS(A) ^ BITS(B)))
UNARY(to_exponent, FLOATS(BITS(A) << 23))
UNARY(from_exponent, FLOATS(BITS(A) >> 23))
UNARY(to_sign, FLOATS(BITS(A) << 31))
TERNARY(select, FLOATS((BITS(A) & BITS(B)) | (~BITS(A) & BITS(C))))

/* C has no way to ask for these four instructions, so the compiler's own header names them. */
#if defined(__GNUC__) && PSIFORGE_WIDTH == 16 && defined(__AVX512F__)
#define X86(name) _mm512_##name##_ps
#elif defined(__GNUC__) && PSIFORGE_WIDTH == 8 && defined(__AVX2__) && defined(__FMA__)
#define X86(name) _mm256_##name##_ps
#endif

#ifdef X86
#include <immintrin.h>
TERNARY(multiply_add, X86(fmadd)(A, B, C))
BINARY(greater_of, X86(max)(B, A))
BINARY(lesser_of, X86(min)(B, A))
UNARY(sqrt, X86(sqrt)(A))
#else
TERNARY(multiply_add, A * B + C)
INLINE vec v_greater_of(vec a, vec b) { return v_select(v_less(a, b), b, a); }
INLINE vec v_lesser_of(vec a, vec b) { return v_select(v_less(b, a), b, a); }
INLINE vec v_sqrt(vec a) {
  float lanes[16];
  store(lanes, v_select(v_less(a, splat(0)), splat(NAN), a)); /* or sqrtf would set errno */
  for (int n = 0; n < 16; n++) lanes[n] = sqrtf(lanes[n]);
  return load(lanes);
}
#endif

/* gcc and clang have each their own way to shuffle four floats. */
#if PSIFORGE_WIDTH > 1
typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t choice __attribute__((vector_size(16)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (choice){__VA_ARGS__})
#endif
#endif

INLINE float sum_of(vec a) {
  part total = a.p[0];
  EACH(if (k > 0) total += A)
#if PSIFORGE_WIDTH > 1
  const union {
    part whole;
    four fours[PSIFORGE_WIDTH / 4];
  } split = {total};
  four sums = split.fours[0];
  for (int n = 1; n < PSIFORGE_WIDTH / 4; n++) sums += split.fours[n];
  sums += SHUFFLE(sums, sums, 2, 3, 0, 1);
  return sums[0] + sums[1];
#else
  return total;
#endif
}

/* Four floats from each of e to h become the columns of the rows a to d. */
INLINE void transpose(float *a, float *b, float *c, float *d, const float *e, const float *f,
                      const float *g, const float *h) {
#if PSIFORGE_WIDTH > 1
  const four p = *(const four *)e, q = *(const four *)f, r = *(const four *)g, s = *(const four *)h;
  const four pq01 = SHUFFLE(p, q, 0, 4, 1, 5), pq23 = SHUFFLE(p, q, 2, 6, 3, 7);
  const four rs01 = SHUFFLE(r, s, 0, 4, 1, 5), rs23 = SHUFFLE(r, s, 2, 6, 3, 7);
  *(four *)a = SHUFFLE(pq01, rs01, 0, 1, 4, 5), *(four *)b = SHUFFLE(pq01, rs01, 2, 3, 6, 7);
  *(four *)c = SHUFFLE(pq23, rs23, 0, 1, 4, 5), *(four *)d = SHUFFLE(pq23, rs23, 2, 3, 6, 7);
#else
  const float *const rows[] = {e, f, g, h};
  for (int n = 0; n < 4; n++) a[n] = rows[n][0], b[n] = rows[n][1], c[n] = rows[n][2], d[n] = rows[n][3];
#endif
}

/* An x86 takes far longer over numbers below 1e-38, so they count as zero during a call. That mode
 * also keeps a NaN from raising a signal. The caller's mode is then put back. */
#if defined(__GNUC__) && defined(__SSE2__) && PSIFORGE_WIDTH > 1
INLINE void restore_mode(unsigned mode) { __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }
INLINE unsigned flush_tiny_numbers(void) {
  const unsigned mode = __builtin_ia32_stmxcsr();
  restore_mode(0x9fc0u);
  return mode;
}
#else
INLINE void restore_mode(unsigned mode) { (void)mode; }
INLINE unsigned flush_tiny_numbers(void) { return 0; }
#endif
