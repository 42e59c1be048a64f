/* Vectors of VECTOR_BYTES, which the including variant defines, and the operations on their lanes. */
#ifndef TUTTI_EXEC_VECTOR_H
#define TUTTI_EXEC_VECTOR_H

#include "exec/formats.h"
#include "exec/variant.h"

#define LANES(type) type __attribute__((vector_size(VECTOR_BYTES)))
typedef LANES(uint8_t) lanes_UINT8;
typedef LANES(uint16_t) lanes_UINT16;
typedef LANES(uint32_t) lanes_UINT32;
typedef LANES(uint64_t) lanes_UINT64;
typedef LANES(int8_t) lanes_INT8;
typedef LANES(int16_t) lanes_INT16;
typedef LANES(int32_t) lanes_INT32;
typedef LANES(int64_t) lanes_INT64;
typedef LANES(float) lanes_FLOAT32;
typedef LANES(double) lanes_FLOAT64;

/* A comparison gives all ones or all zeros in each lane. The result is bits, in the type of `mask`. */
#define SELECT(mask, a, b) (((mask) & (__typeof__(mask))(a)) | (~(mask) & (__typeof__(mask))(b)))

#define LANES_SUM(a, b) ((a) + (b))
#define LANES_PROD(a, b) ((a) * (b))
#define LANES_MAX(a, b) SELECT((a) > (b), a, b)
#define LANES_MIN(a, b) SELECT((a) < (b), a, b)
#define LANES_LAND(a, b) (~(((a) == 0) | ((b) == 0)) & 1)
#define LANES_LOR(a, b) (~(((a) | (b)) == 0) & 1)
#define LANES_LXOR(a, b) ((((a) == 0) ^ ((b) == 0)) & 1)
#define LANES_BAND(a, b) ((a) & (b))
#define LANES_BOR(a, b) ((a) | (b))
#define LANES_BXOR(a, b) ((a) ^ (b))

/* When neither operand wins their bits are merged: a NaN stays a NaN, and -0 is below +0. */
#define LANES_REAL_MIN(a, b) (SELECT((b) < (a), (__typeof__(a)){0}, a) | SELECT((a) < (b), (__typeof__(a)){0}, b))
#define LANES_REAL_MAX(a, b) (-(__typeof__(a))LANES_REAL_MIN(-(a), -(b)))

#endif
