/* The ucc_ entry points. With no tool each is one load, one branch and a jump. */
#include "entry/intercept/intercept.h"

#include <stdatomic.h>

/* Acquire, because the link was filled in before it was published. */
#define ENTRY(type, give, name, parameters, names)                                                                     \
    type ucc_##name parameters                                                                                         \
    {                                                                                                                  \
        const tutti_link_t *first = atomic_load_explicit(&first_link, memory_order_acquire);                           \
        give unlikely(first) ? first->calls.name(first, TUTTI_UNWRAP names) : pucc_##name names;                       \
    }
#define STATUS_ENTRY(name, parameters, names) ENTRY(ucc_status_t, return, name, parameters, names)
#define VOID_ENTRY(name, parameters, names) ENTRY(void, , name, parameters, names)
TUTTI_CALLS(STATUS_ENTRY, VOID_ENTRY)

const char *ucc_status_string(ucc_status_t status)
{
    return pucc_status_string(status);
}

void ucc_get_version(unsigned *major_version, unsigned *minor_version, unsigned *release_number)
{
    pucc_get_version(major_version, minor_version, release_number);
}

const char *ucc_get_version_string(void)
{
    return pucc_get_version_string();
}
