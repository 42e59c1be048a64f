/* A peer that is lost may have left messages in a shared queue, in which nothing moves for a while. */
#include "mock.h"

#include <err.h>
#include <math.h>
#include <string.h>

void copy_longer(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static void expect(bool holds, const char *fault)
{
    if (!holds || mock.fault)
        errx(1, "%s", mock.fault ? mock.fault : fault);
}

static void progress(void)
{
    for (int turn = 0; turn < 10; turn++)
        protocol_progress(&mock.ranks[0].protocol);
}

static void lose_sender(bool queue_is_blocked)
{
    struct pool pool = {0};
    struct mock_transfer send = {0}, receive = {0};
    char sent = 42, received = 0;
    mock_start(2, &(struct limits){1, 2, 1000, 1, 2, 4}, 1000, &pool);
    struct mock_rank *survivor = &mock.ranks[0];
    survivor->protocol.has_shared_queue = true;
    mock_post(1, &send, &(struct mock_post){.sends = true, .peer = 0, .bytes = 1}, &sent);
    mock_post(0, &receive, &(struct mock_post){.peer = 1, .bytes = 1}, &received);

    struct channel *channel = &survivor->protocol.channels[1];
    channel_lose(channel);
    channel->lost_at = INFINITY;
    progress();
    expect(send.done && !survivor->lost_a_peer, "the peer was given up while the queue held its message");
    if (queue_is_blocked) {
        channel->lost_at = -INFINITY;
    } else {
        expect(survivor->worker.to[0].in_kernel.count == 1, "the rank did not send itself one message");
        mock_deliver(1, 0);
        mock_deliver(0, 0);
    }
    progress();
    expect(survivor->lost_a_peer, "the peer was never given up");
    expect(queue_is_blocked || (receive.done && received == sent), "the last message was dropped");
    mock_cancel(&receive);
    mock_stop(2);
}

int main(void)
{
    lose_sender(false);
    lose_sender(true);
    return 0;
}
