/* Finds journals through /proc and copies them. The processes take no part, so stopped ones can be read too. */
#include "live.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MICROSECONDS_BETWEEN_LOOKS = 200000 };

/* Returns the length of the text. */
static size_t read_text(int process, const char *name, char *text, size_t capacity)
{
    snprintf(text, capacity, "/proc/%d/%s", process, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, capacity - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return strlen(text);
}

/* The kernel cuts a name after 15 bytes, even within a character. The first argument usually has the rest. */
static void read_command(struct snapshot *snapshot)
{
    char *name = snapshot->command, program[PATH_MAX];
    size_t length = read_text(snapshot->process, "comm", name, sizeof snapshot->command);
    if (length)
        name[--length] = '\0'; /* the newline */
    read_text(snapshot->process, "cmdline", program, sizeof program);
    if (length == 15 && !strncmp(basename(program), name, length))
        snprintf(name, sizeof snapshot->command, "%s", basename(program));
    /* Control characters would steer the terminal. */
    for (unsigned char *at = (unsigned char *)name; *at; at++)
        if (*at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0))
            *at = '?';
}

static bool read_status(struct snapshot *snapshot)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", snapshot->process);
    FILE *status = fopen(line, "re");
    if (!status)
        return false;
    snapshot->process_as_it_knows_itself = snapshot->process;
    while (fgets(line, sizeof line, status)) {
        char state;
        if (sscanf(line, "State:\t%c", &state) == 1)
            snapshot->stopped = state == 'T' || state == 't';
        if (strncmp(line, "NSpid:\t", 7) == 0)
            snapshot->process_as_it_knows_itself = (int)strtol(strrchr(line, '\t'), NULL, 10);
    }
    fclose(status);
    read_command(snapshot);
    return true;
}

/* The writer may lap the ring during the copy, so the posts are read between two readings of their count. */
static bool copy_journal(struct snapshot *snapshot, int file)
{
    struct journal *journal = &snapshot->journal;
    uint64_t before, after;
    if (pread(file, &before, sizeof before, offsetof(struct journal, post_count)) != sizeof before ||
        pread(file, journal, sizeof *journal, 0) != sizeof *journal ||
        pread(file, &after, sizeof after, offsetof(struct journal, post_count)) != sizeof after)
        return false;
    journal->post_count = before;
    snapshot->first_post = after < JOURNAL_POSTS ? 0 : min_size(after - JOURNAL_POSTS + 1, before);
    return before <= after && journal->magic == JOURNAL_MAGIC && journal->team_slots <= JOURNAL_TEAMS;
}

static bool read_snapshot(struct snapshot *snapshot)
{
    int file = open(snapshot->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct stat about;
    bool same_file = fstat(file, &about) == 0 && S_ISREG(about.st_mode) && about.st_uid == geteuid() &&
                     (!snapshot->inode || snapshot->inode == about.st_ino);
    bool copied = same_file && about.st_size == sizeof snapshot->journal && copy_journal(snapshot, file);
    close(file);
    /* One that is just being made has no size or no magic number yet. */
    if (same_file && !copied && about.st_size && (about.st_size != sizeof snapshot->journal || snapshot->journal.magic))
        complain("process %d uses another version of Tutti, and is left out", snapshot->process);
    if (!copied)
        return false;
    snapshot->inode = about.st_ino;
    return read_status(snapshot) && snapshot->journal.process == snapshot->process_as_it_knows_itself;
}

static bool is_journal(DIR *descriptors, const char *name)
{
    static const char expected[] = "/memfd:" JOURNAL_NAME " (deleted)";
    char target[sizeof expected];
    return readlinkat(dirfd(descriptors), name, target, sizeof target) == sizeof expected - 1 &&
           memcmp(target, expected, sizeof expected - 1) == 0;
}

/* Root could read everybody's, and keeps to its own all the same. */
static void scan_process(int process, struct snapshot **list)
{
    char folder[24];
    struct stat about;
    snprintf(folder, sizeof folder, "/proc/%d/fd", process);
    DIR *descriptors = stat(folder, &about) == 0 && about.st_uid == geteuid() ? opendir(folder) : NULL;
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        if (!is_journal(descriptors, entry->d_name))
            continue;
        struct snapshot *snapshot = allocate_or_exit(sizeof *snapshot);
        memset(snapshot, 0, sizeof *snapshot);
        snapshot->next = *list;
        snapshot->process = process;
        snprintf(snapshot->path, sizeof snapshot->path, "%s/%.16s", folder, entry->d_name);
        if (read_snapshot(snapshot))
            *list = snapshot;
        else
            free(snapshot);
    }
    closedir(descriptors);
}

struct snapshot *take_snapshots(void)
{
    struct snapshot *list = NULL;
    DIR *processes = opendir("/proc");
    if (!processes) {
        complain("cannot read /proc");
        return NULL;
    }
    for (const struct dirent *entry; (entry = readdir(processes));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            scan_process((int)strtol(entry->d_name, NULL, 10), &list);
    closedir(processes);
    if (list)
        usleep(MICROSECONDS_BETWEEN_LOOKS);
    for (struct snapshot **link = &list, *snapshot; (snapshot = *link);) {
        snapshot->earlier_count = snapshot->journal.post_count;
        if (read_snapshot(snapshot)) {
            link = &snapshot->next;
        } else {
            *link = snapshot->next;
            free(snapshot);
        }
    }
    return list;
}

size_t list_sightings(const struct seat *seat, struct sighting sightings[MOST_SIGHTINGS])
{
    const struct snapshot *snapshot = seat->snapshot;
    const struct envelope *stalled = seat->team->has_stalled ? &seat->team->stalled : NULL;
    size_t count = 0;
    for (uint64_t number = snapshot->first_post; number < snapshot->journal.post_count; number++) {
        const struct journal_post *post = &snapshot->journal.posts[number % JOURNAL_POSTS];
        if (post->envelope.team != seat->team->serial)
            continue;
        bool pending = post->status == UCC_INPROGRESS;
        sightings[count++] = (struct sighting){&post->envelope, post->status, post->refused,
                                               pending && number < snapshot->earlier_count};
        if (stalled && pending && envelope_same_collective(stalled, &post->envelope))
            stalled = NULL;
    }
    /* Later posts have pushed it out of the ring. */
    if (stalled && snapshot->first_post) {
        memmove(sightings + 1, sightings, count++ * sizeof *sightings);
        sightings[0] = (struct sighting){stalled, UCC_INPROGRESS, false, true};
    }
    return count;
}
