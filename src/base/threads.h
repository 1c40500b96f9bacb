/* The thread policy. A result never depends on the thread count: work is cut into blocks fixed by the input's size,
 * and blocks are reduced in order. Workers call no R API, no BLAS and no allocator. */
#ifndef MF_BASE_THREADS_H
#define MF_BASE_THREADS_H

#include <stddef.h>

/* Records the loading process, so that a forked child, where OpenMP would hang, is recognised. */
void mf_threads_init(void);

/* The threads worth starting, of those `requested`, for about `operations` arithmetic operations. Never more than
 * OpenMP allows, as by OMP_NUM_THREADS. */
int mf_threads_for(int requested, double operations);

/* Calls task(context, index, thread) once for each index below `count`, in any order. `thread` is below `threads`,
 * and no two running tasks share one. */
typedef void mf_task(void *context, size_t index, int thread);
void mf_parallel(int threads, size_t count, mf_task *task, void *context);

/* Before a loop whose iterations are independent, so that it is vectorised at R's default optimisation. */
#ifdef _OPENMP
#define MF_SIDE_BY_SIDE _Pragma("omp simd")
#else
#define MF_SIDE_BY_SIDE
#endif

#endif
