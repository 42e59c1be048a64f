/* UCC_PROFILE: calls, bytes and time by collective and size, and which rank the others waited for.
 *
 * In a collective that needs every rank, all finish at about the same moment, so the one that spent the least time
 * there came last. That needs no common clock. Each rank sums its times over windows of consecutive calls, and the
 * ranks are compared window by window when they add their sums to the totals. */
#include "report.h"
#include "shared_file.h"
#include "watch.h"

#include <inttypes.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

enum { KINDS = 32 /* the bits of a type */, SIZE_CLASSES = 63, WINDOWS = 128 };

static const uint64_t needs_every_rank = UCC_COLL_TYPE_ALLGATHER | UCC_COLL_TYPE_ALLGATHERV | UCC_COLL_TYPE_ALLREDUCE |
                                         UCC_COLL_TYPE_ALLTOALL | UCC_COLL_TYPE_ALLTOALLV | UCC_COLL_TYPE_BARRIER |
                                         UCC_COLL_TYPE_REDUCE_SCATTER | UCC_COLL_TYPE_REDUCE_SCATTERV;

struct cell {
    const char *collective;
    int64_t calls, failed, bytes, ns, longest_ns;
};

/* One rank's times with one set of members. When the windows are full, neighbours merge. */
struct waits {
    struct waits_key {
        uint64_t members, context_rank;
    } key;
    uint32_t size;
    unsigned window_shift; /* a window holds 1 << window_shift calls */
    int64_t calls, last_ended, ns[WINDOWS];
    UT_hash_handle hh;
};

struct profile {
    struct watch watch;
    struct shared_file report, totals;
    bool has_news;
    unsigned writes;
    struct waits *waits;
    struct cell cells[KINDS][SIZE_CLASSES];
};

/* Class 0 is empty, and class c holds up to 1 << (c - 1) bytes. */
static unsigned size_class(uint64_t bytes)
{
    unsigned bits = bytes < 2 ? (unsigned)bytes : 65U - (unsigned)__builtin_clzll(bytes - 1);
    return bits < SIZE_CLASSES ? bits : SIZE_CLASSES - 1;
}

// NOLINTNEXTLINE(readability-function-size): the size is that of the hash macros
static struct waits *waits_of(struct profile *profile, const tutti_request_info_t *request)
{
    struct waits_key key;
    memset(&key, 0, sizeof key);
    key.members = request->members;
    key.context_rank = request->context_rank;
    struct waits *waits;
    HASH_FIND(hh, profile->waits, &key, sizeof key, waits);
    if (waits || !(waits = calloc(1, sizeof *waits)))
        return waits;
    waits->key = key;
    waits->size = request->size;
    HASH_ADD(hh, profile->waits, key, sizeof key, waits);
    if (waits->hh.tbl)
        return waits;
    free(waits);
    return NULL;
}

/* Time in which several calls were pending counts once. */
static void add_wait(struct waits *waits, const struct run *run)
{
    int64_t ns = run->ended - (run->posted > waits->last_ended ? run->posted : waits->last_ended);
    waits->last_ended = run->ended;
    if (waits->calls >> waits->window_shift == WINDOWS) {
        for (size_t i = 0; i < WINDOWS; i++)
            waits->ns[i] = 2 * i < WINDOWS ? waits->ns[2 * i] + waits->ns[2 * i + 1] : 0;
        waits->window_shift++;
    }
    waits->ns[waits->calls++ >> waits->window_shift] += ns;
}

static void record(struct watch *watch, const struct run *run)
{
    struct profile *profile = (struct profile *)watch;
    const tutti_request_info_t *request = &run->request;
    int64_t ns = run->ended - run->posted;
    struct cell *cell = &profile->cells[__builtin_ctz(request->coll_type)][size_class(request->bytes)];
    cell->collective = request->collective;
    cell->calls++;
    cell->failed += run->status != UCC_OK;
    cell->bytes += (int64_t)request->bytes;
    cell->ns += ns;
    cell->longest_ns = ns > cell->longest_ns ? ns : cell->longest_ns;
    profile->has_news = true;

    bool waits_for_all =
        (request->coll_type & needs_every_rank) && request->size > 1 && strcmp(request->algorithm, "empty") != 0;
    struct waits *waits = waits_for_all ? waits_of(profile, request) : NULL;
    if (waits)
        add_wait(waits, run);
}

/* jansson's calls take NULL and fail, so a lack of memory only needs to be noticed at the end of a sequence. */

static json_t *member_or_new(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static bool set_number(json_t *object, const char *key, int64_t number)
{
    return json_object_set_new(object, key, json_integer(number)) == 0;
}

static bool add_number(json_t *object, const char *key, int64_t number)
{
    return set_number(object, key, number_at(object, key) + number);
}

static bool merge_cell(json_t *collectives, const struct cell *cell, unsigned size)
{
    char most_bytes[24];
    snprintf(most_bytes, sizeof most_bytes, "%" PRIu64, (UINT64_C(1) << size) / 2);
    json_t *sums = member_or_new(member_or_new(collectives, cell->collective), most_bytes);
    return add_number(sums, "calls", cell->calls) && add_number(sums, "failed", cell->failed) &&
           add_number(sums, "bytes", cell->bytes) && add_number(sums, "ns", cell->ns) &&
           (cell->longest_ns < number_at(sums, "longest_ns") || set_number(sums, "longest_ns", cell->longest_ns));
}

/* Only ranks that have made the same number of calls have windows that can be compared. */
static bool merge_waits(json_t *teams, const struct waits *waits, unsigned writes)
{
    char key[64];
    snprintf(key, sizeof key, "%08" PRIx32 "-%u-%" PRId64, (uint32_t)waits->key.members, writes, waits->calls);
    json_t *team = member_or_new(teams, key);
    bool first = number_at(team, "reported") == 0;
    bool fine = set_number(team, "ranks", waits->size) && set_number(team, "calls", waits->calls) &&
                add_number(team, "reported", 1) && (!first || json_object_set_new(team, "windows", json_array()) == 0);
    json_t *windows = json_object_get(team, "windows");
    for (size_t i = 0; fine && i <= (size_t)(waits->calls - 1) >> waits->window_shift; i++) {
        if (first)
            json_array_append_new(windows, json_object());
        json_t *window = json_array_get(windows, i);
        fine = add_number(window, "ns", waits->ns[i]);
        if (fine && (first || waits->ns[i] < number_at(window, "least_ns")))
            fine = set_number(window, "least_ns", waits->ns[i]) &&
                   set_number(window, "last_rank", (int64_t)waits->key.context_rank);
    }
    return fine;
}

static bool merge(json_t *totals, const struct profile *profile)
{
    json_t *collectives = member_or_new(totals, "collectives"), *teams = member_or_new(totals, "teams");
    bool fine = add_number(totals, "processes", profile->writes == 0);
    for (unsigned kind = 0; kind < KINDS; kind++)
        for (unsigned size = 0; size < SIZE_CLASSES; size++)
            if (profile->cells[kind][size].calls)
                fine &= merge_cell(collectives, &profile->cells[kind][size], size);
    for (const struct waits *waits = profile->waits; waits; waits = waits->hh.next)
        fine &= merge_waits(teams, waits, profile->writes);
    return fine;
}

/* The lock on the totals also keeps the reports in order, so the last one holds everything. */
static void add_to_files(const struct profile *profile)
{
    FILE *stream = shared_file_open(&profile->totals);
    if (!stream)
        return;
    json_t *totals = json_loadf(stream, 0, NULL);
    totals = totals ? totals : json_object();
    rewind(stream);
    bool written = merge(totals, profile) && json_dumpf(totals, stream, JSON_COMPACT) == 0;
    FILE *report = written ? shared_file_open(&profile->report) : NULL;
    if (report)
        shared_file_close(&profile->report, report, write_report(report, totals));
    shared_file_close(&profile->totals, stream, written);
    json_decref(totals);
}

static void write_out(struct watch *watch)
{
    struct profile *profile = (struct profile *)watch;
    if (!profile->has_news)
        return;
    add_to_files(profile);
    profile->writes++;
    profile->has_news = false;
    memset(profile->cells, 0, sizeof profile->cells);
    struct waits *waits = profile->waits;
    HASH_CLEAR(hh, profile->waits);
    while (waits) {
        struct waits *next = waits->hh.next;
        free(waits);
        waits = next;
    }
}

static ucc_status_t start(tutti_link_t *self, const char *path)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return UCC_ERR_NO_MEMORY;
    if (!shared_file_create(&profile->report, path, "", self->services) ||
        !shared_file_create(&profile->totals, path, ".json", self->services)) {
        free(profile);
        return UCC_ERR_IO_ERROR;
    }
    profile->watch = (struct watch){record, write_out};
    watch_start(self, &profile->watch);
    return UCC_OK;
}

const tutti_tool_t tutti_tool = {TUTTI_TOOL_VERSION, "profile", start, watch_stop};
