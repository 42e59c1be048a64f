/* Reads a team's parameters, and makes the teams that need no communication. */
#include "entry/context.h"
#include "team/fabric_setup.h"
#include "util/log.h"

#include <inttypes.h>
#include <stdlib.h>

#define REFUSE(...) log_failure(UCC_ERR_INVALID_PARAM, "ucc_team_create_post: " __VA_ARGS__)

static bool given(const ucc_team_params_t *params, uint64_t field)
{
    return params->mask & field;
}

static ucc_status_t read_size(const ucc_team_params_t *params, rank_t *size)
{
    const struct {
        uint64_t field, size;
        const char *name;
    } sources[] = {
        {UCC_TEAM_PARAM_FIELD_TEAM_SIZE, params->team_size, "team_size"},
        {UCC_TEAM_PARAM_FIELD_OOB, params->oob.n_oob_eps, "oob.n_oob_eps"},
        {UCC_TEAM_PARAM_FIELD_EP_MAP, given(params, UCC_TEAM_PARAM_FIELD_EP_MAP) ? params->ep_map.ep_num : 0,
         "ep_map.ep_num"},
    };
    const char *first = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(sources); i++) {
        if (!given(params, sources[i].field))
            continue;
        if (sources[i].size < 1 || sources[i].size > MAX_RANKS)
            return REFUSE("%s is %" PRIu64 ", and a team has 1 to %u ranks", sources[i].name, sources[i].size,
                          MAX_RANKS);
        if (first && sources[i].size != *size)
            return REFUSE("%s is %u but %s is %" PRIu64, first, *size, sources[i].name, sources[i].size);
        first = sources[i].name;
        *size = (rank_t)sources[i].size;
    }
    return first ? UCC_OK : REFUSE("the size is unknown: give team_size, oob or ep_map");
}

static ucc_status_t read_rank(const ucc_team_params_t *params, rank_t size, rank_t *rank)
{
    bool by_oob = given(params, UCC_TEAM_PARAM_FIELD_OOB);
    bool by_ep = given(params, UCC_TEAM_PARAM_FIELD_EP) && given(params, UCC_TEAM_PARAM_FIELD_EP_RANGE) &&
                 params->ep_range == UCC_COLLECTIVE_EP_RANGE_CONTIG;
    if (!by_ep && !by_oob)
        return REFUSE("the rank is unknown: give oob, or ep with a contiguous ep_range");
    uint64_t value = by_ep ? params->ep : params->oob.oob_ep;
    if (by_oob && value != params->oob.oob_ep)
        return REFUSE("ep is %" PRIu64 " but oob.oob_ep is %u", value, params->oob.oob_ep);
    if (value >= size)
        return REFUSE("%s %" PRIu64 " is out of range for a team of %u", by_ep ? "ep" : "oob_ep", value, size);
    *rank = (rank_t)value;
    return UCC_OK;
}

static ucc_status_t copy_array(void *field, const void *array, size_t count, size_t each, const char *name)
{
    if (count && !array)
        return REFUSE("%s is NULL", name);
    void *copy = count ? calloc(count, each) : NULL;
    if (count && !copy)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_team_create_post: no memory for a copy of %s", name);
    if (count)
        memcpy(copy, array, count * each);
    memcpy(field, &copy, sizeof copy);
    return UCC_OK;
}

static ucc_status_t read_attributes(struct team *team, const ucc_team_params_t *params)
{
    if (given(params, UCC_TEAM_PARAM_FIELD_ORDERING))
        team->ordering = params->ordering;
    if ((unsigned)team->ordering > UCC_COLLECTIVE_INIT_AND_POST_UNORDERED)
        return REFUSE("unknown ordering %d", (int)team->ordering);
    uint64_t flags = given(params, UCC_TEAM_PARAM_FIELD_FLAGS) ? params->flags : 0;
    if (flags & TUTTI_TEAM_FLAG_ORDERED && flags & TUTTI_TEAM_FLAG_EXACT)
        return REFUSE("a team is either ORDERED or EXACT");
    team->accepts_short = flags & TUTTI_TEAM_FLAG_SHORT_BLOCKS;
    team->is_reproducible_given = flags & (TUTTI_TEAM_FLAG_ORDERED | TUTTI_TEAM_FLAG_EXACT);
    team->reproducible = flags & TUTTI_TEAM_FLAG_EXACT ? TUTTI_REPRODUCIBLE_EXACT : TUTTI_REPRODUCIBLE_ORDERED;
    if (given(params, UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS))
        team->outstanding_colls = params->outstanding_colls;
    if (given(params, UCC_TEAM_PARAM_FIELD_SYNC_TYPE))
        team->sync_type = params->sync_type;
    if (given(params, UCC_TEAM_PARAM_FIELD_EP_RANGE))
        team->ep_range = params->ep_range;
    else if (given(params, UCC_TEAM_PARAM_FIELD_EP) && params->ep != team->rank)
        team->ep_range = UCC_COLLECTIVE_EP_RANGE_NONCONTIG;
    team->ep = given(params, UCC_TEAM_PARAM_FIELD_EP) ? params->ep : team->rank;

    if (given(params, UCC_TEAM_PARAM_FIELD_EP_LIST))
        TRY(copy_array(&team->eps, params->ep_list, team->size, sizeof *team->eps, "ep_list"));
    else if (team->size == 1)
        TRY(copy_array(&team->eps, &team->ep, 1, sizeof *team->eps, "ep"));
    if (!given(params, UCC_TEAM_PARAM_FIELD_MEM_PARAMS))
        return UCC_OK;
    team->mem_params.n_segments = params->mem_params.n_segments;
    return copy_array(&team->mem_params.segments, params->mem_params.segments, params->mem_params.n_segments,
                      sizeof(ucc_mem_map_t), "mem_params.segments");
}

static uint64_t map_rank(const ucc_ep_map_t *map, rank_t rank)
{
    switch (map->type) {
    case UCC_EP_MAP_STRIDED: return map->strided.start + rank * (uint64_t)map->strided.stride;
    case UCC_EP_MAP_ARRAY:
        return map->array.elem_size == sizeof(uint32_t) ? ((const uint32_t *)map->array.map)[rank]
                                                        : ((const uint64_t *)map->array.map)[rank];
    case UCC_EP_MAP_CB: return map->cb.cb(rank, map->cb.cb_ctx);
    default: return rank;
    }
}

static ucc_status_t check_map(const ucc_ep_map_t *map)
{
    if (map->type < UCC_EP_MAP_FULL || map->type > UCC_EP_MAP_CB)
        return REFUSE("unknown ep_map type %d", (int)map->type);
    if ((map->type == UCC_EP_MAP_ARRAY && !map->array.map) || (map->type == UCC_EP_MAP_CB && !map->cb.cb))
        return REFUSE("the array or callback of ep_map is NULL");
    if (map->type == UCC_EP_MAP_ARRAY && map->array.elem_size != 4 && map->array.elem_size != 8)
        return REFUSE("ep_map.array.elem_size is %zu, and must be 4 or 8", map->array.elem_size);
    return UCC_OK;
}

/* Without the lock, since the map may be a callback. */
static ucc_status_t read_map(struct team *team, const ucc_ep_map_t *map, const struct fabric *fabric)
{
    ucc_status_t status = check_map(map);
    if (status != UCC_OK)
        return status;
    uint8_t *seen = calloc(divide_up(fabric->size, 8), 1);
    if (!seen)
        return log_failure(UCC_ERR_NO_MEMORY, "ucc_team_create_post: no memory to check ep_map");
    for (rank_t rank = 0; rank < team->size && status == UCC_OK && !team_health(team)->declined_types; rank++) {
        uint64_t peer = map_rank(map, rank);
        if (peer >= fabric->size)
            status = REFUSE("ep_map sends rank %u to %" PRIu64 ", out of range for a context of %u", rank, peer,
                            fabric->size);
        else if (!(seen[peer / 8] & 1U << peer % 8))
            seen[peer / 8] |= 1U << peer % 8;
        else if (context_client(team->context)->kind == CLIENT_OPEN_MPI)
            team_health(team)->declined_types = ALL_COLL_TYPES;
        else
            status = REFUSE("ep_map names context rank %" PRIu64 " twice", peer);
        team->peers[rank] = (rank_t)peer;
    }
    free(seen);
    if (status == UCC_OK && !team_health(team)->declined_types && team->peers[team->rank] != fabric->rank)
        return REFUSE("ep_map sends the caller's rank %u to %u, but its context rank is %u", team->rank,
                      team->peers[team->rank], fabric->rank);
    return status;
}

static ucc_status_t create_in_silence(struct team *team, const ucc_team_params_t *params)
{
    struct ucc_context *context = team->context;
    /* Without an id, teams with the same members must be made in one order. */
    uint64_t id = given(params, UCC_TEAM_PARAM_FIELD_ID) ? params->id : team_hash_members(team);
    team->unique_id = given(params, UCC_TEAM_PARAM_FIELD_FLAGS) && params->flags & TUTTI_TEAM_FLAG_UNIQUE_ID;
    context_lock(context);
    team->fabric = context->fabric;
    ucc_status_t status = team_table_add_id(&context->team_table, team, id);
    status = status == UCC_OK ? team_make_ready(team) : log_failure(status, "no memory for the id of a team");
    context_unlock(context);
    return status;
}

static ucc_status_t create_alone(struct team *team)
{
    struct ucc_context *context = team->context;
    context_lock(context);
    ucc_status_t status = fabric_any(context, &team->fabric);
    if (status == UCC_OK) {
        team->peers[0] = team->fabric->rank;
        team->pair_names[0] = team->serial;
        status = team_make_ready(team);
    }
    context_unlock(context);
    return status;
}

static ucc_status_t create(struct team *team, ucc_team_params_t *params)
{
    client_examine_team(team, params);
    const struct fabric *fabric = team->context->fabric;
    bool has_map = given(params, UCC_TEAM_PARAM_FIELD_EP_MAP) && fabric;
    bool has_oob = given(params, UCC_TEAM_PARAM_FIELD_OOB);
    TRY(read_attributes(team, params));
    if (has_map)
        TRY(read_map(team, &params->ep_map, fabric));
    /* Were it refused, Open MPI would stop calling progress for the other teams. So it lives, only to decline. */
    if (team_health(team)->declined_types) {
        log_warn_once("a communicator has processes of several jobs, so the MPI runs its collectives itself. Spawned "
                      "processes have Tutti only if LD_PRELOAD is in mpirun's own environment: -x does not reach them");
        team->size = 1;
        team->rank = 0;
    }
    if (team->size == 1)
        return create_alone(team);
    if (has_map && (!has_oob || given(params, UCC_TEAM_PARAM_FIELD_ID)))
        return create_in_silence(team, params);
    if (!has_oob)
        return REFUSE("a team needs an oob, or an ep_map and a context with an oob");
    return oob_setup_start(team, &params->oob);
}

ucc_status_t pucc_team_create_post(ucc_context_h *contexts, uint32_t num_contexts, const ucc_team_params_t *params,
                                   ucc_team_h *handle)
{
    if (num_contexts > 1)
        return log_failure(UCC_ERR_NOT_SUPPORTED, "ucc_team_create_post: a team over %u contexts is not supported",
                           num_contexts);
    if (!contexts || !num_contexts || !contexts[0])
        return REFUSE("the context is NULL");
    if (!params || !handle)
        return REFUSE("%s is NULL", params ? "the place for the team" : "params");

    struct ucc_context *context = contexts[0];
    struct team *team = NULL;
    rank_t size = 0, rank = 0;
    TRY(read_size(params, &size));
    TRY(read_rank(params, size, &rank));
    context_lock(context);
    ucc_status_t status = team_new(context, size, &team);
    context_unlock(context);
    if (status != UCC_OK)
        return client_check(context_client(context), status, "ucc_team_create_post");

    ucc_team_params_t corrected = *params;
    team->rank = rank;
    status = create(team, &corrected);
    if (status != UCC_OK) {
        /* All members refuse alike, unless memory is short or Open MPI has named one by its rank in another job. */
        bool is_shared =
            status != UCC_ERR_NO_MEMORY && (team->fabric || context_client(context)->kind != CLIENT_OPEN_MPI);
        context_lock(context);
        team_release(team);
        context_unlock(context);
        return is_shared ? status : client_check(context_client(context), status, "ucc_team_create_post");
    }
    *handle = (ucc_team_h)team;
    return UCC_OK;
}
