#include "entry/settings.h"

#include "exec/exec.h"

const char *const cl_names[] = {"basic", "hier", "doca_urom", NULL};
const char *const tl_names[] = {"self", "shm", "ucp", "cuda", "nccl", "rccl", "sharp", "mlx5", "mpi", NULL};

/* By enum log_level. UCC's levels past trace add nothing. */
static const char *const level_names[] = {"fatal", "error", "warn",  "diag", "info", "debug", "trace",
                                          "req",   "data",  "async", "func", "poll", NULL};

static const char *const client_names[] = {"auto", "api", "mpi", "checked_mpi", NULL};
static const char *const on_failure_names[] = {"auto", "return", "exit", NULL};

#define LIB(member) offsetof(struct lib_settings, member)

static const struct setting lib_settings[] = {
    {"CLS", "all", "The collective layers that may be used. Tutti has basic and hier.", SETTING_SET, LIB(cls),
     SETTING_SHARED, .names = cl_names},
    {"REPRODUCIBLE", "no",
     "ordered: an element of a reduction depends only on its operands and their ranks. exact: moreover, a sum or "
     "average is the true one, rounded once.",
     SETTING_CHOICE, LIB(reproducible), SETTING_SHARED, .names = exec_reproducible_names},
    {"LOG_LEVEL", "warn", "The least severe messages that are written.", SETTING_CHOICE, LIB(log_level),
     .names = level_names},
    {"LOG_FILE", "",
     "The file that messages are added to, or standard output if empty. %h is the host, %p the process.", SETTING_TEXT,
     LIB(log_file)},
    {"COLL_TRACE", "warn",
     "At info, rank 0 logs each collective's init. At debug all ranks do, and rank 0 adds post and finalize.",
     SETTING_CHOICE, LIB(coll_trace), SETTING_PER_TEAM, .names = level_names},
    {"CONFIG_FILE", "auto",
     "Your settings file, which overrides share/ucc.conf in the installation. auto is ~/ucc.conf. If empty, neither is "
     "read.",
     SETTING_TEXT, LIB(config_file)},
    {"CLIENT", "auto",
     "Who calls: a program (api), the UCC glue of an MPI (mpi), or an MPI layer that reports every error "
     "(checked_mpi). auto recognises an MPI that is a shared library.",
     SETTING_CHOICE, LIB(client.kind), .names = client_names},
    {"ON_FAILURE", "auto",
     "Whether a failed collective returns its status or ends the process. auto: exit under the glue of an MPI, which "
     "would go on with wrong data, but for what ULFM reports.",
     SETTING_CHOICE, LIB(client.on_failure), .names = on_failure_names},
    {"COMPONENTS", "",
     "Further layers and transports to load: a comma list of shared libraries, the same on all ranks.", SETTING_TEXT,
     LIB(components)},
    {"TOOLS", "",
     "Tools to load, in the order in which they see a call: a comma list of shared libraries, each as PATH or "
     "PATH=ARGUMENT.",
     SETTING_TEXT, LIB(tools)},
    {"PROFILE", "", "Write a profile of all ranks' collectives to this file.", SETTING_TEXT, LIB(profile)},
    {"TIMELINE", "", "Write a timeline of all ranks' collectives to this file, for Perfetto.", SETTING_TEXT,
     LIB(timeline)},
    {NULL},
};

const struct setting_table lib_setting_table = {NULL, "", sizeof(struct lib_settings), lib_settings};

static const char *const crowded_names[] = {"auto", "always", "never", NULL};
static const char *const wait_policy_names[] = {"auto", "spin", "sleep", NULL};

#define CONTEXT(member) offsetof(struct context_settings, member)

static const struct setting context_settings[] = {
    {"TLS", "all", "The transports that may be used. Names of those that Tutti lacks are accepted and select nothing.",
     SETTING_SET, CONTEXT(tls), SETTING_SHARED | SETTING_PER_CONTEXT, .names = tl_names, .alias = "CL_BASIC_TLS"},
    {"PROGRESS_THREAD", "n",
     "Give each context a thread that advances its collectives, and sleeps when there are none.", SETTING_BOOL,
     CONTEXT(progress_thread)},
    {"SCRATCH_LIMIT", "32m",
     "Past this much scratch for collectives between hosts, a further long one waits its turn, unless another rank "
     "needs it.",
     SETTING_BYTES, CONTEXT(scratch_limit)},
    {"CROWDED", "auto",
     "Whether a waiting rank gives up its core at once. auto: when the job has more ranks than cores on this host.",
     SETTING_CHOICE, CONTEXT(host.crowded), .names = crowded_names},
    {"WAIT_POLICY", "auto",
     "What a blocking wait does while nothing moves. auto: spin for about what a sleep costs, and then sleep.",
     SETTING_CHOICE, CONTEXT(host.wait_policy), .names = wait_policy_names},
    {"HOST_NAME", "", "Replaces the name of this host. Ranks with different names never share memory.", SETTING_TEXT,
     CONTEXT(host.name)},
    {"OWN_CUDA_CONTEXT", "y",
     "Whether Tutti may make a CUDA context to work in while a stream is held. Without it the host waits more often.",
     SETTING_BOOL, CONTEXT(host.own_cuda_context)},
    {"PORT_HOST", "", "The name or address by which newcomers reach a port of this host. If empty, its own name.",
     SETTING_TEXT, CONTEXT(port_host)},
    {"SYNTHETIC_TOPOLOGY", "", "An hwloc description of a host, on whose cores the ranks are taken to sit in order.",
     SETTING_TEXT, CONTEXT(host.synthetic_topology), SETTING_HIDDEN | SETTING_SHARED | SETTING_PER_CONTEXT},
    {"ESTIMATED_NUM_EPS", "0", "The number of ranks. Clients set it, and it has no effect.", SETTING_COUNT,
     CONTEXT(estimated_num_eps)},
    {"ESTIMATED_NUM_PPN", "0", "The number of ranks on a host. Clients set it, and it has no effect.", SETTING_COUNT,
     CONTEXT(estimated_num_ppn)},
    {"NODE_LOCAL_ID", "auto", "This rank's index on its host. Clients set it, and it has no effect.", SETTING_COUNT,
     CONTEXT(node_local_id)},
    {NULL},
};

const struct setting_table context_setting_table = {NULL, "", sizeof(struct context_settings), context_settings};
