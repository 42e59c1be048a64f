/* Preloaded, flips a bit in the last element of rank 1's third result of at least 8 elements. */
#include <stdlib.h>
#include <string.h>
#include <ucc/api/tutti.h>

static ucc_coll_args_t latest;

ucc_status_t ucc_collective_init(ucc_coll_args_t *args, ucc_coll_req_h *request, ucc_team_h team)
{
    latest = *args;
    return pucc_collective_init(args, request, team);
}

ucc_status_t ucc_collective_finalize(ucc_coll_req_h request)
{
    static int results;
    const char *rank = getenv("TUTTI_RANK");
    ucc_coll_buffer_info_t result = latest.coll_type == UCC_COLL_TYPE_BCAST ? latest.src.info : latest.dst.info;
    if (rank && strcmp(rank, "1") == 0 && result.count >= 8 && ++results == 3)
        ((uint32_t *)result.buffer)[result.count - 1] ^= 1;
    return pucc_collective_finalize(request);
}
