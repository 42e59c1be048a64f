/* The settings that UCC 1.8 has and Tutti does not need. Setting one is no mistake, and has no effect. */
#include "util/ascii.h"
#include "util/config_store.h"

/* A space follows each name. */
static const char of_every_component[] = "LOG_LEVEL USE_TUNING MIN_TEAM_SIZE TUNE ";

static const struct {
    const char *component, *prefix;
    const char *names; /* NULL: whatever starts with the prefix, since the names depend on UCC's build */
} foreign[] = {
    {"", "",
     "PROFILE_MODE PROFILE_FILE PROFILE_LOG_SIZE LOG_FILE_SIZE LOG_FILE_ROTATE LOG_BUFFER LOG_DATA_SIZE "
     "LOG_PRINT_ENABLE LOG_LEVEL_TRIGGER CHECK_ASYMMETRIC_DT LOCK_FREE_PROGRESS_Q TEAM_IDS_POOL_SIZE INTERNAL_OOB "
     "THROTTLE_PROGRESS NET_DEVICES "},
    {"cl/basic", "CL_BASIC_", ""},
    {"cl/hier", "CL_HIER_",
     "TLS NODE_SBGP_TLS NODE_LEADERS_SBGP_TLS NET_SBGP_TLS FULL_SBGP_TLS ALLTOALLV_SPLIT_NODE_THRESH "
     "ALLREDUCE_SPLIT_RAIL_PIPELINE ALLREDUCE_RAB_PIPELINE BCAST_2STEP_PIPELINE REDUCE_2STEP_PIPELINE "},
    {"tl/self", "TL_SELF_", ""},
    {"tl/ucp", "TL_UCP_",
     "ALLGATHER_BATCHED_NUM_POSTS ALLTOALL_PAIRWISE_NUM_POSTS ALLTOALLV_PAIRWISE_NUM_POSTS "
     "ALLTOALLV_HYBRID_NUM_SCRATCH_SENDS ALLTOALLV_HYBRID_NUM_SCRATCH_RECVS ALLTOALLV_HYBRID_PAIRWISE_NUM_POSTS "
     "ALLTOALLV_HYBRID_BUFF_SIZE ALLTOALLV_HYBRID_CHUNK_BYTE_LIMIT ALLTOALL_ONESIDED_PERCENT_BW "
     "ALLTOALL_ONESIDED_ALG KN_RADIX BARRIER_KN_RADIX FANIN_KN_RADIX FANOUT_KN_RADIX ALLREDUCE_KN_RADIX "
     "ALLREDUCE_SLIDING_WIN_BUF_SIZE ALLREDUCE_SLIDING_WIN_PUT_WINDOW_SIZE ALLREDUCE_SLIDING_WIN_NUM_GET_BUFS "
     "ALLREDUCE_SRA_KN_RADIX ALLREDUCE_SRA_KN_PIPELINE REDUCE_SCATTER_KN_RADIX ALLGATHER_KN_RADIX BCAST_KN_RADIX "
     "BCAST_SAG_KN_RADIX REDUCE_KN_RADIX REDUCE_SRG_KN_PIPELINE REDUCE_SRG_KN_RADIX GATHER_KN_RADIX "
     "GATHERV_LINEAR_NUM_POSTS SCATTER_KN_RADIX SCATTER_KN_ENABLE_RECV_ZCOPY SCATTERV_LINEAR_NUM_POSTS "
     "REDUCE_AVG_PRE_OP REDUCE_SCATTER_RING_BIDIRECTIONAL REDUCE_SCATTERV_RING_BIDIRECTIONAL USE_TOPO "
     "RANKS_REORDERING PRECONNECT NPOLLS OOB_NPOLLS PRE_REG_MEM SERVICE_WORKER SERVICE_THROTTLING_THRESH "
     "LOCAL_COPY_TYPE MEMTYPE_COPY_ENABLE EXPORTED_MEMORY_HANDLE "},
    {"tl/cuda", "TL_CUDA_"},
    {"", "TL_NCCL_"},
    {"", "TL_RCCL_"},
    {"", "TL_SHARP_"},
    {"", "TL_MLX5_"},
    {"", "CL_DOCA_UROM_"},
    {"", "MC_"},
    {"", "EC_"},
};

static bool is_among(const char *name, const char *names)
{
    for (; *names; names = strchr(names, ' ') + 1) {
        const char *rest = ascii_after(names, name);
        if (rest && *rest == ' ' && !strchr(name, ' '))
            return true;
    }
    return false;
}

bool config_is_foreign_name(const char *component, const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(foreign); i++) {
        if (component && !ascii_same(component, foreign[i].component))
            continue;
        const char *rest = ascii_after(name, foreign[i].prefix), *bare = rest ? rest : name;
        if (foreign[i].names ? is_among(bare, foreign[i].names) || is_among(bare, of_every_component)
                             : rest || component)
            return true;
    }
    return false;
}
