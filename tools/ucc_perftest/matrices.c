/* Each line of the file is one alltoallv: what rank 0 sends to each rank, then what rank 1 does, and so on. */
#include "perftest.h"

#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char separators[] = " \t\r\n,;";

/* Returns how many counts the line has, and keeps the first `most`. */
static size_t read_counts(char *line, const char *where, uint64_t *counts, size_t most)
{
    size_t found = 0;
    line[strcspn(line, "#")] = '\0';
    for (char *rest, *word = strtok_r(line, separators, &rest); word; word = strtok_r(NULL, separators, &rest)) {
        uint64_t count = parse_number(where, word, 0, MOST_ELEMENTS);
        if (found++ < most)
            counts[found - 1] = count;
    }
    return found;
}

static bool is_symmetric(const uint64_t *counts, size_t ranks)
{
    for (size_t cell = 0; cell < ranks * ranks; cell++)
        if (counts[cell] != counts[cell % ranks * ranks + cell / ranks])
            return false;
    return true;
}

struct matrices read_matrices(const char *path, uint32_t ranks, bool must_be_symmetric)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    FILE *file = fopen(path, "re");
    if (!file) /* perhaps on this host alone, so each rank speaks */
        err(EXIT_USAGE, "cannot read %s", path);
    struct matrices matrices = {0};
    size_t cells = (size_t)ranks * ranks, capacity = 0;
    char *line = NULL, where[PATH_MAX + 32];
    for (unsigned number = 1; getline(&line, &capacity, file) >= 0; number++) {
        matrices.counts = reallocarray(matrices.counts, matrices.count + 1, cells * sizeof *matrices.counts);
        if (!matrices.counts)
            errx(EXIT_FAILURE, "no memory for the counts of %s", path);
        uint64_t *counts = matrices.counts + matrices.count * cells;
        snprintf(where, sizeof where, "%s:%u: a count", path, number);
        size_t found = read_counts(line + (strncmp(line, byte_order_mark, 3) ? 0 : 3), where, counts, cells);
        if (found && found != cells)
            refuse("%s:%u: there are %zu counts, and %u ranks need %zu", path, number, found, ranks, cells);
        if (found && must_be_symmetric && !is_symmetric(counts, ranks))
            refuse("%s:%u: in place, two ranks must send each other the same count", path, number);
        matrices.count += found > 0;
    }
    if (ferror(file))
        err(EXIT_USAGE, "cannot read %s", path);
    if (!matrices.count)
        refuse("%s has no counts", path);
    free(line);
    fclose(file);
    return matrices;
}
