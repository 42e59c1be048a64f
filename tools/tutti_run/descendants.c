#include "run.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/wait.h>

/* Only a child can be waited for, and its id stays its own until then, so no stranger is ever hit. */
static bool is_child(pid_t process)
{
    siginfo_t info;
    return waitid(P_PID, (id_t)process, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static unsigned kill_children(void)
{
    unsigned killed = 0;
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        killed += process > 0 && is_child(process) && kill(process, SIGKILL) == 0;
    }
    closedir(processes);
    return killed;
}

void end_descendants(void)
{
    for (unsigned killed; waitpid(-1, NULL, WNOHANG) >= 0 && (killed = kill_children());)
        while (killed--)
            wait(NULL);
}
