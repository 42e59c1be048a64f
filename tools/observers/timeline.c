/* UCC_TIMELINE: every collective of every rank, in one file of Chrome's trace events, which Perfetto opens.
 * The file is whole JSON from the start, and after each addition. */
#include "shared_file.h"
#include "watch.h"

#include <inttypes.h>
#include <stdlib.h>

enum { BUFFERED_RUNS = 16384 };

/* Times count from the epoch that the first event names, since a double has no room for nanoseconds since 1970. */
#define OPENING "{\"traceEvents\":[{\"ph\":\"M\",\"name\":\"epoch\",\"pid\":1,\"tid\":1,\"args\":{\"seconds\":"
static const char closing[] = "\n]}\n";

/* A process may hold several ranks. */
struct row {
    struct row *next;
    uint32_t rank;
    int64_t busy_until;
};

struct timeline {
    struct watch watch;
    struct shared_file file;
    int64_t clock_to_wall;
    struct row *rows;
    uint64_t overlaps;
    bool broken;
    size_t count;
    struct run runs[BUFFERED_RUNS];
};

/* Leaves the stream where the next event goes, and returns the file's epoch in seconds. */
static int64_t seek_to_end(FILE *stream)
{
    char opening[sizeof OPENING + 24];
    if (fgets(opening, sizeof opening, stream) && strncmp(opening, OPENING, strlen(OPENING)) == 0 &&
        fseeko(stream, -(off_t)strlen(closing), SEEK_END) == 0)
        return strtoll(opening + strlen(OPENING), NULL, 10);
    /* A day early, so that no event comes before it on a host whose clock is behind. */
    int64_t epoch = nanoseconds(CLOCK_REALTIME) / NS_PER_SECOND - INT64_C(24) * 3600;
    rewind(stream);
    fprintf(stream, OPENING "%" PRId64 "}}", epoch);
    return epoch;
}

/* The trace's process 0 has a meaning of its own, so rank r is process r + 1. */
static void begin_event(FILE *stream, char phase, const char *name, uint32_t rank)
{
    fprintf(stream, ",\n{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32, phase, name, rank + 1,
            rank + 1);
}

static void write_time(FILE *stream, const char *key, int64_t time)
{
    time = time < 0 ? 0 : time;
    fprintf(stream, ",\"%s\":%" PRId64 ".%03d", key, time / 1000, (int)(time % 1000));
}

/* NULL when memory is short. */
static struct row *row_of(struct timeline *timeline, uint32_t rank, FILE *stream)
{
    struct row *row = timeline->rows;
    while (row && row->rank != rank)
        row = row->next;
    if (row || !(row = malloc(sizeof *row)))
        return row;
    *row = (struct row){timeline->rows, rank, 0};
    timeline->rows = row;
    begin_event(stream, 'M', "process_name", rank);
    fprintf(stream, ",\"args\":{\"name\":\"rank %" PRIu32 "\"}}", rank);
    return row;
}

static void write_overlap_edge(FILE *stream, char phase, const struct run *run, uint64_t id, int64_t time)
{
    begin_event(stream, phase, run->request.collective, run->request.context_rank);
    fprintf(stream, ",\"cat\":\"overlapping\",\"id2\":{\"local\":\"0x%" PRIx64 "\"}", id);
    write_time(stream, "ts", time);
}

/* Slices on a row must not overlap, so a run that would becomes a pair of asynchronous events. */
static void write_run(struct timeline *timeline, FILE *stream, const struct run *run, int64_t offset)
{
    const tutti_request_info_t *request = &run->request;
    struct row *row = row_of(timeline, request->context_rank, stream);
    bool fits = row && row->busy_until <= run->posted;
    if (fits) {
        row->busy_until = run->ended;
        begin_event(stream, 'X', request->collective, request->context_rank);
        write_time(stream, "ts", run->posted + offset);
        write_time(stream, "dur", run->ended - run->posted);
    } else {
        write_overlap_edge(stream, 'b', run, ++timeline->overlaps, run->posted + offset);
    }
    fprintf(stream,
            ",\"args\":{\"bytes\":%" PRIu64 ",\"ranks\":%" PRIu32 ",\"members\":\"%08" PRIx32
            "\",\"algorithm\":\"%s %s\",\"status\":%d}}",
            request->bytes, request->size, (uint32_t)request->members, request->component, request->algorithm,
            (int)run->status);
    if (!fits) {
        write_overlap_edge(stream, 'e', run, timeline->overlaps, run->ended + offset);
        fputc('}', stream);
    }
}

static bool append_runs(struct timeline *timeline)
{
    FILE *stream = shared_file_open(&timeline->file);
    if (!stream)
        return false;
    int64_t offset = timeline->clock_to_wall - seek_to_end(stream) * NS_PER_SECOND;
    for (size_t i = 0; i < timeline->count; i++)
        write_run(timeline, stream, &timeline->runs[i], offset);
    fputs(closing, stream);
    return shared_file_close(&timeline->file, stream, true);
}

static void write_out(struct watch *watch)
{
    struct timeline *timeline = (struct timeline *)watch;
    if (timeline->count && !timeline->broken)
        timeline->broken = !append_runs(timeline);
    timeline->count = 0;
}

static void record(struct watch *watch, const struct run *run)
{
    struct timeline *timeline = (struct timeline *)watch;
    timeline->runs[timeline->count++] = *run;
    if (timeline->count == BUFFERED_RUNS)
        write_out(watch);
}

static ucc_status_t start(tutti_link_t *self, const char *path)
{
    struct timeline *timeline = calloc(1, sizeof *timeline);
    if (!timeline)
        return UCC_ERR_NO_MEMORY;
    if (!shared_file_create(&timeline->file, path, "", self->services) || !append_runs(timeline)) {
        free(timeline);
        return UCC_ERR_IO_ERROR;
    }
    timeline->clock_to_wall = nanoseconds(CLOCK_REALTIME) - nanoseconds(CLOCK_MONOTONIC);
    timeline->watch = (struct watch){record, write_out};
    watch_start(self, &timeline->watch);
    return UCC_OK;
}

const tutti_tool_t tutti_tool = {TUTTI_TOOL_VERSION, "timeline", start, watch_stop};
