/* Feeds the protocol of tl/ucp arbitrary messages from a peer, while it has sends and receives in progress. */
#include "mock.h"
#include "test/fuzz/input.h"

#include <stdlib.h>

enum { TRANSFERS = 8 };
static const size_t lengths[TRANSFERS] = {0, 1, 5, 12, 40, 3, 9, 70};

/* Each field is a difference from what the peer might well send for transfer `i`. */
static void receive_message(struct input *input, size_t i)
{
    static const enum message_kind kinds[] = {MESSAGE_EAGER, MESSAGE_OFFER, MESSAGE_GRANT,
                                              MESSAGE_DONE,  MESSAGE_PUSH,  MESSAGE_CHUNK};
    uint64_t choice = next_below(input, ARRAY_LENGTH(kinds)), fields[10];
    enum message_kind kind = choice < ARRAY_LENGTH(kinds) ? kinds[choice] : choice % 32;
    for (size_t field = 0; field < ARRAY_LENGTH(fields); field++)
        fields[field] = next_below(input, field < 3 ? 3 : 1);
    size_t carried = min_size(lengths[i], MOCK_PAYLOAD),
           inlined = kind <= MESSAGE_OFFER && fields[0] == 1 ? carried : 0;
    size_t argument = kind > MESSAGE_OFFER ? fields[0] : fields[0] == 2 ? carried : fields[0] & ~1U;
    size_t bytes = kind < MESSAGE_PUSH ? sizeof(struct header) + inlined
                   : fields[2]         ? carried
                                       : lengths[i] % MOCK_PAYLOAD;
    struct packet packet = {make_tag(kind, kind == MESSAGE_CHUNK ? fields[1] : 0, 1 ^ fields[3], argument),
                            (bytes ^ fields[4]) % (16 * KIB)};
    struct header header = {{i % MOCK_TEAMS ^ fields[5], i, .bytes = fields[6]},
                            (kind == MESSAGE_GRANT ? 4 * fields[2] : lengths[i]) ^ fields[7],
                            fields[8],
                            fields[9]};
    memcpy(packet.data, &header, sizeof header);
    mock_inject(0, &packet);
    protocol_progress(&mock.ranks[0].protocol);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct limits limits = {2, 8, 600, 4, 8, 16};
    struct pool pool = {0}; /* keeps no block, so that ASan sees each */
    struct mock_transfer transfers[TRANSFERS] = {0};
    char *buffers[TRANSFERS] = {0};
    mock_start(2, &limits, 600, &pool);

    for (struct input input = {bytes, bytes + size}; input.at < input.end;) {
        uint64_t choice = next_number(&input), i = choice / 8 % TRANSFERS;
        if (choice % 8 < 2 && !transfers[i].pending) {
            free(buffers[i]);
            buffers[i] = calloc(lengths[i], 1);
            struct mock_post post = {choice % 8, i % 3 == 2, 1, i % MOCK_TEAMS, i, lengths[i]};
            mock_post(0, &transfers[i], &post, buffers[i]);
        } else if (choice % 8 == 2) {
            mock_cancel(&transfers[i]);
            mock.ranks[0].ended[1] |= i == 1;
            receive_purge(&mock.ranks[0].protocol);
        } else if (choice % 8 == 3) {
            mock.ranks[0].worker.to[1].in_kernel.count = 0;
        } else if (choice % 8 == 4) {
            protocol_progress(&mock.ranks[0].protocol);
        } else {
            receive_message(&input, i);
        }
        if (!transfers[i].pending) {
            free(buffers[i]);
            buffers[i] = NULL;
        }
    }

    for (size_t i = 0; i < TRANSFERS; i++) {
        mock_cancel(&transfers[i]);
        free(buffers[i]);
    }
    mock_stop(2);
    return 0;
}
