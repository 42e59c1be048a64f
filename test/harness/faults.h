/* Counts the allocations and system calls that Tutti's own code makes, and makes one of them fail. It works by
 * taking the C library's names, so link harness_faults only into programs that need it. */
#ifndef TUTTI_HARNESS_FAULTS_H
#define TUTTI_HARNESS_FAULTS_H

#ifdef __cplusplus
extern "C" {
#endif

enum { FAULTS_ALLOCATIONS = 1, FAULTS_SYSTEM_CALLS = 2 };

struct fault_report {
    long calls;
    const char *failed; /* the function's name, or NULL */
};

/* Call number `nth` of these kinds, from 1, will fail. With 0, calls are only counted. */
void faults_arm(unsigned kinds, long nth);
struct fault_report faults_disarm(void);

#ifdef __cplusplus
}
#endif

#endif
