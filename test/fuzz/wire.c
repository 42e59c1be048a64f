/* Feeds the protocol of tl/ucp arbitrary messages from a peer, while it has sends and receives in progress. */
#include "mock.h"

#include <stdlib.h>

enum { TRANSFERS = 8 };
static const size_t lengths[TRANSFERS] = {0, 1, 5, 12, 40, 3, 9, 70};

struct input {
    const uint8_t *at, *end;
};

/* Mostly one byte, so that keys and lengths often match; 255 is followed by a whole word. */
static uint64_t next_number(struct input *input)
{
    uint64_t number = input->at < input->end ? *input->at++ : 0;
    if (number == UINT8_MAX && input->end - input->at >= (ptrdiff_t)sizeof number) {
        memcpy(&number, input->at, sizeof number);
        input->at += sizeof number;
    }
    return number;
}

static void receive_message(struct input *input)
{
    uint64_t fields[11];
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        fields[i] = next_number(input);
    struct packet packet = {make_tag(fields[0] % 32, fields[1], fields[2] ^ 1, fields[3]), fields[4] % (16 * KIB)};
    struct header header = {{fields[5], fields[6], .bytes = fields[7]}, fields[8], fields[9], fields[10]};
    memcpy(packet.data, &header, sizeof header);
    mock_inject(0, &packet);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct limits limits = {2, 8, 600, 4, 8, 16, 400, 1000};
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
            protocol_purge(&mock.ranks[0].protocol);
        } else if (choice % 8 == 3) {
            mock.ranks[0].worker.to[1].in_kernel.count = 0;
        } else if (choice % 8 == 4) {
            protocol_progress(&mock.ranks[0].protocol);
        } else {
            receive_message(&input);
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
