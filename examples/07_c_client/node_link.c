#include "node_link.h"

#include <math.h>
#include <string.h>
#include <time.h>
#include <zmq.h>

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void *new_socket(void *context, int type) {
    void *socket = zmq_socket(context, type);
    int linger_ms = 0, reconnect_ms = 20;
    zmq_setsockopt(socket, ZMQ_LINGER, &linger_ms, sizeof linger_ms);
    zmq_setsockopt(socket, ZMQ_RECONNECT_IVL, &reconnect_ms, sizeof reconnect_ms);
    return socket;
}

bool link_open(node_link *link, const char *sub, const char *pub, size_t n_inputs, size_t n_outputs) {
    link->n_inputs = n_inputs;
    link->n_outputs = n_outputs;
    /* A sequence of ids for each run, so that no answer to an earlier run can match. */
    link->id = (uint64_t)(fmod(now() * 1e3, 1 << 20) + 1) << 32;
    msgpack_sbuffer_init(&link->outgoing);
    link->context = zmq_ctx_new();
    link->samples = new_socket(link->context, ZMQ_PUB);
    link->predictions = new_socket(link->context, ZMQ_SUB);
    return msgpack_zone_init(&link->incoming, MSGPACK_ZONE_CHUNK_SIZE) &&
           zmq_setsockopt(link->predictions, ZMQ_SUBSCRIBE, "prediction", strlen("prediction")) == 0 &&
           zmq_bind(link->samples, sub) == 0 && zmq_connect(link->predictions, pub) == 0;
}

void link_close(node_link *link) {
    zmq_close(link->samples);
    zmq_close(link->predictions);
    zmq_ctx_term(link->context);
    msgpack_sbuffer_destroy(&link->outgoing);
    msgpack_zone_destroy(&link->incoming);
}

static void pack_key(msgpack_packer *packer, const char *key) {
    msgpack_pack_str(packer, strlen(key));
    msgpack_pack_str_body(packer, key, strlen(key));
}

static void pack_vector(msgpack_packer *packer, const char *key, const double *values, size_t n) {
    pack_key(packer, key);
    msgpack_pack_array(packer, n);
    for (size_t i = 0; i < n; i++) msgpack_pack_double(packer, values[i]);
}

static void send_sample(node_link *link, const double *x, const double *y, const double *query) {
    msgpack_packer packer;
    msgpack_sbuffer_clear(&link->outgoing);
    msgpack_packer_init(&packer, &link->outgoing, msgpack_sbuffer_write);
    msgpack_pack_map(&packer, 4);
    pack_key(&packer, "id");
    msgpack_pack_uint64(&packer, ++link->id);
    pack_vector(&packer, "x", x, link->n_inputs);
    pack_vector(&packer, "y", y, link->n_outputs);
    pack_vector(&packer, "query", query, link->n_inputs);
    zmq_send(link->samples, "sample", strlen("sample"), ZMQ_SNDMORE);
    zmq_send(link->samples, link->outgoing.data, link->outgoing.size, 0);
}

/* The value under `key`, if the map has one of that type. */
static const msgpack_object *field(const msgpack_object *map, const char *key, msgpack_object_type type) {
    for (size_t i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
        const msgpack_object_kv *entry = &map->via.map.ptr[i];
        if (entry->key.type == MSGPACK_OBJECT_STR && entry->key.via.str.size == strlen(key) &&
            memcmp(entry->key.via.str.ptr, key, strlen(key)) == 0)
            return entry->val.type == type ? &entry->val : NULL;
    }
    return NULL;
}

/* True if the frame is the answer to the newest sample, with finite values of the right number. */
static bool read_answer(node_link *link, zmq_msg_t *frame, double *out) {
    msgpack_object answer;
    msgpack_zone_clear(&link->incoming);
    if (msgpack_unpack(zmq_msg_data(frame), zmq_msg_size(frame), NULL, &link->incoming, &answer) !=
        MSGPACK_UNPACK_SUCCESS)
        return false;
    const msgpack_object *id = field(&answer, "id", MSGPACK_OBJECT_POSITIVE_INTEGER);
    const msgpack_object *y = field(&answer, "y", MSGPACK_OBJECT_ARRAY);
    if (!id || id->via.u64 != link->id || !y || y->via.array.size != link->n_outputs) return false;
    const msgpack_object *values = y->via.array.ptr;
    for (size_t k = 0; k < link->n_outputs; k++)
        if (values[k].type != MSGPACK_OBJECT_FLOAT64 || !isfinite(values[k].via.f64)) return false;
    for (size_t k = 0; k < link->n_outputs; k++) out[k] = values[k].via.f64;
    return true;
}

bool link_predict(node_link *link, const double *x, const double *y, const double *query,
                  double *out, double deadline) {
    send_sample(link, x, y, query);
    zmq_pollitem_t inbox = {.socket = link->predictions, .events = ZMQ_POLLIN};
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    bool answered = false;
    /* zmq_poll waits in whole milliseconds: the last fraction of one is spent spinning. */
    for (double left; !answered && (left = deadline - now()) > 0;)
        if (zmq_poll(&inbox, 1, (long)(left * 1e3)) > 0 &&
            zmq_msg_recv(&frame, link->predictions, 0) >= 0 && !zmq_msg_more(&frame))
            answered = read_answer(link, &frame, out);
    zmq_msg_close(&frame);
    return answered;
}
