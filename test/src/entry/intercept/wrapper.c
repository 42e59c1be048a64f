/* Preloaded: prints the name of each call, and passes it to its pucc_ twin. */
#include <ucc/api/tutti.h>

#define WRAP(type, give, name, parameters, names)                                                                      \
    type ucc_##name parameters                                                                                         \
    {                                                                                                                  \
        puts(#name);                                                                                                   \
        give pucc_##name names;                                                                                        \
    }
#define WRAP_STATUS(name, parameters, names) WRAP(ucc_status_t, return, name, parameters, names)
#define WRAP_VOID(name, parameters, names) WRAP(void, , name, parameters, names)

TUTTI_CALLS(WRAP_STATUS, WRAP_VOID)
