/* The entry points: each collective of signatures.h, as a blocking, a non-blocking and a persistent call. */
#include "operation.h"

#define LIST(...) __VA_ARGS__

/* `outcome` is negative for a call that is left to the MPI. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define FUNCTION(name, parameters, arguments, outcome)                                                                 \
    int OURS(name) parameters                                                                                          \
    {                                                                                                                  \
        int result = (outcome);                                                                                        \
        return result < 0 ? REAL(name) arguments : result;                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#define EXPANDED_FUNCTION(name, ...) FUNCTION(name, __VA_ARGS__)

#if HAS_SESSIONS
#define PERSISTENT_FUNCTION EXPANDED_FUNCTION
#else
#define PERSISTENT_FUNCTION(...)
#endif

/* MPI has no persistent generalized request. */
#define FORMS(name, nonblocking_name, parameters, arguments, blocking, nonblocking)                                    \
    EXPANDED_FUNCTION(SIZED(name), parameters, arguments, blocking)                                                    \
    EXPANDED_FUNCTION(SIZED(nonblocking_name), (LIST parameters, MPI_Request * request), (LIST arguments, request),    \
                      nonblocking)                                                                                     \
    PERSISTENT_FUNCTION(SIZED(name##_init), (LIST parameters, MPI_Info info, MPI_Request * request),                   \
                        (LIST arguments, info, request), conclude(NULL, PASS_PERSISTENT))

#define CALL(kind, ...) (&(struct call){kind, sizeof(COUNT) > sizeof(int), __VA_ARGS__})
#define OFFLOADED(...) OFFLOADED_FORMS(__VA_ARGS__)
#define OFFLOADED_FORMS(name, nonblocking_name, parameters, arguments, call)                                           \
    FORMS(name, nonblocking_name, parameters, arguments, run_blocking(call), run_with_request(call, request))

#define SIZED(name) name
#define COUNT int
#define OFFSET int
OFFLOADED(Barrier, Ibarrier, (MPI_Comm comm), (comm), CALL(BARRIER, comm))
#include "signatures.h"

#if MPI_VERSION >= 4
#undef SIZED
#undef COUNT
#undef OFFSET
#define SIZED(name) name##_c
#define COUNT MPI_Count
#define OFFSET MPI_Aint
#include "signatures.h"
#endif
