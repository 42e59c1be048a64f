#include "tl/shm/beacon.h"

#include "util/random.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static pthread_mutex_t beacons_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list beacons = {&beacons, &beacons};

static void lock_beacons(void)
{
    pthread_mutex_lock(&beacons_lock);
}

static void unlock_beacons(void)
{
    pthread_mutex_unlock(&beacons_lock);
}

static void close_sockets(struct beacon *beacon)
{
    if (beacon->socket >= 0)
        close(beacon->socket);
    if (beacon->prober >= 0)
        close(beacon->prober);
    beacon->socket = beacon->prober = -1;
}

static void put_out_in_child(void)
{
    list_for_each (node, &beacons)
        close_sockets(container_of(node, struct beacon, in_process));
    unlock_beacons();
}

static void handle_forks(void)
{
    pthread_atfork(lock_beacons, unlock_beacons, put_out_in_child);
}

static socklen_t address_of(uint64_t name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "tutti-%016" PRIx64, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int beacon_open(struct beacon *beacon)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, handle_forks);
    beacon->name = random_word();
    struct sockaddr_un address;
    socklen_t length = address_of(beacon->name, &address);

    lock_beacons();
    list_append(&beacons, &beacon->in_process);
    beacon->socket = open_socket();
    beacon->prober = beacon->socket < 0 ? -1 : open_socket();
    int error = beacon->prober < 0 || bind(beacon->socket, (struct sockaddr *)&address, length) ? errno : 0;
    unlock_beacons();
    return error;
}

/* A password, and room for one descriptor. */
struct file_message {
    struct msghdr header;
    struct iovec vector;
    uint64_t password;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void prepare(struct file_message *message)
{
    *message = (struct file_message){.vector = {&message->password, sizeof message->password}};
    message->header = (struct msghdr){.msg_iov = &message->vector,
                                      .msg_iovlen = 1,
                                      .msg_control = message->control,
                                      .msg_controllen = CMSG_LEN(sizeof(int))};
}

int beacon_send_file(uint64_t name, uint64_t password, int file)
{
    struct sockaddr_un address;
    struct file_message message;
    prepare(&message);
    message.password = password;
    message.header.msg_name = &address;
    message.header.msg_namelen = address_of(name, &address);
    struct cmsghdr *rights = (struct cmsghdr *)message.control;
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &file, sizeof file);

    /* Unread datagrams count against their socket, so one socket could not serve hundreds of ranks. */
    int sender = open_socket();
    int error = sender < 0 || sendmsg(sender, &message.header, MSG_NOSIGNAL) < 0 ? errno : 0;
    if (sender >= 0)
        close(sender);
    return error;
}

int beacon_receive_file(const struct beacon *beacon, uint64_t password, int wait_ms, int *file)
{
    (void)poll(&(struct pollfd){beacon->socket, POLLIN}, 1, wait_ms);
    for (;;) {
        struct file_message message;
        prepare(&message);
        if (recvmsg(beacon->socket, &message.header, MSG_CMSG_CLOEXEC) < 0)
            return errno;
        const struct cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
        if (!rights || rights->cmsg_type != SCM_RIGHTS)
            return EMFILE;
        memcpy(file, CMSG_DATA(rights), sizeof *file);
        if (message.password == password)
            return 0;
        close(*file);
        *file = -1;
    }
}

static bool is_congested(int sender, uint64_t name)
{
    struct sockaddr_un address;
    socklen_t length = address_of(name, &address);
    return sendto(sender, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, length) < 0 && errno == EAGAIN;
}

void beacon_wake(const struct beacon *own, uint64_t name)
{
    /* Either the peer's queue is full, which wakes it too, or hundreds of peers have yet to read ours. */
    int sender = is_congested(own->prober, name) ? open_socket() : -1;
    if (sender >= 0) {
        (void)is_congested(sender, name);
        close(sender);
    }
}

void beacon_forget_wake(const struct beacon *beacon)
{
    (void)recv(beacon->socket, &(char){0}, 1, 0);
}

bool beacon_is_out(const struct beacon *beacon, uint64_t name)
{
    struct sockaddr_un address;
    socklen_t length = address_of(name, &address);
    return connect(beacon->prober, (struct sockaddr *)&address, length) && errno == ECONNREFUSED;
}

void beacon_close(struct beacon *beacon)
{
    lock_beacons();
    list_remove(&beacon->in_process);
    close_sockets(beacon);
    unlock_beacons();
}
