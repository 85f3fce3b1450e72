/* A controller's link to a streamllm node. docs/protocol.md describes the messages. */
#ifndef NODE_LINK_H
#define NODE_LINK_H

#include <msgpack.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    size_t n_inputs, n_outputs;
    void *context, *samples, *predictions;
    uint64_t id; /* of the newest sample */
    msgpack_sbuffer outgoing;
    msgpack_zone incoming;
} node_link;

/* Seconds on the monotonic clock, in which deadlines are given. */
double now(void);

/* Binds the node's --sub and connects to its --pub. The node need not be running yet. */
bool link_open(node_link *link, const char *sub, const char *pub, size_t n_inputs, size_t n_outputs);

/* Has the node learn y at x, and writes its prediction at `query` to `out`. Returns false, with
 * `out` untouched, if this very sample has no valid answer by the deadline. */
bool link_predict(node_link *link, const double *x, const double *y, const double *query,
                  double *out, double deadline);

void link_close(node_link *link);

#endif
