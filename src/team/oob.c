#include "team/oob.h"

#include "util/log.h"

#include <stdlib.h>
#include <string.h>

ucc_status_t oob_init(struct oob *oob, const ucc_oob_coll_t *calls)
{
    *oob = (struct oob){.calls = *calls};
    if (calls->n_oob_eps > MAX_RANKS)
        return log_failure(UCC_ERR_INVALID_PARAM, "oob.n_oob_eps is %u, and the limit is %u ranks", calls->n_oob_eps,
                           MAX_RANKS);
    if (calls->oob_ep >= calls->n_oob_eps)
        return log_failure(UCC_ERR_INVALID_PARAM, "oob.oob_ep %u is out of range for n_oob_eps %u", calls->oob_ep,
                           calls->n_oob_eps);
    if (calls->n_oob_eps > 1 && !(calls->allgather && calls->req_test && calls->req_free))
        return log_failure(UCC_ERR_INVALID_PARAM, "oob.allgather, req_test or req_free is NULL");
    return UCC_OK;
}

ucc_status_t oob_prepare(struct oob *oob, const void *mine, size_t bytes)
{
    size_t result_at = round_up(bytes + 1, sizeof(max_align_t));
    /* First, since in a large job the last result is most of what a rank has. */
    oob_release(oob);
    char *buffers = malloc(result_at + bytes * oob->calls.n_oob_eps);
    if (!buffers)
        return log_failure(UCC_ERR_NO_MEMORY, "no memory to gather %zu bytes from each of %u ranks", bytes,
                           oob->calls.n_oob_eps);
    memset(buffers, 0, bytes);
    if (mine)
        memcpy(buffers, mine, bytes);
    oob->mine = buffers;
    oob->all = buffers + result_at;
    oob->bytes = bytes;
    return UCC_OK;
}

ucc_status_t oob_test(struct oob *oob)
{
    if (oob->calls.n_oob_eps == 1) {
        memcpy(oob->all, oob->mine, oob->bytes);
        return UCC_OK;
    }
    ucc_status_t status = UCC_OK;
    if (!oob->pending)
        status = oob->calls.allgather(oob->mine, oob->all, oob->bytes, oob->calls.coll_info, &oob->request);
    if (status >= 0) {
        status = oob->calls.req_test(oob->request);
        oob->pending = status > 0;
        if (oob->pending)
            return UCC_INPROGRESS;
        oob->calls.req_free(oob->request);
    }
    if (status < 0)
        log_message(LOG_ERROR, "the caller's out-of-band allgather failed: %s", status_text(status));
    return status;
}

void oob_release(struct oob *oob)
{
    /* The caller's allgather cannot be cancelled and may still write, so an unfinished one keeps its buffers. */
    if (!oob->pending)
        free(oob->mine);
    oob->mine = oob->all = NULL;
}
