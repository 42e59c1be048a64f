/* The binary interface that programs built for UCC 1.8 depend on: every signature, size, offset and value.
 * Tutti departs from it only for the 64-bit tag, as the last lines state. */
#include <ucc/api/tutti.h>

static int checks, failures;

static void check(int holds, const char *what)
{
    checks++;
    failures += !holds;
    if (!holds)
        printf("wrong: %s\n", what);
}

#define VALUE(name, value) check((long long)(name) == (value), #name " is " #value)
#define SAME(a, b) check(__builtin_types_compatible_p(a, b), #a " is " #b)
#define FIELD(type, offset, name, field_type)                                                                          \
    check(offsetof(type, name) == (offset) && __builtin_types_compatible_p(__typeof__(((type *)0)->name), field_type), \
          #type " has " #field_type " " #name " at " #offset)

/* Taking the addresses also makes the linker look for both names. */
#define FUNCTION(name, signature)                                                                                      \
    check(__builtin_types_compatible_p(__typeof__(name), signature) && is_defined((void (*)(void))(name)) &&           \
              is_defined((void (*)(void))p##name),                                                                     \
          #name " is " #signature)

static int is_defined(void (*volatile function)(void))
{
    return function != NULL;
}

static void check_functions(void)
{
    FUNCTION(ucc_status_string, const char *(ucc_status_t));
    FUNCTION(ucc_dt_create_generic, ucc_status_t(const ucc_generic_dt_ops_t *, void *, ucc_datatype_t *));
    FUNCTION(ucc_dt_destroy, void(ucc_datatype_t));
    FUNCTION(ucc_lib_config_read, ucc_status_t(const char *, const char *, ucc_lib_config_h *));
    FUNCTION(ucc_lib_config_release, void(ucc_lib_config_h));
    FUNCTION(ucc_lib_config_print, void(const ucc_lib_config_h, FILE *, const char *, ucc_config_print_flags_t));
    FUNCTION(ucc_lib_config_modify, ucc_status_t(ucc_lib_config_h, const char *, const char *));
    FUNCTION(ucc_get_version, void(unsigned int *, unsigned int *, unsigned int *));
    FUNCTION(ucc_get_version_string, const char *(void));
    FUNCTION(ucc_init_version,
             ucc_status_t(unsigned int, unsigned int, const ucc_lib_params_t *, const ucc_lib_config_h, ucc_lib_h *));
    SAME(__typeof__(ucc_init),
         ucc_status_t(const ucc_lib_params_t *params, const ucc_lib_config_h config, ucc_lib_h *lib_p));
    FUNCTION(ucc_finalize, ucc_status_t(ucc_lib_h));
    FUNCTION(ucc_lib_get_attr, ucc_status_t(ucc_lib_h, ucc_lib_attr_t *));
    FUNCTION(ucc_context_config_read, ucc_status_t(ucc_lib_h, const char *, ucc_context_config_h *));
    FUNCTION(ucc_context_config_release, void(ucc_context_config_h));
    FUNCTION(ucc_context_config_print,
             void(const ucc_context_config_h, FILE *, const char *, ucc_config_print_flags_t));
    FUNCTION(ucc_context_config_modify, ucc_status_t(ucc_context_config_h, const char *, const char *, const char *));
    FUNCTION(ucc_context_create,
             ucc_status_t(ucc_lib_h, const ucc_context_params_t *, const ucc_context_config_h, ucc_context_h *));
    FUNCTION(ucc_context_progress, ucc_status_t(ucc_context_h));
    FUNCTION(ucc_context_destroy, ucc_status_t(ucc_context_h));
    FUNCTION(ucc_context_get_attr, ucc_status_t(ucc_context_h, ucc_context_attr_t *));
    FUNCTION(ucc_team_create_post, ucc_status_t(ucc_context_h *, uint32_t, const ucc_team_params_t *, ucc_team_h *));
    FUNCTION(ucc_team_create_test, ucc_status_t(ucc_team_h));
    FUNCTION(ucc_team_destroy, ucc_status_t(ucc_team_h));
    FUNCTION(ucc_team_get_attr, ucc_status_t(ucc_team_h, ucc_team_attr_t *));
    FUNCTION(ucc_team_create_from_parent, ucc_status_t(uint64_t, uint32_t, ucc_team_h, ucc_team_h *));
    FUNCTION(ucc_collective_init, ucc_status_t(ucc_coll_args_t *, ucc_coll_req_h *, ucc_team_h));
    FUNCTION(ucc_collective_post, ucc_status_t(ucc_coll_req_h));
    FUNCTION(ucc_collective_init_and_post, ucc_status_t(ucc_coll_args_t *, ucc_coll_req_h *, ucc_team_h));
    SAME(__typeof__(ucc_collective_test), ucc_status_t(ucc_coll_req_h request));
    FUNCTION(ucc_collective_finalize, ucc_status_t(ucc_coll_req_h));
    FUNCTION(ucc_ee_create, ucc_status_t(ucc_team_h, const ucc_ee_params_t *, ucc_ee_h *));
    FUNCTION(ucc_ee_destroy, ucc_status_t(ucc_ee_h));
    FUNCTION(ucc_ee_get_event, ucc_status_t(ucc_ee_h, ucc_ev_t **));
    FUNCTION(ucc_ee_ack_event, ucc_status_t(ucc_ee_h, ucc_ev_t *));
    FUNCTION(ucc_ee_set_event, ucc_status_t(ucc_ee_h, ucc_ev_t *));
    FUNCTION(ucc_ee_wait, ucc_status_t(ucc_ee_h, ucc_ev_t *));
    FUNCTION(ucc_collective_triggered_post, ucc_status_t(ucc_ee_h, ucc_ev_t *));
    FUNCTION(ucc_mem_map, ucc_status_t(ucc_context_h, ucc_mem_map_mode_t, const ucc_mem_map_params_t *, size_t *,
                                       ucc_mem_map_mem_h *));
    FUNCTION(ucc_mem_unmap, ucc_status_t(ucc_mem_map_mem_h *));
}

static void check_collective_structures(void)
{
    SAME(ucc_coll_args_t, struct ucc_coll_args);
    FIELD(ucc_coll_args_t, 0, mask, uint64_t);
    FIELD(ucc_coll_args_t, 8, coll_type, ucc_coll_type_t);
    FIELD(ucc_coll_args_t, 16, src.info, ucc_coll_buffer_info_t);
    FIELD(ucc_coll_args_t, 16, src.info_v, ucc_coll_buffer_info_v_t);
    FIELD(ucc_coll_args_t, 56, dst.info, ucc_coll_buffer_info_t);
    FIELD(ucc_coll_args_t, 56, dst.info_v, ucc_coll_buffer_info_v_t);
    FIELD(ucc_coll_args_t, 96, op, ucc_reduction_op_t);
    FIELD(ucc_coll_args_t, 104, flags, uint64_t);
    FIELD(ucc_coll_args_t, 112, root, uint64_t);
    FIELD(ucc_coll_args_t, 120, error_type, ucc_error_type_t);
    FIELD(ucc_coll_args_t, 124, tag16, uint16_t);
    FIELD(ucc_coll_args_t, 128, global_work_buffer, void *);
    FIELD(ucc_coll_args_t, 136, cb, ucc_coll_callback_t);
    FIELD(ucc_coll_args_t, 152, timeout, double);
    FIELD(ucc_coll_args_t, 160, active_set.start, uint64_t);
    FIELD(ucc_coll_args_t, 168, active_set.stride, int64_t);
    FIELD(ucc_coll_args_t, 176, active_set.size, uint64_t);
    FIELD(ucc_coll_args_t, 184, src_memh.local_memh, ucc_mem_map_mem_h);
    FIELD(ucc_coll_args_t, 184, src_memh.global_memh, ucc_mem_map_mem_h *);
    FIELD(ucc_coll_args_t, 192, dst_memh.local_memh, ucc_mem_map_mem_h);
    FIELD(ucc_coll_args_t, 192, dst_memh.global_memh, ucc_mem_map_mem_h *);
    SAME(ucc_coll_buffer_info_t, struct ucc_coll_buffer_info);
    VALUE(sizeof(ucc_coll_buffer_info_t), 32);
    FIELD(ucc_coll_buffer_info_t, 0, buffer, void *);
    FIELD(ucc_coll_buffer_info_t, 8, count, ucc_count_t);
    FIELD(ucc_coll_buffer_info_t, 16, datatype, ucc_datatype_t);
    FIELD(ucc_coll_buffer_info_t, 24, mem_type, ucc_memory_type_t);
    SAME(ucc_coll_buffer_info_v_t, struct ucc_coll_buffer_info_v);
    VALUE(sizeof(ucc_coll_buffer_info_v_t), 40);
    FIELD(ucc_coll_buffer_info_v_t, 0, buffer, void *);
    FIELD(ucc_coll_buffer_info_v_t, 8, counts, ucc_count_t *);
    FIELD(ucc_coll_buffer_info_v_t, 16, displacements, ucc_aint_t *);
    FIELD(ucc_coll_buffer_info_v_t, 24, datatype, ucc_datatype_t);
    FIELD(ucc_coll_buffer_info_v_t, 32, mem_type, ucc_memory_type_t);
    SAME(ucc_ee_params_t, struct ucc_ee_params);
    VALUE(sizeof(ucc_ee_params_t), 24);
    FIELD(ucc_ee_params_t, 0, ee_type, ucc_ee_type_t);
    FIELD(ucc_ee_params_t, 8, ee_context, void *);
    FIELD(ucc_ee_params_t, 16, ee_context_size, size_t);
    SAME(ucc_ev_t, struct ucc_event);
    VALUE(sizeof(ucc_ev_t), 32);
    FIELD(ucc_ev_t, 0, ev_type, ucc_event_type_t);
    FIELD(ucc_ev_t, 8, ev_context, void *);
    FIELD(ucc_ev_t, 16, ev_context_size, size_t);
    FIELD(ucc_ev_t, 24, req, ucc_coll_req_h);
    SAME(ucc_generic_dt_ops_t, struct ucc_generic_dt_ops);
    VALUE(sizeof(ucc_generic_dt_ops_t), 88);
    FIELD(ucc_generic_dt_ops_t, 0, mask, uint64_t);
    FIELD(ucc_generic_dt_ops_t, 8, flags, uint64_t);
    FIELD(ucc_generic_dt_ops_t, 16, contig_size, size_t);
    FIELD(ucc_generic_dt_ops_t, 24, start_pack, void *(*)(void *, const void *, size_t));
    FIELD(ucc_generic_dt_ops_t, 32, start_unpack, void *(*)(void *, void *, size_t));
    FIELD(ucc_generic_dt_ops_t, 40, packed_size, size_t(*)(void *));
    FIELD(ucc_generic_dt_ops_t, 48, pack, size_t(*)(void *, size_t, void *, size_t));
    FIELD(ucc_generic_dt_ops_t, 56, unpack, ucc_status_t(*)(void *, size_t, const void *, size_t));
    FIELD(ucc_generic_dt_ops_t, 64, finish, void (*)(void *));
    FIELD(ucc_generic_dt_ops_t, 72, reduce.cb, ucc_status_t(*)(const ucc_reduce_cb_params_t *));
    FIELD(ucc_generic_dt_ops_t, 80, reduce.cb_ctx, void *);
    SAME(ucc_reduce_cb_params_t, struct ucc_reduce_cb_params);
    VALUE(sizeof(ucc_reduce_cb_params_t), 72);
    FIELD(ucc_reduce_cb_params_t, 0, mask, uint64_t);
    FIELD(ucc_reduce_cb_params_t, 8, src1, void *);
    FIELD(ucc_reduce_cb_params_t, 16, src2, void *);
    FIELD(ucc_reduce_cb_params_t, 24, dst, void *);
    FIELD(ucc_reduce_cb_params_t, 32, n_vectors, size_t);
    FIELD(ucc_reduce_cb_params_t, 40, count, size_t);
    FIELD(ucc_reduce_cb_params_t, 48, stride, size_t);
    FIELD(ucc_reduce_cb_params_t, 56, dt, ucc_dt_generic_t *);
    FIELD(ucc_reduce_cb_params_t, 64, cb_ctx, void *);
    SAME(ucc_coll_callback_t, struct ucc_coll_callback);
    VALUE(sizeof(ucc_coll_callback_t), 16);
    FIELD(ucc_coll_callback_t, 0, cb, void (*)(void *, ucc_status_t));
    FIELD(ucc_coll_callback_t, 8, data, void *);
    SAME(ucc_coll_req_t, struct ucc_coll_req);
    VALUE(sizeof(ucc_coll_req_t), 4);
    FIELD(ucc_coll_req_t, 0, status, ucc_status_t);
}

static void check_setup_structures(void)
{
    SAME(ucc_context_attr_t, struct ucc_context_attr);
    VALUE(sizeof(ucc_context_attr_t), 40);
    FIELD(ucc_context_attr_t, 0, mask, uint64_t);
    FIELD(ucc_context_attr_t, 8, type, ucc_context_type_t);
    FIELD(ucc_context_attr_t, 12, sync_type, ucc_coll_sync_type_t);
    FIELD(ucc_context_attr_t, 16, ctx_addr, ucc_context_addr_h);
    FIELD(ucc_context_attr_t, 24, ctx_addr_len, ucc_context_addr_len_t);
    FIELD(ucc_context_attr_t, 32, global_work_buffer_size, uint64_t);
    SAME(ucc_context_params_t, struct ucc_context_params);
    VALUE(sizeof(ucc_context_params_t), 80);
    FIELD(ucc_context_params_t, 0, mask, uint64_t);
    FIELD(ucc_context_params_t, 8, type, ucc_context_type_t);
    FIELD(ucc_context_params_t, 12, sync_type, ucc_coll_sync_type_t);
    FIELD(ucc_context_params_t, 16, oob, ucc_context_oob_coll_t);
    FIELD(ucc_context_params_t, 56, ctx_id, uint64_t);
    FIELD(ucc_context_params_t, 64, mem_params, ucc_mem_map_params_t);
    SAME(ucc_lib_attr_t, struct ucc_lib_attr);
    VALUE(sizeof(ucc_lib_attr_t), 40);
    FIELD(ucc_lib_attr_t, 0, mask, uint64_t);
    FIELD(ucc_lib_attr_t, 8, thread_mode, ucc_thread_mode_t);
    FIELD(ucc_lib_attr_t, 16, coll_types, uint64_t);
    FIELD(ucc_lib_attr_t, 24, reduction_types, uint64_t);
    FIELD(ucc_lib_attr_t, 32, sync_type, ucc_coll_sync_type_t);
    SAME(ucc_lib_params_t, struct ucc_lib_params);
    VALUE(sizeof(ucc_lib_params_t), 40);
    FIELD(ucc_lib_params_t, 0, mask, uint64_t);
    FIELD(ucc_lib_params_t, 8, thread_mode, ucc_thread_mode_t);
    FIELD(ucc_lib_params_t, 16, coll_types, uint64_t);
    FIELD(ucc_lib_params_t, 24, reduction_types, uint64_t);
    FIELD(ucc_lib_params_t, 32, sync_type, ucc_coll_sync_type_t);
    SAME(ucc_mem_map_params_t, struct ucc_mem_map_params);
    VALUE(sizeof(ucc_mem_map_params_t), 16);
    FIELD(ucc_mem_map_params_t, 0, segments, ucc_mem_map_t *);
    FIELD(ucc_mem_map_params_t, 8, n_segments, uint64_t);
    SAME(ucc_mem_map_t, struct ucc_mem_map);
    VALUE(sizeof(ucc_mem_map_t), 16);
    FIELD(ucc_mem_map_t, 0, address, void *);
    FIELD(ucc_mem_map_t, 8, len, size_t);
    SAME(ucc_oob_coll_t, struct ucc_oob_coll);
    VALUE(sizeof(ucc_oob_coll_t), 40);
    FIELD(ucc_oob_coll_t, 0, allgather, ucc_status_t(*)(void *, void *, size_t, void *, void **));
    FIELD(ucc_oob_coll_t, 8, req_test, ucc_status_t(*)(void *));
    FIELD(ucc_oob_coll_t, 16, req_free, ucc_status_t(*)(void *));
    FIELD(ucc_oob_coll_t, 24, coll_info, void *);
    FIELD(ucc_oob_coll_t, 32, n_oob_eps, uint32_t);
    FIELD(ucc_oob_coll_t, 36, oob_ep, uint32_t);
    SAME(ucc_team_attr_t, struct ucc_team_attr);
    VALUE(sizeof(ucc_team_attr_t), 72);
    FIELD(ucc_team_attr_t, 0, mask, uint64_t);
    FIELD(ucc_team_attr_t, 8, ordering, ucc_post_ordering_t);
    FIELD(ucc_team_attr_t, 16, outstanding_colls, uint64_t);
    FIELD(ucc_team_attr_t, 24, ep, uint64_t);
    FIELD(ucc_team_attr_t, 32, ep_range, ucc_ep_range_type_t);
    FIELD(ucc_team_attr_t, 36, sync_type, ucc_coll_sync_type_t);
    FIELD(ucc_team_attr_t, 40, mem_params, ucc_mem_map_params_t);
    FIELD(ucc_team_attr_t, 56, size, uint32_t);
    FIELD(ucc_team_attr_t, 64, eps, uint64_t *);
    SAME(ucc_team_p2p_conn_t, struct ucc_team_p2p_conn);
    VALUE(sizeof(ucc_team_p2p_conn_t), 40);
    FIELD(ucc_team_p2p_conn_t, 0, conn_info_lookup, int (*)(void *, uint64_t, ucc_p2p_conn_t **, void *));
    FIELD(ucc_team_p2p_conn_t, 8, conn_info_release, int (*)(ucc_p2p_conn_t *));
    FIELD(ucc_team_p2p_conn_t, 16, conn_ctx, void *);
    FIELD(ucc_team_p2p_conn_t, 24, req_test, ucc_status_t(*)(void *));
    FIELD(ucc_team_p2p_conn_t, 32, req_free, ucc_status_t(*)(void *));
    SAME(ucc_team_params_t, struct ucc_team_params);
    VALUE(sizeof(ucc_team_params_t), 208);
    FIELD(ucc_team_params_t, 0, mask, uint64_t);
    FIELD(ucc_team_params_t, 8, flags, uint64_t);
    FIELD(ucc_team_params_t, 16, ordering, ucc_post_ordering_t);
    FIELD(ucc_team_params_t, 24, outstanding_colls, uint64_t);
    FIELD(ucc_team_params_t, 32, ep, uint64_t);
    FIELD(ucc_team_params_t, 40, ep_list, uint64_t *);
    FIELD(ucc_team_params_t, 48, ep_range, ucc_ep_range_type_t);
    FIELD(ucc_team_params_t, 56, team_size, uint64_t);
    FIELD(ucc_team_params_t, 64, sync_type, ucc_coll_sync_type_t);
    FIELD(ucc_team_params_t, 72, oob, ucc_team_oob_coll_t);
    FIELD(ucc_team_params_t, 112, p2p_conn, ucc_team_p2p_conn_t);
    FIELD(ucc_team_params_t, 152, mem_params, ucc_mem_map_params_t);
    FIELD(ucc_team_params_t, 168, ep_map, ucc_ep_map_t);
    FIELD(ucc_team_params_t, 200, id, uint64_t);
    VALUE(sizeof(struct ucc_ep_map_array), 16);
    FIELD(struct ucc_ep_map_array, 0, map, void *);
    FIELD(struct ucc_ep_map_array, 8, elem_size, size_t);
    VALUE(sizeof(struct ucc_ep_map_cb), 16);
    FIELD(struct ucc_ep_map_cb, 0, cb, uint64_t(*)(uint64_t, void *));
    FIELD(struct ucc_ep_map_cb, 8, cb_ctx, void *);
    VALUE(sizeof(struct ucc_ep_map_strided), 16);
    FIELD(struct ucc_ep_map_strided, 0, start, uint64_t);
    FIELD(struct ucc_ep_map_strided, 8, stride, int64_t);
    VALUE(sizeof(struct ucc_ep_map_t), 32);
    FIELD(struct ucc_ep_map_t, 0, type, ucc_ep_map_type_t);
    FIELD(struct ucc_ep_map_t, 8, ep_num, uint64_t);
    FIELD(struct ucc_ep_map_t, 16, strided, struct ucc_ep_map_strided);
    FIELD(struct ucc_ep_map_t, 16, array, struct ucc_ep_map_array);
    FIELD(struct ucc_ep_map_t, 16, cb, struct ucc_ep_map_cb);
}

static void check_enumerations(void)
{
    VALUE(sizeof(ucc_coll_args_flags_t), 4);
    VALUE(UCC_COLL_ARGS_FLAG_IN_PLACE, 1);
    VALUE(UCC_COLL_ARGS_FLAG_PERSISTENT, 2);
    VALUE(UCC_COLL_ARGS_FLAG_COUNT_64BIT, 4);
    VALUE(UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT, 8);
    VALUE(UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER, 16);
    VALUE(UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER, 32);
    VALUE(UCC_COLL_ARGS_FLAG_TIMEOUT, 64);
    VALUE(UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS, 128);
    VALUE(UCC_COLL_ARGS_FLAG_SRC_MEMH_GLOBAL, 256);
    VALUE(UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL, 512);
    VALUE(sizeof(ucc_coll_args_hints_t), 4);
    VALUE(UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU, 16777216);
    VALUE(UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_GPU, 33554432);
    VALUE(UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY, 67108864);
    VALUE(UCC_COLL_ARGS_HINT_CONTIG_SRC_BUFFER, 16);
    VALUE(UCC_COLL_ARGS_HINT_CONTIG_DST_BUFFER, 32);
    VALUE(sizeof(ucc_coll_sync_type_t), 4);
    VALUE(UCC_NO_SYNC_COLLECTIVES, 0);
    VALUE(UCC_SYNC_COLLECTIVES, 1);
    VALUE(sizeof(ucc_coll_type_t), 4);
    VALUE(UCC_COLL_TYPE_ALLGATHER, 1);
    VALUE(UCC_COLL_TYPE_ALLGATHERV, 2);
    VALUE(UCC_COLL_TYPE_ALLREDUCE, 4);
    VALUE(UCC_COLL_TYPE_ALLTOALL, 8);
    VALUE(UCC_COLL_TYPE_ALLTOALLV, 16);
    VALUE(UCC_COLL_TYPE_BARRIER, 32);
    VALUE(UCC_COLL_TYPE_BCAST, 64);
    VALUE(UCC_COLL_TYPE_FANIN, 128);
    VALUE(UCC_COLL_TYPE_FANOUT, 256);
    VALUE(UCC_COLL_TYPE_GATHER, 512);
    VALUE(UCC_COLL_TYPE_GATHERV, 1024);
    VALUE(UCC_COLL_TYPE_REDUCE, 2048);
    VALUE(UCC_COLL_TYPE_REDUCE_SCATTER, 4096);
    VALUE(UCC_COLL_TYPE_REDUCE_SCATTERV, 8192);
    VALUE(UCC_COLL_TYPE_SCATTER, 16384);
    VALUE(UCC_COLL_TYPE_SCATTERV, 32768);
    VALUE(UCC_COLL_TYPE_LAST, 32769);
    VALUE(sizeof(ucc_context_type_t), 4);
    VALUE(UCC_CONTEXT_EXCLUSIVE, 0);
    VALUE(UCC_CONTEXT_SHARED, 1);
    SAME(ucc_ee_type_t, enum ucc_ee_type);
    VALUE(sizeof(ucc_ee_type_t), 4);
    VALUE(UCC_EE_FIRST, 0);
    VALUE(UCC_EE_CUDA_STREAM, 0);
    VALUE(UCC_EE_CPU_THREAD, 1);
    VALUE(UCC_EE_ROCM_STREAM, 2);
    VALUE(UCC_EE_LAST, 3);
    VALUE(UCC_EE_UNKNOWN, 3);
    VALUE(sizeof(ucc_ep_map_type_t), 4);
    VALUE(UCC_EP_MAP_FULL, 1);
    VALUE(UCC_EP_MAP_STRIDED, 2);
    VALUE(UCC_EP_MAP_ARRAY, 3);
    VALUE(UCC_EP_MAP_CB, 4);
    VALUE(sizeof(ucc_ep_range_type_t), 4);
    VALUE(UCC_COLLECTIVE_EP_RANGE_CONTIG, 0);
    VALUE(UCC_COLLECTIVE_EP_RANGE_NONCONTIG, 1);
    VALUE(sizeof(ucc_error_type_t), 4);
    VALUE(UCC_ERR_TYPE_LOCAL, 0);
    VALUE(UCC_ERR_TYPE_GLOBAL, 1);
    SAME(ucc_event_type_t, enum ucc_event_type);
    VALUE(sizeof(ucc_event_type_t), 4);
    VALUE(UCC_EVENT_COLLECTIVE_POST, 1);
    VALUE(UCC_EVENT_COLLECTIVE_COMPLETE, 2);
    VALUE(UCC_EVENT_COMPUTE_COMPLETE, 4);
    VALUE(UCC_EVENT_OVERFLOW, 8);
    VALUE(sizeof(ucc_generic_dt_ops_flags_t), 4);
    VALUE(UCC_GENERIC_DT_OPS_FLAG_CONTIG, 1);
    VALUE(UCC_GENERIC_DT_OPS_FLAG_REDUCE, 2);
    VALUE(sizeof(ucc_mem_map_mode_t), 4);
    VALUE(UCC_MEM_MAP_MODE_EXPORT, 0);
    VALUE(UCC_MEM_MAP_MODE_IMPORT, 1);
    VALUE(UCC_MEM_MAP_MODE_EXPORT_OFFLOAD, 2);
    VALUE(UCC_MEM_MAP_MODE_IMPORT_OFFLOAD, 3);
    VALUE(UCC_MEM_MAP_MODE_LAST, 4);
    SAME(ucc_memory_type_t, enum ucc_memory_type);
    VALUE(sizeof(ucc_memory_type_t), 4);
    VALUE(UCC_MEMORY_TYPE_HOST, 0);
    VALUE(UCC_MEMORY_TYPE_CUDA, 1);
    VALUE(UCC_MEMORY_TYPE_CUDA_MANAGED, 2);
    VALUE(UCC_MEMORY_TYPE_ROCM, 3);
    VALUE(UCC_MEMORY_TYPE_ROCM_MANAGED, 4);
    VALUE(UCC_MEMORY_TYPE_LAST, 5);
    VALUE(UCC_MEMORY_TYPE_UNKNOWN, 5);
    VALUE(sizeof(ucc_post_ordering_t), 4);
    VALUE(UCC_COLLECTIVE_POST_ORDERED, 0);
    VALUE(UCC_COLLECTIVE_POST_UNORDERED, 1);
    VALUE(UCC_COLLECTIVE_INIT_ORDERED, 2);
    VALUE(UCC_COLLECTIVE_INIT_UNORDERED, 3);
    VALUE(UCC_COLLECTIVE_INIT_AND_POST_ORDERED, 4);
    VALUE(UCC_COLLECTIVE_INIT_AND_POST_UNORDERED, 5);
    VALUE(sizeof(ucc_reduction_op_t), 4);
    VALUE(UCC_OP_SUM, 0);
    VALUE(UCC_OP_PROD, 1);
    VALUE(UCC_OP_MAX, 2);
    VALUE(UCC_OP_MIN, 3);
    VALUE(UCC_OP_LAND, 4);
    VALUE(UCC_OP_LOR, 5);
    VALUE(UCC_OP_LXOR, 6);
    VALUE(UCC_OP_BAND, 7);
    VALUE(UCC_OP_BOR, 8);
    VALUE(UCC_OP_BXOR, 9);
    VALUE(UCC_OP_MAXLOC, 10);
    VALUE(UCC_OP_MINLOC, 11);
    VALUE(UCC_OP_AVG, 12);
    VALUE(UCC_OP_LAST, 13);
    VALUE(sizeof(ucc_thread_mode_t), 4);
    VALUE(UCC_THREAD_SINGLE, 0);
    VALUE(UCC_THREAD_FUNNELED, 1);
    VALUE(UCC_THREAD_MULTIPLE, 2);
}

static void check_masks_and_statuses(void)
{
    VALUE(sizeof(ucc_config_print_flags_t), 4);
    VALUE(UCC_CONFIG_PRINT_CONFIG, 1);
    VALUE(UCC_CONFIG_PRINT_HEADER, 2);
    VALUE(UCC_CONFIG_PRINT_DOC, 4);
    VALUE(UCC_CONFIG_PRINT_HIDDEN, 8);
    VALUE(sizeof(ucc_dt_type_t), 4);
    VALUE(UCC_DATATYPE_PREDEFINED, 0);
    VALUE(UCC_DATATYPE_GENERIC, 1);
    VALUE(UCC_DATATYPE_SHIFT, 3);
    VALUE(UCC_DATATYPE_CLASS_MASK, 7);
    VALUE(sizeof(ucc_status_t), 4);
    VALUE(UCC_OK, 0);
    VALUE(UCC_INPROGRESS, 1);
    VALUE(UCC_OPERATION_INITIALIZED, 2);
    VALUE(UCC_ERR_NOT_SUPPORTED, -1);
    VALUE(UCC_ERR_NOT_IMPLEMENTED, -2);
    VALUE(UCC_ERR_INVALID_PARAM, -3);
    VALUE(UCC_ERR_NO_MEMORY, -4);
    VALUE(UCC_ERR_NO_RESOURCE, -5);
    VALUE(UCC_ERR_NO_MESSAGE, -6);
    VALUE(UCC_ERR_NOT_FOUND, -7);
    VALUE(UCC_ERR_TIMED_OUT, -8);
    VALUE(UCC_ERR_IO_ERROR, -9);
    VALUE(UCC_ERR_LAST, -100);
    VALUE(sizeof(enum ucc_coll_args_field), 4);
    VALUE(UCC_COLL_ARGS_FIELD_FLAGS, 1);
    VALUE(UCC_COLL_ARGS_FIELD_TAG16, 2);
    VALUE(UCC_COLL_ARGS_FIELD_CB, 4);
    VALUE(UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER, 8);
    VALUE(UCC_COLL_ARGS_FIELD_ACTIVE_SET, 16);
    VALUE(UCC_COLL_ARGS_FIELD_MEM_MAP_SRC_MEMH, 32);
    VALUE(UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH, 64);
    VALUE(sizeof(enum ucc_context_attr_field), 4);
    VALUE(UCC_CONTEXT_ATTR_FIELD_TYPE, 1);
    VALUE(UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE, 2);
    VALUE(UCC_CONTEXT_ATTR_FIELD_CTX_ADDR, 4);
    VALUE(UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN, 8);
    VALUE(UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE, 16);
    VALUE(sizeof(enum ucc_context_params_field), 4);
    VALUE(UCC_CONTEXT_PARAM_FIELD_TYPE, 1);
    VALUE(UCC_CONTEXT_PARAM_FIELD_SYNC_TYPE, 2);
    VALUE(UCC_CONTEXT_PARAM_FIELD_OOB, 4);
    VALUE(UCC_CONTEXT_PARAM_FIELD_ID, 8);
    VALUE(UCC_CONTEXT_PARAM_FIELD_MEM_PARAMS, 16);
    VALUE(sizeof(enum ucc_generic_dt_ops_field), 4);
    VALUE(UCC_GENERIC_DT_OPS_FIELD_FLAGS, 1);
    VALUE(sizeof(enum ucc_lib_attr_field), 4);
    VALUE(UCC_LIB_ATTR_FIELD_THREAD_MODE, 1);
    VALUE(UCC_LIB_ATTR_FIELD_COLL_TYPES, 2);
    VALUE(UCC_LIB_ATTR_FIELD_REDUCTION_TYPES, 4);
    VALUE(UCC_LIB_ATTR_FIELD_SYNC_TYPE, 8);
    VALUE(sizeof(enum ucc_lib_params_field), 4);
    VALUE(UCC_LIB_PARAM_FIELD_THREAD_MODE, 1);
    VALUE(UCC_LIB_PARAM_FIELD_COLL_TYPES, 2);
    VALUE(UCC_LIB_PARAM_FIELD_REDUCTION_TYPES, 4);
    VALUE(UCC_LIB_PARAM_FIELD_SYNC_TYPE, 8);
    VALUE(sizeof(enum ucc_team_attr_field), 4);
    VALUE(UCC_TEAM_ATTR_FIELD_POST_ORDERING, 1);
    VALUE(UCC_TEAM_ATTR_FIELD_OUTSTANDING_CALLS, 2);
    VALUE(UCC_TEAM_ATTR_FIELD_EP, 4);
    VALUE(UCC_TEAM_ATTR_FIELD_EP_RANGE, 8);
    VALUE(UCC_TEAM_ATTR_FIELD_SYNC_TYPE, 16);
    VALUE(UCC_TEAM_ATTR_FIELD_MEM_PARAMS, 32);
    VALUE(UCC_TEAM_ATTR_FIELD_SIZE, 64);
    VALUE(UCC_TEAM_ATTR_FIELD_EPS, 128);
    VALUE(sizeof(enum ucc_team_flags), 4);
    VALUE(UCC_TEAM_FLAG_COLL_WORK_BUFFER, 1);
    VALUE(sizeof(enum ucc_team_params_field), 4);
    VALUE(UCC_TEAM_PARAM_FIELD_ORDERING, 1);
    VALUE(UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS, 2);
    VALUE(UCC_TEAM_PARAM_FIELD_EP, 4);
    VALUE(UCC_TEAM_PARAM_FIELD_EP_LIST, 8);
    VALUE(UCC_TEAM_PARAM_FIELD_EP_RANGE, 16);
    VALUE(UCC_TEAM_PARAM_FIELD_TEAM_SIZE, 32);
    VALUE(UCC_TEAM_PARAM_FIELD_SYNC_TYPE, 64);
    VALUE(UCC_TEAM_PARAM_FIELD_OOB, 128);
    VALUE(UCC_TEAM_PARAM_FIELD_P2P_CONN, 256);
    VALUE(UCC_TEAM_PARAM_FIELD_MEM_PARAMS, 512);
    VALUE(UCC_TEAM_PARAM_FIELD_EP_MAP, 1024);
    VALUE(UCC_TEAM_PARAM_FIELD_ID, 2048);
    VALUE(UCC_TEAM_PARAM_FIELD_FLAGS, 4096);
}

static void check_types_and_macros(void)
{
    SAME(ucc_context_oob_coll_t, ucc_oob_coll_t);
    SAME(ucc_datatype_t, uint64_t);
    SAME(ucc_mem_map_mem_h, void *);
    SAME(ucc_team_oob_coll_t, ucc_oob_coll_t);
    SAME(ucc_aint_t, uint64_t);
    SAME(ucc_coll_req_h, struct ucc_coll_req *);
    SAME(ucc_context_addr_h, void *);
    SAME(ucc_context_addr_len_t, size_t);
    SAME(ucc_context_config_h, struct ucc_context_config *);
    SAME(ucc_context_h, struct ucc_context *);
    SAME(ucc_count_t, uint64_t);
    SAME(ucc_dt_generic_t, struct ucc_dt_generic);
    SAME(ucc_ee_h, struct ucc_ee *);
    SAME(ucc_lib_config_h, struct ucc_lib_config *);
    SAME(ucc_lib_h, struct ucc_lib_info *);
    SAME(ucc_mem_h, struct ucc_mem_handle *);
    SAME(ucc_p2p_conn_t, void *);
    SAME(ucc_team_h, struct ucc_team *);
    SAME(ucc_ep_map_t, struct ucc_ep_map_t);
    VALUE(UCC_DT_INT8, 0);
    VALUE(UCC_DT_INT16, 8);
    VALUE(UCC_DT_INT32, 16);
    VALUE(UCC_DT_INT64, 24);
    VALUE(UCC_DT_INT128, 32);
    VALUE(UCC_DT_UINT8, 40);
    VALUE(UCC_DT_UINT16, 48);
    VALUE(UCC_DT_UINT32, 56);
    VALUE(UCC_DT_UINT64, 64);
    VALUE(UCC_DT_UINT128, 72);
    VALUE(UCC_DT_FLOAT16, 80);
    VALUE(UCC_DT_FLOAT32, 88);
    VALUE(UCC_DT_FLOAT64, 96);
    VALUE(UCC_DT_BFLOAT16, 104);
    VALUE(UCC_DT_FLOAT128, 112);
    VALUE(UCC_DT_FLOAT32_COMPLEX, 120);
    VALUE(UCC_DT_FLOAT64_COMPLEX, 128);
    VALUE(UCC_DT_FLOAT128_COMPLEX, 136);
    VALUE(UCC_PREDEFINED_DT(3), 24);
    VALUE(UCC_DT_PREDEFINED_LAST, 18);
    VALUE(UCC_BIT(40), 0x10000000000);
    VALUE(UCC_MASK(40), 0xffffffffff);
    VALUE(UCC_VERSION_MAJOR_SHIFT, 24);
    VALUE(UCC_VERSION_MINOR_SHIFT, 16);
    VALUE(UCC_API_MAJOR, 1);
    VALUE(UCC_API_MINOR, 8);
    VALUE(UCC_API_VERSION, 0x01080000);
}

static void check_constant_calls(void)
{
    unsigned major, minor, release;
    ucc_get_version(&major, &minor, &release);
    VALUE(major * 10000 + minor * 100 + release, 10800);
    VALUE(strcmp(ucc_get_version_string(), "1.8.0"), 0);
    VALUE(strcmp(UCC_VERSION_STRING, "1.8.0"), 0);
    check(strlen(UCC_GIT_REVISION) > 0, "there is a revision");
    /* One past the last error stands for all unknown values. */
    for (int a = UCC_ERR_IO_ERROR - 1; a <= UCC_OPERATION_INITIALIZED; a++)
        for (int b = a + 1; b <= UCC_OPERATION_INITIALIZED; b++)
            check(strcmp(ucc_status_string(a), ucc_status_string(b)) != 0, "each status has its own string");
}

int main(void)
{
    check_functions();
    check_collective_structures();
    check_setup_structures();
    check_enumerations();
    check_masks_and_statuses();
    check_types_and_macros();
    check_constant_calls();

    SAME(ucc_coll_id_t, uint64_t);
    FIELD(ucc_coll_args_t, 200, tag, uint64_t);
    VALUE(sizeof(ucc_coll_args_t), 208);
    VALUE(UCC_COLL_ARGS_FIELD_TAG, 1 << 30);

    printf("%d of %d checks failed\n", failures, checks);
    return failures != 0;
}
